//! A model of the training processes: ranks that go through each iteration together, and fall together.

use std::mem;

use cultivar_protocol::{
    Run,
    peer::{Event, Exit},
    process::Verdict,
};

use super::{
    PodId,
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
    pub run: Run,
    size: usize,
    /// The pods whose ranks are in the collective.
    entered: Vec<PodId>,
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
    pub fn new(run: Run, size: usize) -> Self {
        Self { run, size, entered: Vec::new(), broken: false, hung: false }
    }
}

impl World {
    fn rank(&mut self, pod: PodId) -> &mut Rank {
        &mut self.run_on(pod).rank
    }

    fn ring_of(&self, pod: PodId) -> Option<usize> {
        self.pods[pod].run.as_ref()?.rank.ring
    }

    pub(super) fn start_rank(&mut self, pod: PodId, ring: usize) {
        let rank = self.rank(pod);
        (rank.process, rank.ring) = (Process::Training, Some(ring));
        self.check_start(pod, ring);
        self.in_run(pod, 10..100, move |world| world.train(pod));
    }

    fn train(&mut self, pod: PodId) {
        let Rank { process: Process::Training, ring: Some(ring), weights, .. } = *self.rank(pod) else { return };
        if self.scenario.program.ends_after.is_some_and(|last| weights.iteration >= last) {
            return self.exit(pod, None, "");
        }
        if self.rings[ring].broken {
            return self.fall(pod);
        }
        self.rings[ring].entered.push(pod);
        if self.rings[ring].entered.len() == self.rings[ring].size {
            self.after(100..400, move |world| world.complete_collective(ring));
        }
    }

    fn complete_collective(&mut self, ring: usize) {
        let Ring { entered, size, broken, hung, .. } = &self.rings[ring];
        if *broken || *hung || (*size > 1 && entered.iter().any(|pod| self.pods[*pod].node != Node::Up)) {
            self.rings[ring].hung |= !*broken;
            return;
        }
        let (program, members) = (&self.scenario.program, self.rings[ring].entered.clone());
        let Some(first) = self.pods[members[0]].run.as_ref() else { return };
        let (trial, next) = (first.launch.trial.clone(), first.rank.weights.iteration + 1);
        let crashes = self.troubles.crashes.entry(trial.clone()).or_default();
        if program.crashes_at(&trial, next, *crashes) {
            *crashes += 1;
            let culprit = members.into_iter().max_by_key(|pod| self.pods[*pod].index);
            return self.fail_rank(culprit.expect("a ring has members"));
        }
        self.rings[ring].entered.clear();
        let leaving = program.leaves_mid_iteration && members.iter().any(|pod| self.rank(*pod).interrupted);
        for pod in members {
            let run = self.run_on(pod);
            if run.rank.told_to_leave {
                self.exit(pod, None, "");
                continue;
            }
            run.rank.process = Process::Waiting;
            if leaving {
                self.emit(pod, Event::Leaving);
                continue;
            }
            let before = run.rank.weights;
            let after = before.trained(&run.launch.params);
            run.rank.weights = after;
            let metrics = after.metrics(if program.misnames_objective(&trial) { "scor" } else { OBJECTIVE });
            self.emit(pod, Event::Reported { metrics, offers: true, last: program.ends_after == Some(next) });
            if self.pods[pod].index == 0 {
                self.note_iteration(&trial, ring, before, after);
                self.in_run(pod, 1000..1001, move |world| world.check_wait(pod, after));
            }
        }
    }

    pub(super) fn pass_verdict(&mut self, pod: PodId, verdict: Verdict) {
        let rank = self.rank(pod);
        rank.told_to_leave |= verdict == Verdict::Leave;
        if rank.process == Process::Waiting && rank.told_to_leave {
            rank.process = Process::Exiting;
            self.in_run(pod, 5..60, move |world| world.exit(pod, None, ""));
        } else if rank.process == Process::Waiting {
            rank.process = Process::Training;
            self.train(pod);
        }
    }

    /// It closes its connections before it exits, so its peers often exit first.
    pub fn fail_rank(&mut self, pod: PodId) {
        let trial = self.run_on(pod).launch.trial.clone();
        self.ledger.note_failure(Some(&trial), format!("rank {} exited with code 3", self.pods[pod].index));
        self.leave_ring(pod);
        self.in_run(pod, 1..150, move |world| world.exit(pod, Some("exited with code 3".to_owned()), "ValueError"));
    }

    /// A rank meets a broken ring.
    fn fall(&mut self, pod: PodId) {
        self.rank(pod).process = Process::Exiting;
        self.in_run(pod, 10..60, move |world| world.exit(pod, Some("exited with code 1".to_owned()), ECHO));
    }

    pub(super) fn signal_rank(&mut self, pod: PodId, signal: &str) {
        self.exit(pod, Some(format!("was killed by {signal}")), "");
    }

    fn exit(&mut self, pod: PodId, failure: Option<String>, output: &str) {
        if !matches!(self.rank(pod).process, Process::Unstarted | Process::Gone) {
            self.leave_ring(pod);
            self.rank(pod).process = Process::Gone;
            self.emit(
                pod,
                Event::Exited(Exit { failure, output: output.to_owned(), at_ms: self.now, still_offers: false }),
            );
        }
    }

    pub(super) fn leave_ring(&mut self, pod: PodId) {
        let rank = self.rank(pod);
        let Some(ring) = rank.ring.take() else { return };
        rank.process = Process::Exiting;
        if self.pods[pod].node != Node::Up {
            self.rings[ring].hung = true;
            return;
        }
        self.rings[ring].broken = true;
        for peer in mem::take(&mut self.rings[ring].entered) {
            if self.ring_of(peer) == Some(ring) && self.pods[peer].node == Node::Up {
                self.fall(peer);
            }
        }
    }
}
