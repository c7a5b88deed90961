//! The lead's decisions, free of I/O and clocks.
//!
//! Each input only changes state. Every part then looks at the state as it stands, emits what is due and asks to be
//! woken for what is not yet, so the order in which inputs arrive never needs a case of its own.

pub mod job;
pub mod retention;
pub mod turn;

mod chore_desk;
mod outbox;
mod run;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, net::IpAddr};

use cultivar_protocol::{
    Run,
    control::{Assignment, Directive, Ending, Orders, Report, RunState, TrialReport},
    peer::{Command, Event},
};

use self::{
    chore_desk::ChoreDesk,
    outbox::Outbox,
    run::{Surroundings, TrialRun},
    turn::{Input, Millis, Turn},
};

/// How long a pod that is shutting down, or a queued run, waits for the operator to acknowledge an ending.
const OPERATOR_PATIENCE: Millis = 2_000;
/// Far more than a stale list of assignments can lag behind.
const REMEMBERED_RUNS: usize = 256;

pub struct Lead {
    pods: Vec<Option<Pod>>,
    grace: Millis,
    orders: Option<Orders>,
    run: Option<TrialRun>,
    started: VecDeque<(String, Run)>,
    outbox: Outbox,
    chores: ChoreDesk,
    /// Since when a terminating pod has had nothing but the operator to wait for.
    releasable_since: Option<Millis>,
}

struct Pod {
    host: IpAddr,
    life: Life,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Serving,
    Terminating,
    Released,
}

impl Lead {
    pub fn new(replicas: usize, grace: Millis) -> Self {
        Self {
            pods: (0..replicas).map(|_| None).collect(),
            grace,
            orders: None,
            run: None,
            started: VecDeque::new(),
            outbox: Outbox::default(),
            chores: ChoreDesk::default(),
            releasable_since: None,
        }
    }

    pub fn step(&mut self, now: Millis, input: Input) -> Turn {
        let mut turn = Turn::new(now);
        self.take(input, &mut turn);
        self.advance_runs(&mut turn);
        if let Some(orders) = &self.orders {
            self.chores.advance(orders, &mut turn);
        }
        self.report(&mut turn);
        self.release_pods(&mut turn);
        turn
    }

    fn take(&mut self, input: Input, turn: &mut Turn) {
        match input {
            Input::OperatorConnected => self.outbox.connect(),
            Input::OperatorLost => self.outbox.disconnect(),
            Input::Orders(orders) => self.take_orders(*orders, turn.now),
            Input::Joined { pod, host } => self.replace_pod(pod, Some(Pod { host, life: Life::Serving }), turn),
            Input::Lost { pod } => self.replace_pod(pod, None, turn),
            Input::Event { pod, event } => {
                if let (Event::Terminating, Some(Pod { life: life @ Life::Serving, .. })) =
                    (&event, &mut self.pods[pod])
                {
                    *life = Life::Terminating;
                }
                if let Some(run) = &mut self.run {
                    run.take_event(pod, event, turn);
                }
            }
            Input::Store(answer) => {
                if let Some(run) = &mut self.run {
                    run.take_answer(answer, turn);
                }
            }
            Input::ChoreDone(report) => self.chores.finish(*report, turn.now),
            Input::Woken => {}
        }
    }

    fn replace_pod(&mut self, index: usize, pod: Option<Pod>, turn: &mut Turn) {
        self.pods[index] = pod;
        if let Some(run) = &mut self.run {
            run.lose_pod(index, turn);
        }
    }

    fn take_orders(&mut self, orders: Orders, now: Millis) {
        self.outbox.acknowledge(orders.acknowledged);
        let acknowledged = self.outbox.acknowledged().filter(|report| report.sequence == orders.acknowledged);
        self.chores.take_orders(&orders, acknowledged);
        if let Some(run) = &mut self.run {
            run.take_orders(&orders, acknowledged, now);
        }
        self.orders = Some(orders);
    }

