//! Reports to the operator: one unacknowledged at a time, and progress no more often than it asks.

use std::collections::BTreeSet;

use cultivar_protocol::{
    CheckpointId, CheckpointRef,
    control::{Notice, Report, RunState, TrialReport},
};

use super::turn::{Effect, Millis, Turn};

/// The oldest are dropped while the operator is away for long.
const MAX_NOTICES: usize = 32;

#[derive(Default)]
pub struct Outbox {
    link: Link,
    last: Report,
    last_sent_at: Millis,
    acknowledged: Option<Report>,
    endings: Vec<TrialReport>,
    notices: Vec<Notice>,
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
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES));
    }

    /// `current` gives what is not kept here: readiness, the live run and the chore.
    pub fn send_if_due(&mut self, current: impl FnOnce() -> Report, progress_interval: Millis, turn: &mut Turn) {
        if matches!(self.link, Link::Down | Link::Awaiting) {
            return;
        }
        let mut report = current();
        report.trials.splice(..0, self.endings.iter().cloned());
        report.notices.clone_from(&self.notices);
        let due = self.link == Link::Fresh
            || is_news(&report, &self.last)
            || (report.trials != self.last.trials && turn.reached(self.last_sent_at + progress_interval));
        if !due {
            return;
        }
        report.sequence = self.last.sequence + 1;
        for trial in &report.trials {
            let named = named_by(trial).map(|id| CheckpointRef { trial: trial.trial.clone(), id });
            self.offered.extend(named);
        }
        turn.effects.push(Effect::Report(Box::new(report.clone())));
        (self.link, self.last, self.last_sent_at) = (Link::Awaiting, report, turn.now);
    }
}

pub fn named_by(report: &TrialReport) -> impl Iterator<Item = CheckpointId> {
    let progress = report.progress.as_ref();
    let arrival = if let RunState::Waiting(arrival) = &report.state { arrival.checkpoint } else { None };
    let best = progress.and_then(|progress| progress.best.as_ref()?.checkpoint);
    [progress.and_then(|progress| progress.latest), best, arrival].into_iter().flatten()
}

/// Whether the report differs in more than progress.
fn is_news(report: &Report, last: &Report) -> bool {
    let same_standing = |(a, b): (&TrialReport, &TrialReport)| {
        (&a.uid, a.run, &a.state, &a.problem, a.clone_saved, &a.setback)
            == (&b.uid, b.run, &b.state, &b.problem, b.clone_saved, &b.setback)
    };
    report.ready != last.ready
        || report.chore != last.chore
        || !report.notices.is_empty()
        || report.trials.len() != last.trials.len()
        || !report.trials.iter().zip(&last.trials).all(same_standing)
}
