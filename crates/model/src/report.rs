//! What a run says of itself: to the operator while it lasts, and in `trial.json` once it has ended.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Assessment, CheckpointId, Failure, Metrics, Others, Params, RecordSpec, RecordStatus, Run, TrialPhase, TrialRecord,
    summarize_metrics, text::fit,
};

const TEXT_BYTES: usize = 1024;
const OUTPUT_BYTES: usize = 2048;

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
    /// The folder holds an earlier Trial of this name, so the run has ended without touching it. The operator takes
    /// that trial over, parameters and all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Box<StoredTrial>>,
}

impl TrialReport {
    /// Of a run that has left as directed, and has no progress to tell.
    pub fn left(trial: String, uid: String, run: Run) -> Self {
        let state = RunState::Ended { ending: Ending::Left, surplus: false };
        Self { trial, uid, run, state, progress: None, clone_saved: false, problem: None, setback: None, found: None }
    }

    /// Cuts it down to what a status shows, so that a full group's reports fit in one message. The result files have
    /// every metric whole.
    pub fn summarize(&mut self, objective: Option<&str>) {
        if let Some(progress) = &mut self.progress {
            progress.metrics = summarize_metrics(&progress.metrics, objective);
        }
        let mut texts: Vec<_> = self.problem.iter_mut().chain(&mut self.setback).collect();
        if let RunState::Ended { ending, .. } = &mut self.state {
            match ending {
                Ending::Completed | Ending::Left => {}
                Ending::Stopped { reason: text }
                | Ending::Disrupted { cause: text }
                | Ending::CloneUnusable { cause: text } => {
                    texts.push(text);
                }
                Ending::Failed(Failure { cause, output, reason, .. }) => {
                    fit(output, OUTPUT_BYTES);
                    texts.push(cause);
                    texts.extend(reason.as_mut().and_then(|reason| reason.detail.as_mut()));
                }
            }
        }
        for text in texts {
            fit(text, TEXT_BYTES);
        }
        if let Some(report) = self.found.as_mut().and_then(|found| found.report.as_mut()) {
            report.summarize(objective);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Iterations done.
    pub iteration: u64,
    /// Iterations that were done when the run began. 0.1.0 didn't say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<u64>,
    /// The number of the run that saved them, if this one restored a checkpoint of the trial's own or found it complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_run: Option<u32>,
    /// From the last report, or from the restored checkpoint before the first.
    pub metrics: Metrics,
    /// The newest committed checkpoint of the trial, unless the policy lets it go.
    pub latest: Option<CheckpointId>,
    /// The trial's score by [`Objective::score`](crate::Objective::score): of the checkpoints that the policy keeps or,
    /// when none is scored, of the reports.
    pub best: Option<Best>,
    /// The further objectives of `best`.
    #[serde(default, skip_serializing_if = "Others::is_empty")]
    pub best_others: Others,
    /// Of the last report that had the objective, where there are further objectives or constraints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assessment: Option<Assessment>,
    /// The trial waits at a barrier, in a state that is saved or that the program offers to save.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub can_pause: bool,
    /// How long the run has had its slot, up to its last report or its ending. 0.1.0 didn't say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<u64>,
    /// When that was, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_ms: Option<u64>,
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

/// The content of `trial.json`, beside its format version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTrial {
    pub trial: String,
    /// The last run to write here. An agent stops writing when it finds a later one.
    pub run: Run,
    /// The Trial when the run was assigned or the trial settled. A lead stores it whole, with the fields that a newer
    /// operator has added, and reads it through [`Self::typed_record`].
    pub record: Value,
    /// What the run has done since. The operator takes it in as it would a live report.
    pub report: Option<TrialReport>,
    /// The program ended short of any iteration limit, so raising the limit gives it nothing more to do.
    #[serde(default, rename = "endedByItself", skip_serializing_if = "std::ops::Not::not")]
    pub ended_by_itself: bool,
}

impl StoredTrial {
    pub fn typed_record(&self) -> serde_json::Result<TrialRecord> {
        TrialRecord::deserialize(&self.record)
    }

    /// Stands in for a `trial.json` that is missing or damaged, given the newest state that the folder holds.
    pub fn salvaged(trial: &str, run: Run, iteration: u64, parameters: Params) -> Self {
        let status = RecordStatus {
            phase: TrialPhase::Paused,
            iteration,
            run: run.number,
            attempts: 1,
            ..RecordStatus::default()
        };
        let record = TrialRecord { spec: RecordSpec { parameters }, status, salvaged: true };
        Self { trial: trial.to_owned(), run, record: json!(record), report: None, ended_by_itself: false }
    }
}
