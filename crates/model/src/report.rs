//! What a run says of itself: to the operator while it lasts, and in `trial.json` once it has ended.

use serde::{Deserialize, Serialize};

use crate::{CheckpointId, Failure, Metrics, Params, Run};

/// The state of one run.
///
/// A change of `state`, `problem`, `setback` or `clone_saved` is reported at once. Anything else is progress, which
/// waits for the operator's interval. So does the run's start: one that isn't listed may be under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrialReport {
    pub trial: String,
    pub uid: String,
    pub run: Run,
    pub state: RunState,
    /// Absent until the run knows what it restores, and for good if it ends before that.
    pub progress: Option<Progress>,
    /// The trial has a commit of its own since the clone, so the donor's checkpoint can go.
    pub clone_saved: bool,
    /// What holds the run up now: a store that refuses, a rank that is being waited for.
    pub problem: Option<String>,
    /// What the restore lost and why, if anything.
    pub setback: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Iterations done.
    pub iteration: u64,
    /// From the last report, or from the restored checkpoint before the first.
    pub metrics: Metrics,
    /// The newest committed checkpoint of the trial, unless the policy lets it go.
    pub latest: Option<CheckpointId>,
    /// The trial's score by [`Objective::score`](crate::Objective::score): of the checkpoints that the policy keeps or,
    /// when none is scored, of the reports.
    pub best: Option<Best>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Best {
    pub score: f64,
    pub iteration: u64,
    /// The values it was trained with, which a later clone may have replaced.
    pub params: Params,
    pub checkpoint: Option<CheckpointId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunState {
    Running,
    /// At the barrier, with what it needs.
    Waiting(Arrival),
    /// The processes have gone, and the lead waits for fresh pins to collect what the old ones kept.
    Finishing,
    /// Everything is committed and flushed.
    Ended {
        ending: Ending,
        /// The store has checkpoints that only a pin keeps, or files that could not be deleted.
        surplus: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// The number of the barrier that this answers.
    pub barrier: u64,
    pub iteration: u64,
    /// Absent when the objective was missing or not finite.
    pub score: Option<f64>,
    pub checkpoint: Option<CheckpointId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    /// It reached the iteration limit, or every rank exited with 0 unasked.
    Completed,
    /// A stop rule, the time limit or the goal ended it.
    Stopped {
        reason: String,
    },
    /// As directed, or because its assignment was withdrawn.
    Left,
    /// A pod of the group was terminated or lost, or a later run has taken over the trial's folder.
    Disrupted {
        cause: String,
    },
    Failed(Failure),
    /// The donor's checkpoint is gone or damaged.
    CloneUnusable {
        cause: String,
    },
}

impl Ending {
    /// The trial has done all that was asked of it.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Completed | Self::Stopped { .. })
    }
}
