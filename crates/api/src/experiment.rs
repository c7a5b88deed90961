//! The Experiment resource: what to search, how to train, and what to keep.

use std::time::Duration;

use cultivar_model::Criteria;
pub use cultivar_model::{Mode, OtherObjective, Score};
use cultivar_tuning::assessor::Assessor;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Artifacts, Checkpoints, Code, ExperimentStatus, MetricsSpec, Parameter, SchedulerSpec, SearchSpec, Source,
    SpecError, Stop, Storage, TimeSpan, Tracking, Workers,
};

/// On an Experiment, a time in RFC 3339. Until then the operator keeps a pod through which the store can be read.
pub const READ_UNTIL_ANNOTATION: &str = "cultivar.dev/read-until";

/// What to search, how to train, and what to keep.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "cultivar.dev",
    version = "v1alpha1",
    kind = "Experiment",
    doc = "A search for good hyper-parameters, run as Trials on groups of worker pods.",
    namespaced,
    status = "ExperimentStatus",
    derive = "PartialEq",
    shortname = "cexp",
    category = "cultivar",
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Running", "type": "integer", "jsonPath": ".status.trials.running"}"#,
    printcolumn = r#"{"name": "Succeeded", "type": "integer", "jsonPath": ".status.trials.succeeded"}"#,
    printcolumn = r#"{"name": "Failed", "type": "integer", "jsonPath": ".status.trials.failed"}"#,
    printcolumn = r#"{"name": "Total", "type": "integer", "jsonPath": ".status.trials.total"}"#,
    printcolumn = r#"{"name": "Best", "type": "number", "jsonPath": ".status.best.value"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ExperimentSpec {
    /// The metric that trials and checkpoints are ranked by. Its goal can be changed, and its metric until a trial has
    /// a score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Objective>,
    /// The search space. Each parameter has exactly one of float, int, normal, choice, grid, value and expression.
    /// It can't be changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub parameters: Vec<Parameter>,
    /// How the trials' starting parameters are chosen. Only from can be changed, and samples raised.
    #[serde(default)]
    pub search: SearchSpec,
    /// What steers trials while they run: exactly one of pbt, pb2, asha, median and replay. Without one, each runs to
    /// its end. It can't be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<SchedulerSpec>,
    /// How many trials run at once. A larger PBT population takes turns.
    #[serde(default = "default_parallelism")]
    #[schemars(range(min = 1, max = 10_000))]
    pub parallelism: u32,
    /// When a trial ends, if its program doesn't exit first, and when the Experiment runs out of time or budget.
    #[serde(default)]
    pub stop: Stop,
    /// When checkpoints are saved, and which are kept. The end of a trial, an interrupt and PBT always ask for one.
    #[serde(default)]
    pub checkpoints: Checkpoints,
    /// A folder relative to the claim or bucket, with or without a manifest, that trials start from at iteration 0.
    /// It is never changed or deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 768))]
    pub initial_checkpoint: Option<String>,
    /// Which files of each rank's output folder reach the store.
    #[serde(default)]
    pub artifacts: Artifacts,
    /// How reports are gathered.
    #[serde(default)]
    pub metrics: MetricsSpec,
    /// What happens when trials fail or hang.
    #[serde(default)]
    pub failures: Failures,
    /// Where checkpoints, results and output go: exactly one of pvc and s3. Without it nothing is saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// True saves the running trials and removes the worker pods. False again continues.
    #[serde(default)]
    pub suspend: bool,
    /// A folder of the user's, by its digest, which `kubectl cultivar run --code` ships and fills in. Each trial starts in
    /// a copy of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// Gives a program's own W&B and MLflow calls one run for each trial, and can copy results to MLflow. It needs storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracking: Option<Tracking>,
    /// The pods that train.
    pub workers: Workers,
}

