//! Reports to the operator: one unacknowledged at a time, and progress no more often than it asks.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointId, CheckpointRef, RunState, TrialReport};
use cultivar_protocol::{
    control::{Notice, Report},
    store_task::StoreTaskReport,
    tracking,
};

use super::effects::{Effect, Effects, Millis};

/// How long a pod that is shutting down, or a queued run, waits for the operator to acknowledge an ending.
pub const OPERATOR_PATIENCE: Millis = 2_000;
/// The oldest are dropped while the operator is away for long.
const MAX_NOTICES: usize = 32;
/// Room beyond that, because one cause often strikes every slot at once.
const NOTICES_PER_SLOT: usize = 4;

/// What a report says of the group as a whole.
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct GroupState<'a> {
    pub ready: bool,
    pub used: bool,
    /// No slot has a run.
    pub idle: bool,
    pub store_task: Option<&'a StoreTaskReport>,
    pub claim_in_doubt: bool,
}

#[derive(Default)]
pub struct Outbox {
    link: Link,
    last: Report,
    /// When the operator was last sent the progress of every run.
    progress_sent_at: Millis,
    acknowledged: Option<Report>,
    /// A run has changed in more than progress since the last report.
    has_news: bool,
    endings: Vec<TrialReport>,
    notices: Vec<Notice>,
    max_notices: usize,
    tracking: Option<tracking::Report>,
    /// The checkpoints named by unacknowledged reports. A report that was cut off
    /// with its connection may still have been recorded, so it counts until a later one is acknowledged.
    offered: BTreeSet<CheckpointRef>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Link {
    #[default]
    Down,
    Fresh,
    Awaiting,
    Idle,
}

impl Outbox {
    pub fn new(slots: u32) -> Self {
        Self { max_notices: MAX_NOTICES + NOTICES_PER_SLOT * slots as usize, ..Self::default() }
    }

    pub fn set_tracking(&mut self, report: Option<tracking::Report>) {
        self.tracking = report;
    }

    pub fn connect(&mut self) {
        self.link = Link::Fresh;
    }

    pub fn disconnect(&mut self) {
        self.link = Link::Down;
    }

    pub fn acknowledge(&mut self, sequence: u64) {
        if self.link != Link::Awaiting || sequence != self.last.sequence {
            return;
        }
        self.link = Link::Idle;
        self.offered.clear();
        self.endings.retain(|ending| !self.last.trials.contains(ending));
        self.notices.retain(|notice| !self.last.notices.contains(notice));
        self.acknowledged = Some(self.last.clone());
    }

    /// The last report that the operator is known to have recorded.
    pub fn acknowledged(&self) -> Option<&Report> {
        self.acknowledged.as_ref()
    }

    /// Whether the operator has recorded everything but progress, as of the last [`Self::send_if_due`].
    pub fn is_settled(&self) -> bool {
        self.link == Link::Idle
    }

    pub fn offered(&self, trial: &str) -> BTreeSet<CheckpointId> {
        self.offered.iter().filter(|checkpoint| checkpoint.trial == trial).map(|checkpoint| checkpoint.id).collect()
    }

    pub fn hasten_progress(&mut self) {
        self.progress_sent_at = 0;
    }

    pub fn add_ending(&mut self, report: TrialReport) {
        self.endings.push(report);
    }

    pub fn forget_ending(&mut self, uid: &str) {
        self.endings.retain(|ending| ending.uid != uid);
    }

    pub fn add_notices(&mut self, notices: Vec<Notice>) {
        for notice in notices {
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
        self.notices.drain(..self.notices.len().saturating_sub(self.max_notices));
    }

    /// Asked after each step of a run, with its report less the progress. Every run takes a step when an
    /// acknowledgement comes, so nothing is missed while one is awaited.
    pub fn look_for_news(&mut self, standing: impl FnOnce() -> TrialReport, withdrawn: bool) {
        if self.link == Link::Idle {
            let run = standing();
            // Its Trial may have been deleted, and the operator must know to have the next of that name wait.
            self.has_news |= self.is_news(&run) || (withdrawn && self.last_told(&run).is_none());
        }
    }

    fn last_told(&self, run: &TrialReport) -> Option<&TrialReport> {
        self.last.trials.iter().find(|told| told.run == run.run && told.uid == run.uid)
    }

    /// That a run has started and goes well is only progress, so a short trial costs the operator one report.
    fn is_news(&self, run: &TrialReport) -> bool {
        let told = self.last_told(run).map_or((&RunState::Running, &None, false, &None), |told| {
            (&told.state, &told.problem, told.clone_saved, &told.setback)
        });
        told != (&run.state, &run.problem, run.clone_saved, &run.setback)
    }

    /// Each run's progress costs a status write, so one run's news must not bring along that of all the others. What
    /// they said last is acknowledged, and so the checkpoints that it names are pinned. Tells if any was held back.
    fn hold_back_progress(&self, runs: &mut [TrialReport]) -> bool {
        let mut held_back = false;
        for run in runs.iter_mut().filter(|run| !self.is_news(run)) {
            let told = self.last_told(run).and_then(|told| told.progress.clone());
            held_back |= run.progress != told;
            run.progress = told;
        }
        held_back
    }

    /// `runs` is costly, and is read only when a report may be due.
    pub fn send_if_due(
        &mut self,
        group: &GroupState,
        runs: impl Iterator<Item = TrialReport>,
        progress_interval: Millis,
        effects: &mut Effects,
    ) {
        if matches!(self.link, Link::Down | Link::Awaiting) {
            return;
        }
        let urgent = self.is_urgent(group);
        let progress_due =
            self.link == Link::Fresh || (!group.idle && effects.reached(self.progress_sent_at + progress_interval));
        if !urgent && !progress_due {
            return;
        }
        let mut trials: Vec<_> = self.endings.iter().cloned().chain(runs).collect();
        if !urgent && trials == self.last.trials {
            return;
        }
        if progress_due || !self.hold_back_progress(&mut trials) {
            self.progress_sent_at = effects.now;
        }
        let report = Report {
            sequence: self.last.sequence + 1,
            ready: group.ready,
            used: group.used,
            trials,
            notices: self.notices.clone(),
            chore: group.store_task.cloned(),
            claim_in_doubt: group.claim_in_doubt,
            tracking: self.tracking.clone(),
        };
        for trial in &report.trials {
            let named = named_by(trial).map(|id| CheckpointRef { trial: trial.trial.clone(), id });
            self.offered.extend(named);
        }
        effects.list.push(Effect::Report(Box::new(report.clone())));
        (self.link, self.last, self.has_news) = (Link::Awaiting, report, false);
    }

    fn is_urgent(&self, group: &GroupState) -> bool {
        self.link == Link::Fresh
            || self.has_news
            || !self.endings.is_empty()
            || !self.notices.is_empty()
            || (group.ready, group.used, group.store_task)
                != (self.last.ready, self.last.used, self.last.chore.as_ref())
            || group.claim_in_doubt != self.last.claim_in_doubt
            || self.tracking != self.last.tracking
            || (group.idle && !self.last.trials.is_empty())
    }
}

pub fn named_by(report: &TrialReport) -> impl Iterator<Item = CheckpointId> {
    let progress = report.progress.as_ref();
    let arrival = if let RunState::Waiting(arrival) = &report.state { arrival.checkpoint } else { None };
    let best = progress.and_then(|progress| progress.best.as_ref()?.checkpoint);
    [progress.and_then(|progress| progress.latest), best, arrival].into_iter().flatten()
}
