//! The parts of an Experiment's spec that agents act on, with every default filled in.

use cultivar_model::{Criteria, Keep, Objective, Ranks, RestoreMode, SavePolicy, StopRules};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The Experiment's folder in the store. Without storage there is none, and no checkpoint is wanted.
    pub folder: Option<String>,
    pub objective: Option<Objective>,
    #[serde(default, skip_serializing_if = "Criteria::is_empty")]
    pub criteria: Criteria,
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
            criteria: Criteria::default(),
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StdoutRule {
    /// A line is a report if it holds this metric.
    pub objective: String,
    /// The user's regular expression, in place of the usual forms.
    pub pattern: Option<String>,
    /// The metric that is the program's own counter. Lines with one value of it make one report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Globs, under the working directory, of the files that the program saves as its checkpoint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}
