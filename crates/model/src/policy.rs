//! When a trial saves and stops, what it keeps, and what it goes on from.

use serde::{Deserialize, Serialize};

use crate::Mode;

/// When a checkpoint is wanted. Any trigger suffices, and the end, an interrupt and a barrier always want one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavePolicy {
    /// Save the first offer once this many iterations have passed since the last save. 0: no such trigger.
    pub every: u64,
    /// Save the first offer once this long has passed since the last save. 0: no such trigger.
    pub period_ms: u64,
    /// Save an offer that scores strictly better than every checkpoint of the trial.
    pub on_improvement: bool,
    /// A save waits while this many earlier ones are uncommitted.
    pub max_pending: u32,
}

/// How many of a trial's checkpoints stay. The union is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keep {
    pub best: u32,
    pub latest: u32,
}

/// What ends a trial before its iteration limit. The lead checks these at each report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopRules {
    /// CEL.
    pub when: Vec<String>,
    pub plateau: Option<Plateau>,
    pub training_ms: Option<u64>,
    /// As `training_ms`, but the iteration that is under way counts, and is interrupted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
    /// A value of the objective.
    pub goal: Option<f64>,
}

/// Stops a trial whose metric has stopped moving.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plateau {
    pub metric: String,
    /// The window's population standard deviation must be below this.
    pub std: f64,
    /// How many of the latest values are looked at.
    pub window: u32,
    /// No trial is stopped before this iteration.
    pub grace: u64,
    /// Only a trial whose latest value is at least this good is stopped.
    pub threshold: Option<(f64, Mode)>,
}

/// Which files of a checkpoint a rank gets. `Own`: rank 0's, overlaid with its own. `Merged`: every rank's, and the
/// lower rank's where two have one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum RestoreMode {
    Own,
    Merged,
}

/// Whose report ends an iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Ranks {
    #[default]
    All,
    First,
}

/// What to do with an earlier Experiment's folder. `Never` takes the first of `<folder>`, `<folder>-2`, … that is
/// unused or already this Experiment's. `IfUnchanged` also takes one in which the same code has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Resume {
    #[default]
    Auto,
    Never,
    Required,
    IfUnchanged,
}