    fn advance_runs(&mut self, turn: &mut Turn) {
        self.decline_departed();
        loop {
            if self.run.is_none() {
                self.start_next(turn);
            }
            let hurry = !self.is_ready() || self.unstarted().next().is_some();
            let Some(run) = &mut self.run else { return };
            let offered = self.outbox.offered(&run.assignment().trial);
            run.advance(&Surroundings { offered, hurry }, turn);
            if !run.is_over() {
                return;
            }
            if !run.hands_over() {
                self.outbox.add_ending(run.report());
            }
            self.run = None;
            self.decline_departed();
        }
    }

    fn unstarted(&self) -> impl Iterator<Item = &Assignment> {
        let assignments = self.orders.iter().flat_map(|orders| &orders.assignments);
        assignments.filter(|new| !self.started.iter().any(|(uid, run)| *uid == new.uid && *run >= new.run))
    }

    /// Ends the runs that were told to leave before they began. One that replaces the current run waits for it, or the
    /// operator would hear that a trial has ended while it still writes.
    fn decline_departed(&mut self) {
        let current = self.run.as_ref().map(|run| &run.assignment().uid);
        let departed = self.unstarted().filter(|new| new.directive == Directive::Leave && Some(&new.uid) != current);
        for assignment in departed.cloned().collect::<Vec<_>>() {
            self.remember(&assignment);
            self.outbox.add_ending(TrialReport {
                trial: assignment.trial,
                uid: assignment.uid,
                run: assignment.run,
                state: RunState::Ended { ending: Ending::Left, surplus: false },
                progress: None,
                clone_saved: false,
                problem: None,
                setback: None,
            });
        }
    }

    fn start_next(&mut self, turn: &mut Turn) {
        let (true, Some(orders), Some(assignment)) = (self.is_ready(), &self.orders, self.unstarted().next().cloned())
        else {
            return;
        };
        let hosts = self.pods.iter().flatten().map(|pod| pod.host).collect();
        self.run = Some(TrialRun::new(assignment.clone(), orders, hosts, self.grace, turn));
        self.remember(&assignment);
    }

    fn remember(&mut self, assignment: &Assignment) {
        // An unsent ending of an earlier run may name checkpoints that this one will delete.
        self.outbox.forget_ending(&assignment.uid);
        self.started.retain(|(uid, _)| *uid != assignment.uid);
        if self.started.len() == REMEMBERED_RUNS {
            self.started.pop_front();
        }
        self.started.push_back((assignment.uid.clone(), assignment.run));
    }

    fn is_ready(&self) -> bool {
        self.pods.iter().all(|pod| pod.as_ref().is_some_and(|pod| pod.life == Life::Serving))
    }

    fn report(&mut self, turn: &mut Turn) {
        self.outbox.add_notices(std::mem::take(&mut turn.notices));
        let interval = self.orders.as_ref().map_or(0, |orders| orders.settings.progress_interval_ms);
        let ready = self.is_ready();
        let (run, chores) = (&self.run, &self.chores);
        let current = || Report {
            ready,
            trials: run.iter().map(TrialRun::report).collect(),
            chore: chores.report().cloned(),
            ..Report::default()
        };
        self.outbox.send_if_due(current, interval, turn);
    }

    fn release_pods(&mut self, turn: &mut Turn) {
        let terminating = |pod: &Pod| pod.life == Life::Terminating;
        let working = self.run.as_ref().is_some_and(|run| !run.is_finishing());
        if working || !self.pods.iter().flatten().any(terminating) {
            self.releasable_since = None;
            return;
        }
        let since = *self.releasable_since.get_or_insert(turn.now);
        if self.run.is_some() || !(self.outbox.is_settled() || turn.reached(since + OPERATOR_PATIENCE)) {
            return;
        }
        // The lead's own pod comes last, because its release ends this process.
        for (index, pod) in self.pods.iter_mut().enumerate().rev() {
            if let Some(pod) = pod.as_mut().filter(|pod| terminating(pod)) {
                pod.life = Life::Released;
                turn.command(index, Command::Release);
            }
        }
        self.releasable_since = None;
    }
}
