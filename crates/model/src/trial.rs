//! What the store records of a trial: `trial.json`, and a file for each clone.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CheckpointRef, Params, Run, TrialReport};

/// The content of `trial.json`, beside its format version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTrial {
    pub trial: String,
    /// The last run to write here. An agent stops writing when it finds a later one.
    pub run: Run,
    /// The operator's record when the run was assigned or the trial settled.
    pub record: Value,
    /// What the run has done since. The operator takes it in as it would a live report.
    pub report: Option<TrialReport>,
    /// The program ended short of any iteration limit, so raising the limit gives it nothing more to do.
    #[serde(default, rename = "endedByItself", skip_serializing_if = "std::ops::Not::not")]
    pub ended_by_itself: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum TrialPhase {
    #[default]
    Pending,
    Running,
    Paused,
    Succeeded,
    Stopped,
    Failed,
}

impl TrialPhase {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Stopped | Self::Failed)
    }
}

/// One clone, as the store records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloneEntry {
    /// The trial's last run before the clone. Only later runs descend from the donor.
    pub after: Run,
    pub iteration: u64,
    pub score: Option<f64>,
    pub previous_parameters: Params,
    pub donor: CheckpointRef,
    pub donor_iteration: u64,
    pub donor_score: Option<f64>,
    pub donor_parameters: Params,
    /// What the trial went on with.
    pub parameters: Params,
    /// Why the trial returned to its own checkpoint, if it did.
    pub abandoned: Option<String>,
}