fn default_parallelism() -> u32 {
    4
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Objective {
    /// The name that the program reports it under.
    #[schemars(length(min = 1, max = 256))]
    pub metric: String,
    /// Maximize or Minimize. NaN and infinities are the worst either way.
    pub mode: Mode,
    /// The Experiment ends once a trial's score is at least this good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<f64>,
    /// Which value is a trial's score. Best: the best that has a checkpoint behind it or, without checkpoints, the best
    /// reported. Last: the latest.
    #[serde(default)]
    pub score: Score,
    /// Further objectives. status.pareto then lists the trials that no other beats by all of them. They can't be changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4))]
    pub others: Vec<OtherObjective>,
    /// CEL expressions, as in stop.when, that must be true of a result, such as `size_mb <= 150`. One that breaks any is
    /// never best, on the front or a donor. They can't be changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), inner(length(min = 1, max = cultivar_tuning::expression::MAX_LENGTH)))]
    pub constraints: Vec<String>,
}

impl Experiment {
    /// Those of `search.from` whose results its status lacks.
    pub fn unread_sources(&self) -> impl Iterator<Item = &Source> {
        let read = || self.status.iter().flat_map(|status| &status.sources);
        self.spec.search.from.iter().filter(move |source| read().all(|read| read.source != **source))
    }
}

impl ExperimentSpec {
    pub fn criteria(&self) -> Criteria {
        let of = |it: &Objective| Criteria { others: it.others.clone(), constraints: it.constraints.clone() };
        self.objective.as_ref().map(of).unwrap_or_default()
    }

    pub(crate) fn check_criteria(&self) -> Result<(), SpecError> {
        let Some(Objective { metric, others, .. }) = &self.objective else { return Ok(()) };
        for (index, other) in others.iter().enumerate() {
            if other.metric == *metric || others[..index].iter().any(|earlier| earlier.metric == other.metric) {
                let problem = format!("{:?} is an objective already", other.metric);
                return Err(SpecError::new(format!("objective.others[{index}].metric"), problem));
            }
        }
        let field = |index| format!("objective.constraints[{index}]");
        let assessor = Assessor::compile(&self.criteria()).map_err(|it| SpecError::new(field(it.index), it.error))?;
        let declared: Vec<_> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        assessor.unknown_parameter(&declared).map_or(Ok(()), |(index, name)| {
            Err(SpecError::new(field(index), format!("no parameter is named {name:?}")).about_unknown(name))
        })
    }
}

impl From<&Objective> for cultivar_model::Objective {
    fn from(Objective { metric, mode, score, .. }: &Objective) -> Self {
        Self { metric: metric.clone(), mode: *mode, score: *score }
    }
}

impl Objective {
    /// There is a goal, and this score is at least as good.
    pub fn is_reached_by(&self, score: f64) -> bool {
        self.goal.is_some_and(|goal| self.mode.reaches(score, goal))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Failures {
    /// How many times a trial that fails starts again from its latest checkpoint. Evictions, preemptions and lost
    /// nodes are not counted, until more than 10 come in a row with no progress, or 100 if the trial saves each
    /// time.
    pub retries: u32,
    /// A trial whose rank exits with one of these codes fails at once, as suits a mistake that no retry would mend. A
    /// signal counts as 128 plus its number.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 255), inner(range(min = 1, max = 255)))]
    pub no_retry_exit_codes: Vec<i32>,
    /// The Experiment fails once more than this many trials have. Without it, it fails early only if its first trials
    /// all fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_failed_trials: Option<u32>,
    /// An attempt fails after this long without a report, such as 20m. Waits for the operator and the store are not
    /// counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_timeout: Option<TimeSpan>,
}

impl Default for Failures {
    fn default() -> Self {
        Self { retries: 3, no_retry_exit_codes: Vec::new(), max_failed_trials: None, progress_timeout: None }
    }
}

impl Failures {
    pub fn progress_timeout(&self) -> Option<Duration> {
        self.progress_timeout.as_ref().map(TimeSpan::duration)
    }
}
