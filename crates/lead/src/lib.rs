//! The lead's decisions, free of I/O and clocks.
//!
//! Each input only changes state. Every part that it may bear on then looks at the state as it stands, emits what is
//! due and asks to be woken for what is not yet, so the order in which inputs arrive never needs a case of its own.

pub mod effects;
pub mod fence;
pub mod job;
pub mod recall;
pub mod recap;
pub mod retention;

mod outbox;
mod run;
mod slots;
mod store_tasks;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use cultivar_model::TrialReport;
use cultivar_protocol::{
    control::{Assignment, Directive, Orders},
    peer::{Command, Event, Seat},
    pod::Shape,
};

use self::{
    effects::{Effect, Effects, Input, Millis},
    outbox::{GroupState, OPERATOR_PATIENCE, Outbox},
    run::{Surroundings, TrialRun},
    slots::Slots,
    store_tasks::StoreTaskState,
};

pub struct Lead {
    shape: Shape,
    pods: Vec<Option<Pod>>,
    grace: Millis,
    orders: Option<Orders>,
    slots: Slots,
    outbox: Outbox,
    store_tasks: StoreTaskState,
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
    pub fn new(shape: Shape, grace: Millis) -> Self {
        Self {
            shape,
            pods: (0..shape.replicas).map(|_| None).collect(),
            grace,
            orders: None,
            slots: Slots::new(shape.slots),
            outbox: Outbox::new(shape.slots),
            store_tasks: StoreTaskState::default(),
            releasable_since: None,
        }
    }

    pub fn step(&mut self, now: Millis, input: Input) -> Effects {
        let mut effects = Effects::new(now);
        self.take(input, &mut effects);
        self.advance_runs(&mut effects);
        if let Some(orders) = &self.orders {
            self.store_tasks.advance(orders, &mut effects);
        }
        self.report(&mut effects);
        self.release_pods(&mut effects);
        effects
    }

    fn take(&mut self, input: Input, effects: &mut Effects) {
        match input {
            Input::OperatorConnected => self.outbox.connect(),
            Input::OperatorLost => self.outbox.disconnect(),
            Input::Orders(orders) => self.take_orders(*orders, effects.now),
            Input::Joined { pod, host } => self.replace_pod(pod, Some(Pod { host, life: Life::Serving }), effects),
            Input::Lost { pod } => self.replace_pod(pod, None, effects),
            Input::Event { seat, event: Event::Terminating } => {
                self.take_termination(self.shape.pod_of(seat.rank), effects);
            }
            Input::Event { seat, event } => {
                if let Some(run) = self.slots.enter(seat.slot, effects) {
                    run.take_event(seat.rank as usize, event, effects);
                }
            }
            Input::Store { slot, answer } => {
                if let Some(run) = self.slots.enter(slot, effects) {
                    run.take_answer(answer, effects);
                }
            }
            Input::StoreTaskDone(report) => self.store_tasks.finish(*report, effects.now),
            Input::HeartbeatDone { is_owner } => self.store_tasks.take_heartbeat(is_owner),
            Input::Tracked(report) => self.outbox.set_tracking(report.map(|report| *report)),
            Input::Woken => {}
        }
    }

    /// One seat's word counts for them all, or a run might hand over to a successor that can no longer start.
    fn take_termination(&mut self, pod: u32, effects: &mut Effects) {
        if let Some(Pod { life: life @ Life::Serving, .. }) = &mut self.pods[pod as usize] {
            *life = Life::Terminating;
            self.for_ranks_in(pod, effects, |run, rank, effects| run.take_event(rank, Event::Terminating, effects));
        }
    }

    fn replace_pod(&mut self, index: u32, pod: Option<Pod>, effects: &mut Effects) {
        self.pods[index as usize] = pod;
        self.for_ranks_in(index, effects, TrialRun::lose_pod);
    }

    fn for_ranks_in(&mut self, pod: u32, effects: &mut Effects, tell: impl Fn(&mut TrialRun, usize, &mut Effects)) {
        for Seat { slot, rank } in self.shape.seats_in(pod) {
            if let Some(run) = self.slots.enter(slot, effects) {
                tell(run, rank as usize, effects);
            }
        }
    }

    fn take_orders(&mut self, orders: Orders, now: Millis) {
        self.outbox.acknowledge(orders.acknowledged);
        let acknowledged = self.outbox.acknowledged().filter(|report| report.sequence == orders.acknowledged);
        self.store_tasks.take_orders(&orders, acknowledged);
        for run in self.slots.runs_mut() {
            run.take_orders(&orders, acknowledged, now);
        }
        self.slots.take_assignments(&orders.assignments);
        self.orders = Some(orders);
    }

