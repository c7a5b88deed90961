//! The runs that a group has under way, one to a slot, and those that it has yet to start.

use std::collections::VecDeque;

use cultivar_model::Run;
use cultivar_protocol::control::Assignment;

use super::{
    effects::{Effects, Millis},
    run::TrialRun,
};

/// Beyond those that are running. Far more than a stale list of assignments can lag behind.
const REMEMBERED_RUNS: usize = 512;

pub struct Slots {
    places: Vec<Slot>,
    /// The assignments that have yet to start, in the operator's order.
    queue: Vec<Assignment>,
    /// The latest run started of each recent trial, by UID.
    started: VecDeque<(String, Run)>,
}

#[derive(Default)]
struct Slot {
    run: Option<TrialRun>,
    /// When the run next needs a step. One slot's reports must not cost a step of every other.
    due: Option<Millis>,
}

impl Slots {
    pub fn new(count: u32) -> Self {
        Self { places: (0..count).map(|_| Slot::default()).collect(), queue: Vec::new(), started: VecDeque::new() }
    }

    pub fn runs(&self) -> impl Iterator<Item = &TrialRun> {
        self.places.iter().filter_map(|slot| slot.run.as_ref())
    }

    /// Each takes a step afterwards.
    pub fn runs_mut(&mut self) -> impl Iterator<Item = &mut TrialRun> {
        self.places.iter_mut().filter_map(|slot| {
            slot.due = Some(0);
            slot.run.as_mut()
        })
    }

    /// The slot's place. What is done with it next goes to that slot's seats and folder, and a step follows.
    pub fn enter(&mut self, slot: u32, effects: &mut Effects) -> &mut Option<TrialRun> {
        effects.slot = slot;
        let slot = &mut self.places[slot as usize];
        slot.due = Some(0);
        &mut slot.run
    }

    pub fn is_free(&self, slot: u32) -> bool {
        self.places[slot as usize].run.is_none()
    }

    pub fn is_due(&self, slot: u32, effects: &mut Effects) -> bool {
        self.places[slot as usize].due.is_some_and(|time| effects.reached(time))
    }

    pub fn rest_until(&mut self, slot: u32, time: Option<Millis>) {
        self.places[slot as usize].due = time;
    }

    pub fn has_started_any(&self) -> bool {
        !self.started.is_empty()
    }

    fn is_running(&self, uid: &str) -> bool {
        self.runs().any(|run| run.assignment().uid == uid)
    }

    pub fn take_assignments(&mut self, assignments: &[Assignment]) {
        // From the back, where those that are running are.
        let is_started =
            |new: &Assignment| self.started.iter().rev().any(|(uid, run)| *uid == new.uid && *run >= new.run);
        self.queue = assignments.iter().filter(|new| !is_started(new)).cloned().collect();
    }

    /// A run waits for the one that it replaces, or that of a deleted namesake, or two would write one folder.
    fn first_startable(&self, suits: impl Fn(&Assignment) -> bool) -> Option<usize> {
        let is_open = |trial: &str| self.runs().any(|run| run.assignment().trial == trial);
        self.queue.iter().position(|new| suits(new) && !is_open(&new.trial))
    }

    pub fn has_startable(&self) -> bool {
        self.first_startable(|_| true).is_some()
    }

    /// From now on the run counts as started.
    pub fn take_startable(&mut self, suits: impl Fn(&Assignment) -> bool) -> Option<Assignment> {
        let assignment = self.queue.remove(self.first_startable(suits)?);
        self.queue.retain(|other| other.uid != assignment.uid || other.run > assignment.run);
        self.remember(&assignment);
        Some(assignment)
    }

    fn remember(&mut self, assignment: &Assignment) {
        self.started.retain(|(uid, _)| *uid != assignment.uid);
        if self.started.len() >= REMEMBERED_RUNS + self.places.len() {
            // A long trial outlives any number of short ones beside it, and must not be started again.
            let oldest_ended = self.started.iter().position(|(uid, _)| !self.is_running(uid));
            self.started.remove(oldest_ended.expect("more runs are remembered than can be running"));
        }
        self.started.push_back((assignment.uid.clone(), assignment.run));
    }

    /// Makes the run the newest memory: orders may go on listing it until its ending is acknowledged.
    pub fn vacate(&mut self, slot: u32) -> Option<TrialRun> {
        let run = self.places[slot as usize].run.take()?;
        self.remember(run.assignment());
        Some(run)
    }
}
