//! The Trial resource: one configuration's way through training, and every decision taken about it.

mod record;

use std::collections::BTreeMap;

pub use cultivar_model::{Assessment, TrialPhase};
use cultivar_model::{Cause, EditRecord, RevisionSpan};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub use self::record::*;
use crate::{BestResult, Meter, Usage};

/// On Trials and worker pods: the Experiment's name, shortened if it is too long for a label.
pub const EXPERIMENT_LABEL: &str = "cultivar.dev/experiment";
/// On worker pods: the worker group's name.
pub const GROUP_LABEL: &str = "cultivar.dev/group";
/// On a pod that runs no trial, and is there only to reach the store.
pub const HELPER_LABEL: &str = "cultivar.dev/helper";

/// JSON values by name.
pub type Values = BTreeMap<String, serde_json::Value>;

pub(crate) fn any_values(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// One configuration of an Experiment. To add one of your own, apply it with the label cultivar.dev/experiment.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "cultivar.dev",
    version = "v1alpha1",
    kind = "Trial",
    doc = "One configuration of an Experiment, and its progress.",
    namespaced,
    status = "TrialStatus",
    derive = "PartialEq",
    shortname = "ctrial",
    category = "cultivar",
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Iteration", "type": "integer", "jsonPath": ".status.iteration"}"#,
    printcolumn = r#"{"name": "Best", "type": "number", "jsonPath": ".status.best.value"}"#,
    printcolumn = r#"{"name": "Attempts", "type": "integer", "jsonPath": ".status.attempts"}"#,
    printcolumn = r#"{"name": "Clones", "type": "integer", "jsonPath": ".status.clones"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    // Those that made the score beside them, if there is one. The API server shows a path's first match.
    printcolumn = r#"{"name": "Parameters", "type": "string", "priority": 1,
        "jsonPath": "..['status.best.parameters','spec.parameters']"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1}"#
)]
#[serde(rename_all = "camelCase")]
pub struct TrialSpec {
    /// The values that the trial trains with. A clone replaces them. Edit them, and the trial saves and goes on with
    /// the new ones. On a trial that has ended, an edit is undone unless it also lets the trial go on.
    #[serde(default)]
    #[schemars(schema_with = "any_values")]
    pub parameters: Values,
    /// True saves the trial and ends it as Stopped. False again lets it go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stop: bool,
    /// Replaces the Experiment's failures.retries for this trial. Raise it to retry a failed trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    /// The latest time that PBT replaced this trial's state with another's. Written by the operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone: Option<CloneRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloneRecord {
    /// Which of this trial's rounds it was, counted from 1.
    pub round: u64,
    /// The iteration that this trial had reached.
    pub iteration: u64,
    /// The Experiment's incarnation at the time.
    pub incarnation: u32,
    /// This trial's run at the time. Only the checkpoints of later runs descend from the donor.
    pub run: u32,
    /// The Trial that was cloned.
    pub donor: String,
    /// The donor's checkpoint: a folder relative to the claim or bucket. It is kept until the clone has its own.
    pub source: String,
    /// That checkpoint's iteration, from which this trial goes on.
    pub donor_iteration: u64,
    /// The parameters that the donor had reached it with.
    #[schemars(schema_with = "any_values")]
    pub donor_parameters: Values,
    /// The donor's score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub donor_score: Option<f64>,
    /// This trial's score, absent if it had no finite one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// This trial's parameters before the clone.
    #[schemars(schema_with = "any_values")]
    pub previous_parameters: Values,
    /// Why the trial went back to its own checkpoint and parameters, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub abandoned: Option<String>,
}

