//! The runs that a group has under way, one to a slot, and those that it has yet to start.

use std::collections::VecDeque;

use cultivar_protocol::{
    Run,
    control::{Assignment, Orders},
};

use super::{run::TrialRun, turn::Turn};

/// Beyond those that are running. Far more than a stale list of assignments can lag behind.
const REMEMBERED_RUNS: usize = 512;

pub struct Slots {
    runs: Vec<Option<TrialRun>>,
    /// The latest run started of each recent trial, by UID.
    started: VecDeque<(String, Run)>,
}

impl Slots {
    pub fn new(count: u32) -> Self {
        Self { runs: (0..count).map(|_| None).collect(), started: VecDeque::new() }
    }

    pub fn runs(&self) -> impl Iterator<Item = &TrialRun> {
        self.runs.iter().flatten()
    }

    pub fn runs_mut(&mut self) -> impl Iterator<Item = &mut TrialRun> {
        self.runs.iter_mut().flatten()
    }

    /// The slot's place. What is done with it next goes to that slot's seats and folder.
    pub fn enter(&mut self, slot: u32, turn: &mut Turn) -> &mut Option<TrialRun> {
        turn.slot = slot;
        &mut self.runs[slot as usize]
    }

    pub fn has_started_any(&self) -> bool {
        !self.started.is_empty()
    }

    pub fn is_running(&self, uid: &str) -> bool {
        self.runs().any(|run| run.assignment().uid == uid)
    }

    pub fn unstarted<'a>(&self, orders: &'a Orders) -> impl Iterator<Item = &'a Assignment> {
        // From the back, where those that are running are.
        let is_started =
            |new: &Assignment| self.started.iter().rev().any(|(uid, run)| *uid == new.uid && *run >= new.run);
        orders.assignments.iter().filter(move |new| !is_started(new))
    }

    pub fn remember(&mut self, assignment: &Assignment) {
        self.started.retain(|(uid, _)| *uid != assignment.uid);
        if self.started.len() >= REMEMBERED_RUNS + self.runs.len() {
            // A long trial outlives any number of short ones beside it, and must not be started again.
            let oldest_ended = self.started.iter().position(|(uid, _)| !self.is_running(uid));
            self.started.remove(oldest_ended.expect("more runs are remembered than can be running"));
        }
        self.started.push_back((assignment.uid.clone(), assignment.run));
    }

    /// Makes the run the newest memory: orders may go on listing it until its ending is acknowledged.
    pub fn vacate(&mut self, slot: u32) -> Option<TrialRun> {
        let run = self.runs[slot as usize].take()?;
        self.remember(run.assignment());
        Some(run)
    }
}
