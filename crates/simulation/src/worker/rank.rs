//! A model of the training processes: ranks that go through each iteration together, and fall together.

use std::mem;

use cultivar_model::Cause;
use cultivar_protocol::{
    peer::{Event, Exit},
    process::Verdict,
};

use super::{
    RunnerId,
    weights::{OBJECTIVE, Weights},
};
use crate::{cluster::kubelet::Node, world::World};

/// What a rank prints when a peer has gone.
pub const ECHO: &str = "gloo: Connection reset by peer";

pub struct Rank {
    pub process: Process,
    pub weights: Weights,
    pub interrupted: bool,
    told_to_leave: bool,
    ring: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Process {
    Unstarted,
    Training,
    /// For a verdict.
    Waiting,
    Exiting,
    Gone,
}

/// The ranks of one start, and their collective.
pub struct Ring {
    size: usize,
    /// The ranks that are in the collective.
    entered: Vec<RunnerId>,
    /// A rank has closed its connections.
    broken: bool,
    /// A rank has vanished with its node, so the others hang.
    hung: bool,
}

impl Rank {
    pub fn new(weights: Weights) -> Self {
        Self { process: Process::Unstarted, weights, interrupted: false, told_to_leave: false, ring: None }
    }
}

impl Ring {
    pub fn new(size: usize) -> Self {
        Self { size, entered: Vec::new(), broken: false, hung: false }
    }
}

impl World {
    fn rank(&mut self, at: RunnerId) -> &mut Rank {
        &mut self.run_on(at).rank
    }

    fn ring_of(&self, at: RunnerId) -> Option<usize> {
        self.run_at(at)?.rank.ring
    }

    pub(super) fn start_rank(&mut self, at: RunnerId, ring: usize, warm: bool) {
        let kept = mem::take(&mut self.runner(at).has_process);
        assert!(kept || !warm, "rank {} is to start warm, and has no process", at.seat.rank);
        let rank = self.rank(at);
        (rank.process, rank.ring) = (Process::Training, Some(ring));
        self.check_start(at);
        self.in_run(at, if warm { 0..3 } else { self.scenario.usually(10..100) }, move |world| world.train(at));
    }

    fn train(&mut self, at: RunnerId) {
        let Rank { process: Process::Training, ring: Some(ring), weights, .. } = *self.rank(at) else { return };
        if self.scenario.program.ends_after.is_some_and(|last| weights.iteration >= last) {
            return self.exit(at, None, "");
        }
        if self.rings[ring].broken {
            return self.fall(at);
        }
        self.rings[ring].entered.push(at);
        if self.rings[ring].entered.len() == self.rings[ring].size {
            self.after(self.scenario.usually(100..400), move |world| world.complete_collective(ring));
        }
    }

    fn complete_collective(&mut self, ring: usize) {
        let Ring { entered, size, broken, hung, .. } = &self.rings[ring];
        if *broken || *hung || (*size > 1 && entered.iter().any(|at| self.pods[at.pod].node != Node::Up)) {
            self.rings[ring].hung |= !*broken;
            return;
        }
        let (program, members) = (&self.scenario.program, self.rings[ring].entered.clone());
        let Some(first) = self.run_at(members[0]) else { return };
        let (trial, next) = (first.launch.trial.clone(), first.rank.weights.iteration + 1);
        if self.troubles.stalled.as_ref() == Some(&trial) {
            return self.after(500..501, move |world| world.complete_collective(ring));
        }
        let crashes = self.troubles.crashes.entry(trial.clone()).or_default();
        if program.crashes_at(&trial, next, *crashes) {
            *crashes += 1;
            let culprit = members.into_iter().max_by_key(|at| at.seat.rank);
            return self.fail_rank(culprit.expect("a ring has members"));
        }
        self.rings[ring].entered.clear();
        let leaving = program.leaves_mid_iteration && members.iter().any(|at| self.rank(*at).interrupted);
        for at in members {
            let run = self.run_on(at);
            if run.rank.told_to_leave {
                self.exit(at, None, "");
                continue;
            }
            run.rank.process = Process::Waiting;
            if leaving {
                self.emit(at, Event::Leaving);
                continue;
            }
            let before = run.rank.weights;
            let after = before.trained(&run.launch.params);
            run.rank.weights = after;
            let mut metrics = after.metrics(if program.misnames_objective(&trial) { "scor" } else { OBJECTIVE });
            // A control character takes six bytes in JSON.
            metrics.extend((0..program.notes).map(|index| (format!("{index:0>256}"), "\u{1}".repeat(4096).into())));
            self.emit(at, Event::Reported { metrics, offers: true, last: program.ends_after == Some(next) });
            if at.seat.rank == 0 {
                let run = self.run_on(at).launch.run;
                self.note_making(at, after);
                self.note_iteration(&trial, run, before, after);
                self.in_run(at, 1000..1001, move |world| world.check_wait(at, after));
            }
        }
    }

    pub(super) fn pass_verdict(&mut self, at: RunnerId, verdict: Verdict) {
        let rank = self.rank(at);
        rank.told_to_leave |= verdict == Verdict::Leave;
        if rank.process == Process::Waiting && rank.told_to_leave {
            rank.process = Process::Exiting;
            self.in_run(at, self.scenario.usually(5..60), move |world| world.exit(at, None, ""));
        } else if rank.process == Process::Waiting {
            rank.process = Process::Training;
            self.train(at);
        }
    }

    /// It closes its connections before it exits, so its peers often exit first.
    pub fn fail_rank(&mut self, at: RunnerId) {
        let trial = self.run_on(at).launch.trial.clone();
        self.ledger.note_failure(Some(&trial), format!("rank {} exited with code 3", at.seat.rank));
        self.leave_ring(at);
        self.in_run(at, 1..150, move |world| world.exit(at, Some(Cause::exit(3)), "ValueError"));
    }

    /// A rank meets a broken ring.
    fn fall(&mut self, at: RunnerId) {
        self.rank(at).process = Process::Exiting;
        self.in_run(at, 10..60, move |world| world.exit(at, Some(Cause::exit(1)), ECHO));
    }

    pub(super) fn signal_rank(&mut self, at: RunnerId, number: i32, signal: &str) {
        self.exit(at, Some(Cause::signal(number, signal)), "");
    }

    fn exit(&mut self, at: RunnerId, failure: Option<Cause>, output: &str) {
        if !matches!(self.rank(at).process, Process::Unstarted | Process::Gone) {
            self.leave_ring(at);
            self.rank(at).process = Process::Gone;
            // One in eight has leaked too much to be kept.
            self.runner(at).has_process =
                failure.is_none() && self.pods[at.pod].reuses_processes && self.roll(0..8) > 0;
            self.emit(at, Event::Exited(Exit::new(failure, output.to_owned(), self.now)));
        }
    }

    pub(super) fn leave_ring(&mut self, at: RunnerId) {
        let rank = self.rank(at);
        let Some(ring) = rank.ring.take() else { return };
        rank.process = Process::Exiting;
        if self.pods[at.pod].node != Node::Up {
            self.rings[ring].hung = true;
            return;
        }
        self.rings[ring].broken = true;
        for peer in mem::take(&mut self.rings[ring].entered) {
            if self.ring_of(peer) == Some(ring) && self.pods[peer.pod].node == Node::Up {
                self.fall(peer);
            }
        }
    }
}
