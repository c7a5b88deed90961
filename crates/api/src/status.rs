//! What an Experiment says about itself. Nothing here grows with the number of trials.

pub use cultivar_model::Warning;
use cultivar_model::{Others, Revision};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Algorithm, ExperimentUsage, SourceStatus, Values, trial::any_values};

/// The Experiment's progress and result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExperimentStatus {
    /// The generation of the spec that this status describes.
    #[serde(default = "never_observed")]
    pub observed_generation: i64,
    /// Pending, Running, Suspended, Succeeded or Failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<ExperimentPhase>,
    /// What is happening, or why nothing is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Complete and Failed, for `kubectl wait`; Stuck, with the cause as its reason; Reconciling and Stalled, for
    /// kstatus.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What may make the results other than they seem: doubts about the present spec, up to eight, and the first of each
    /// kind that the trials have raised.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// How far the copy to MLflow has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracking: Option<crate::TrackingStatus>,
    /// How many trials are in each phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<TrialCounts>,
    /// The best result so far. Where there are checkpoints, the best that has one behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<BestTrial>,
    /// With objective.others: the Pareto front, which is the trials whose scores no other trial's match or beat by every
    /// objective. The best by objective.metric is first. Of more than 32, the ends and an even sample are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pareto: Vec<BestTrial>,
    /// The algorithm that Auto has picked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// What has been read from search.from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// For how long worker pods have been on nodes, whether training, starting or idle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<ExperimentUsage>,
    /// The code that new runs get: the present template, and the image that the newest pod had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// Present while there are results of other code than the present: up to eight of the revisions that made them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_revisions: Vec<Revision>,
    /// The seed in use: the spec's, the stored one after a resume, or else a drawn one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The Experiment's folder, relative to the claim or bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// How many Experiments have owned the folder, this one included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<u32>,
    /// The objective's metric as the folder records it. It differs from the spec's just after a correction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_metric: Option<String>,
    /// Present while trials are read back from the store: the last one read, empty at first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resuming_after: Option<String>,
    /// What is known of the folder's health.
    #[serde(default, skip_serializing_if = "StoreStatus::is_blank")]
    pub store: StoreStatus,
    /// Present while no new worker group is made, because one found room for only some of its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortage: Option<Shortage>,
    /// When the operator first saw the Experiment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// The time that counts against stop.experimentTime, up to activeSince.
    #[serde(default)]
    pub active_seconds: u64,
    /// Since when the Experiment has been pending or running without a break.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_since: Option<Time>,
    /// When the Experiment succeeded or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreStatus {
    /// The store ignores conditional writes, so two writers that cross may both get through.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfenced: bool,
    /// The Experiment that has taken the folder over, as namespace/name. This one has stopped for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub displaced_by: Option<String>,
    /// One thing that was found missing or damaged. The StoreDamaged Events have the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
    /// The folder is yet to be audited before the Experiment is complete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unaudited: bool,
    /// Present while every trial's folder is being checked against its status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<AuditProgress>,
    /// How many pages of audits have been recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audited_pages: Option<u64>,
    /// How many of the Experiment's warnings have been written to the folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_warnings: Option<u64>,
}

impl ExperimentStatus {
    /// The best result and those of the front. One may come twice.
    pub fn named_results(&self) -> impl Iterator<Item = &BestTrial> {
        self.best.iter().chain(&self.pareto)
    }
}

impl StoreStatus {
    fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AuditProgress {
    /// The last trial that was checked, empty at first.
    pub after: String,
    /// Every trial had ended when it began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub closing: bool,
    /// More damage has come to light since it began, so another follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub again: bool,
}

/// Differs from every generation, so kstatus doesn't take a new Experiment for a finished one.
fn never_observed() -> i64 {
    -1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExperimentPhase {
    Pending,
    Running,
    Suspended,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrialCounts {
    /// All that the Experiment will run, including those not created yet.
    pub total: u64,
    /// Created, and waiting for a worker group or a retry.
    pub pending: u64,
    /// On a worker group.
    pub running: u64,
    /// Set aside, to go on later.
    pub paused: u64,
    /// Ran to their end.
    pub succeeded: u64,
    /// Ended early on purpose.
    pub stopped: u64,
    /// Out of retries.
    pub failed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shortage {
    /// Unschedulable or QuotaExceeded.
    pub reason: String,
    /// What the scheduler or the API server said.
    pub message: String,
    /// When groups are made again.
    pub retry_time: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BestTrial {
    /// The Trial's name.
    pub trial: String,
    #[serde(flatten)]
    pub result: BestResult,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BestResult {
    /// The objective's value.
    pub value: f64,
    /// The values of objective.others in the same report, by metric.
    #[serde(default, skip_serializing_if = "Others::is_empty")]
    pub others: Others,
    /// The iteration that reached it.
    pub iteration: u64,
    /// The parameters in force at that iteration.
    #[schemars(schema_with = "any_values")]
    pub parameters: Values,
    /// That iteration's checkpoint: a folder relative to the claim or bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// The code that reached it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// The trial of an earlier Experiment that really reached it, if search.from has reused that one's result. Any
    /// checkpoint is in that trial's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<String>,
}
