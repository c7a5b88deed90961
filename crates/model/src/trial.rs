//! What the store records of a trial: the Trial in `trial.json`, and a file for each clone.

use serde::{Deserialize, Serialize};

use crate::{CheckpointRef, Params, Revision, RevisionSpan, Run};

/// The Trial in `trial.json`, as far as agents need it. The operator reads the same JSON as a whole spec and status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrialRecord {
    pub spec: RecordSpec,
    pub status: RecordStatus,
    /// It was pieced together from checkpoints and results.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub salvaged: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordSpec {
    pub parameters: Params,
}

/// Each field is the one of that name in a Trial's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RecordStatus {
    pub phase: TrialPhase,
    pub iteration: u64,
    pub run: u32,
    pub attempts: u32,
    pub failures: u32,
    pub clones: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    pub origin: Option<String>,
    pub parameters: Option<Params>,
    pub revisions: Vec<RevisionSpan>,
    pub edit: Option<EditRecord>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
}

impl TrialRecord {
    /// What the trial trains with. The spec may hold an edit that no run has taken up.
    pub fn parameters(&self) -> &Params {
        self.status.parameters.as_ref().unwrap_or(&self.spec.parameters)
    }

    /// That of the latest run.
    pub fn revision(&self) -> Option<&Revision> {
        self.status.revisions.last().map(|span| &span.revision)
    }
}

/// A person's change to a trial's parameters. The store has each one under `clones/`, with the values before and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EditRecord {
    /// The iteration that the trial had reached.
    pub iteration: u64,
    /// The trial's last run before the edit.
    pub run: u32,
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
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Running => "Running",
            Self::Paused => "Paused",
            Self::Succeeded => "Succeeded",
            Self::Stopped => "Stopped",
            Self::Failed => "Failed",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Stopped | Self::Failed)
    }
}

/// One clone, as the store records it. A trial that goes on from its own checkpoint with other parameters, as after
/// an edit, is its own donor.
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