    fn advance_runs(&mut self, effects: &mut Effects) {
        self.decline_departed();
        // Free slots first, so that no run hurries for the sake of one that has a slot to go to.
        for slot in 0..self.shape.slots {
            if self.slots.is_free(slot) && !self.start_next(slot, None, effects) {
                break;
            }
        }
        let hurry = !self.is_ready() || self.slots.has_startable();
        for slot in 0..self.shape.slots {
            if self.slots.is_due(slot, effects) {
                let wake = effects.wake_asked_by(|effects| self.advance_slot(slot, hurry, effects));
                self.slots.rest_until(slot, wake);
            }
        }
    }

    fn advance_slot(&mut self, slot: u32, hurry: bool, effects: &mut Effects) {
        while let Some(run) = self.slots.enter(slot, effects) {
            let offered = self.outbox.offered(&run.assignment().trial);
            run.advance(&Surroundings { offered, hurry, is_heard: self.outbox.is_settled() }, effects);
            if run.must_tell_start() {
                self.outbox.hasten_progress();
            }
            if !run.is_over() {
                return self.outbox.look_for_news(|| run.standing(), run.is_withdrawn());
            }
            let run = self.slots.vacate(slot).expect("it has just taken a step");
            if !run.hands_over() {
                self.outbox.add_ending(run.report());
            }
            self.decline_departed();
            // The trial that has just left the slot comes first: its last run has left the tidying up to the next.
            if !self.start_next(slot, Some(&run), effects) {
                self.start_next(slot, None, effects);
            }
        }
    }

    /// Ends the runs that were told to leave before they began.
    fn decline_departed(&mut self) {
        while let Some(assignment) = self.take_startable(|new| new.directive == Directive::Leave) {
            self.outbox.add_ending(TrialReport::left(assignment.trial, assignment.uid, assignment.run));
        }
    }

    /// With a `predecessor`, it starts only a run of the same trial.
    fn start_next(&mut self, slot: u32, predecessor: Option<&TrialRun>, effects: &mut Effects) -> bool {
        let suits = |next: &Assignment| predecessor.is_none_or(|run| run.assignment().uid == next.uid);
        let Some(assignment) = self.is_ready().then(|| self.take_startable(suits)).flatten() else { return false };
        let orders = self.orders.as_ref().expect("an assignment comes with orders");
        let hosts = self.pods.iter().flatten().map(|pod| pod.host).collect();

        let place = self.slots.enter(slot, effects);
        *place = Some(TrialRun::new(assignment, orders, hosts, self.shape, self.grace, predecessor, effects));
        true
    }

    fn take_startable(&mut self, suits: impl Fn(&Assignment) -> bool) -> Option<Assignment> {
        let assignment = self.slots.take_startable(suits)?;
        // An unsent ending of an earlier run may name checkpoints that this one will delete.
        self.outbox.forget_ending(&assignment.uid);
        Some(assignment)
    }

    fn is_ready(&self) -> bool {
        self.pods.iter().all(|pod| pod.as_ref().is_some_and(|pod| pod.life == Life::Serving))
    }

    fn report(&mut self, effects: &mut Effects) {
        self.outbox.add_notices(std::mem::take(&mut effects.notices));
        let interval = self.orders.as_ref().map_or(0, |orders| orders.settings.progress_interval_ms);
        let group = GroupState {
            ready: self.is_ready(),
            used: self.slots.has_started_any(),
            idle: self.slots.runs().next().is_none(),
            store_task: self.store_tasks.report(),
            claim_in_doubt: self.store_tasks.is_claim_in_doubt(),
        };
        self.outbox.send_if_due(&group, self.slots.runs().map(TrialRun::report), interval, effects);
    }

    fn release_pods(&mut self, effects: &mut Effects) {
        let terminating = |pod: &Pod| pod.life == Life::Terminating;
        let working = self.slots.runs().any(|run| !run.is_finishing());
        if working || !self.pods.iter().flatten().any(terminating) {
            self.releasable_since = None;
            return;
        }
        let since = *self.releasable_since.get_or_insert(effects.now);
        let finishing = self.slots.runs().next().is_some();
        if finishing || !(self.outbox.is_settled() || effects.reached(since + OPERATOR_PATIENCE)) {
            return;
        }
        // The lead's own pod comes last, because its release ends this process.
        for index in (0..self.shape.replicas).rev() {
            if let Some(pod) = self.pods[index as usize].as_mut().filter(|pod| terminating(pod)) {
                pod.life = Life::Released;
                let release = |seat| Effect::Command { seat, command: Command::Release };
                effects.list.extend(self.shape.seats_in(index).map(release));
            }
        }
        self.releasable_since = None;
    }
}