/// The trial's progress. Its history is in the store, in result.json.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialStatus {
    /// Pending, Running, Paused, Succeeded, Stopped or Failed.
    pub phase: TrialPhase,
    /// What the trial waits for, what it lost, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Iterations done.
    pub iteration: u64,
    /// The values that the latest run was started with. They differ from the spec's while an edit waits for a save.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_values")]
    pub parameters: Option<Values>,
    /// The latest edit to the parameters that the trial has taken up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit: Option<EditRecord>,
    /// The code that trained it, oldest first: the last eight changes at most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<RevisionSpan>,
    /// The UID of the Trial that first ran it. A Trial that was brought back from the store has its predecessor's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The latest report. Non-finite numbers are the strings NaN, Infinity and -Infinity.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    #[schemars(schema_with = "any_values")]
    pub metrics: Values,
    /// By file, the first value of the metric checksum/FILE and, if that has changed, the latest.
    #[serde(default, skip_serializing_if = "cultivar_model::Checksums::is_empty")]
    pub checksums: cultivar_model::Checksums,
    /// The trial's score: its best result, or its last under objective.score Last. Where there are checkpoints, only
    /// results with one behind them count. A result that breaks a constraint never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<BestResult>,
    /// With objective.others or objective.constraints: what the latest report with the objective says of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assessment: Option<Assessment>,
    /// For how long its runs have had their pods. Trials that share pods share that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The latest checkpoint: a folder relative to the claim or bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// 1 at the first start, and one more for each start after a failure or a disruption.
    pub attempts: u32,
    /// Failures counted against the retries. Disruptions are not counted.
    pub failures: u32,
    /// How many times PBT replaced this trial's state with another's.
    pub clones: u32,
    /// Rises with every attempt, turn, clone and edit. It is the middle part of a checkpoint's name.
    pub run: u32,
    /// The worker group that has the trial now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<Worker>,
    /// The highest version of the agents' protocol among the groups that have had the trial. An agent of a lower one
    /// might not understand its folder, and never gets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<u32>,
    /// The last failure or disruption, until the trial has started again and reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    /// The last failure that was counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<TrialFailure>,
    /// Present from a disruption until the trial has got further.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall: Option<Stall>,
    /// What the store has lost of it, or never got: the last four losses at most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<String>,
    /// A run has lost its pods before it had said how it ended. Cleared once the trial has ended and is settled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    /// What the scheduler knows of the trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<SchedulerRecord>,
    /// Why a scheduler, a stop rule, a time limit or the goal ends the trial early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// Set once the trial has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<TrialEnd>,
    /// When the trial was first given to a worker group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    /// The value of its pods' label cultivar.dev/group.
    pub group: String,
    /// The UID of its first pod, which tells it from a later group of the same name.
    pub lead_uid: String,
    /// A digest of its pod template and the objective's metric.
    pub setup: String,
    /// stop.iterations when the run began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iteration_limit: Option<u64>,
    /// What the trial's usage is counted by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meter: Option<Meter>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restart {
    /// The first thing that went wrong.
    pub cause: String,
    /// The back-off: the trial isn't started before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialEnd {
    /// When the trial ended.
    pub time: Time,
    /// It ended because of stop.iterations, so it goes on if that is raised.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_limit: bool,
    /// Under stop.gpuHours: the Experiment's usage at that time, from which a resume counts on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment_usage: Option<Usage>,
    /// A digest of the pod template and the objective's metric that it failed with. It is tried again when they change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_setup: Option<String>,
    /// Present if failures.noRetryExitCodes kept it from being tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_retry: Option<NoRetry>,
    /// checkpoints.keepTrials or asha.promote has let its checkpoints go.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discarded: bool,
    /// Its folder in the store is yet to be brought in line with this status.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
    /// The folders of checkpoints that it named until they were found damaged or gone. What is left of them is kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unusable: Vec<String>,
    /// A digest of the MLflow server that has this ending, and all before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracked: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NoRetry {
    /// The Trial's spec.retries at the time. Changing that lets it go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrialFailure {
    /// The cause and the exception, in one line.
    pub summary: String,
    /// What went wrong first. An agent of 0.1.0 gives only the summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The line of the rank's output that says what went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stall {
    /// The furthest iteration that the trial has reached.
    pub iteration: u64,
    /// How many disruptions in a row have ended a run that got no further.
    pub disruptions: u32,
}

impl TrialStatus {
    /// The iteration that the stored history is sure to reach, or 0. A clone may end with no row of its own.
    pub fn last_row(&self) -> u64 {
        if self.phase == TrialPhase::Succeeded && self.clones == 0 { self.iteration } else { 0 }
    }
}
