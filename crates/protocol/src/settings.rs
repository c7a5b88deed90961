//! The parts of an Experiment's spec that agents act on, with every default filled in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The Experiment's folder in the store. Without storage there is none, and no checkpoint is wanted.
    pub folder: Option<String>,
    pub objective: Option<Objective>,
    /// A trial completes with this iteration.
    pub iterations: Option<u64>,
    #[serde(default)]
    pub stop: StopRules,
    pub save: SavePolicy,
    pub keep: Keep,
    pub restore: RestoreMode,
    /// A folder relative to the store's root, which trials with nothing else to restore start from at iteration 0.
    pub initial_checkpoint: Option<String>,
    pub artifacts: ArtifactFilter,
    pub ranks: Ranks,
    /// Reports are read from rank 0's output, and no other rank's are waited for.
    #[serde(default)]
    pub stdout: Option<StdoutRule>,
    /// A run fails when it has gone this long without a report, waits for the operator and the store aside.
    pub progress_timeout_ms: Option<u64>,
    /// The least time between two reports to the operator that carry nothing but progress.
    pub progress_interval_ms: u64,
}

/// No storage, objective or limit. With a folder, every iteration would be saved, and the best and the latest kept.
impl Default for Settings {
    fn default() -> Self {
        Self {
            folder: None,
            objective: None,
            iterations: None,
            stop: StopRules::default(),
            save: SavePolicy { every: 1, period_ms: 0, on_improvement: false, max_pending: 2 },
            keep: Keep { best: 1, latest: 1 },
            restore: RestoreMode::Own,
            initial_checkpoint: None,
            artifacts: ArtifactFilter { include: Vec::new(), exclude: Vec::new(), max_bytes: 1 << 30 },
            ranks: Ranks::All,
            stdout: None,
            progress_timeout_ms: None,
            progress_interval_ms: 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objective {
    pub metric: String,
    pub mode: Mode,
    #[serde(default)]
    pub score: Score,
}

/// Which of a trial's results stands for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Score {
    #[default]
    Best,
    Last,
}

/// What ends a trial before its iteration limit. The lead checks these at each report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopRules {
    /// CEL.
    pub when: Vec<String>,
    pub plateau: Option<Plateau>,
    pub training_ms: Option<u64>,
    /// A value of the objective.
    pub goal: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plateau {
    pub metric: String,
    pub std: f64,
    pub window: u32,
    pub grace: u64,
    pub threshold: Option<(f64, Mode)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Maximize,
    Minimize,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RestoreMode {
    /// Rank 0's files, overlaid with this rank's.
    Own,
    /// Every rank's files; where two ranks have one path, the lower rank's.
    Merged,
}

/// Which files of a rank's output folder reach the store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactFilter {
    /// Globs. Empty means everything.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// For one rank's files together.
    pub max_bytes: u64,
}

/// Which lines of a program's output are reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StdoutRule {
    /// A line is a report if it holds this metric.
    pub objective: String,
    /// The user's regular expression, in place of the usual forms.
    pub pattern: Option<String>,
}

/// Whose report ends an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ranks {
    All,
    First,
}
