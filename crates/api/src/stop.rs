//! When trials, and the whole Experiment, end.

use std::time::Duration;

use cultivar_tuning::stopping::{Plateau, Rules};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExperimentSpec, Mode, SpecError, TimeSpan};

pub(crate) const NEEDS_METRIC: &str = "needs a metric, or spec.objective";
pub(crate) const NEEDS_MODE: &str = "needs a mode, unless the metric is the objective's";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Stop {
    /// A trial succeeds with this report. Raising it continues the trials that reached it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub iterations: Option<u64>,
    /// A trial is stopped at the first report for which any of these CEL expressions is true. They see iteration,
    /// params, and the metrics by bare name or as `metrics["eval/loss"]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = cultivar_tuning::expression::MAX_LENGTH)))]
    pub when: Vec<String>,
    /// Stops a trial whose metric has levelled off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plateau: Option<PlateauSpec>,
    /// A trial is stopped once it has trained for this long, such as 2h. Time spent waiting is not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial_time: Option<TimeSpan>,
    /// As trialTime, but without waiting for a report: the trial is interrupted, and stopped, even in its first
    /// iteration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial_deadline: Option<TimeSpan>,
    /// The Experiment ends once it has run for this long, such as 1d. Time spent suspended is not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment_time: Option<TimeSpan>,
    /// A budget for the iterations of all trials together. No trial starts or is promoted that it couldn't finish, and
    /// any that still run when it is spent are stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub total_iterations: Option<u64>,
    /// The same for the hours that worker pods hold GPUs, summed over the GPUs, as status.usage counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0), extend("exclusiveMinimum" = true))]
    pub gpu_hours: Option<f64>,
}

impl Stop {
    pub fn has_budget(&self) -> bool {
        self.total_iterations.is_some() || self.gpu_hours.is_some()
    }
    pub fn trial_time(&self) -> Option<Duration> {
        self.trial_time.as_ref().map(TimeSpan::duration)
    }

    pub fn trial_deadline(&self) -> Option<Duration> {
        self.trial_deadline.as_ref().map(TimeSpan::duration)
    }

    pub fn experiment_time(&self) -> Option<Duration> {
        self.experiment_time.as_ref().map(TimeSpan::duration)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PlateauSpec {
    /// The metric that is watched. The default is the objective's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub metric: Option<String>,
    /// The metric has levelled off when the standard deviation of its latest values is below this.
    #[schemars(range(min = 0), extend("exclusiveMinimum" = true))]
    pub std: f64,
    /// How many of the latest values are looked at.
    #[schemars(range(min = 2, max = 1024))]
    pub window: u32,
    /// No trial is stopped before this iteration.
    pub grace_period: u64,
    /// Only a trial whose latest value is at least this good is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// Which side of the threshold is good: Maximize or Minimize. For the objective's metric, the default is its mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

impl Default for PlateauSpec {
    fn default() -> Self {
        Self { metric: None, std: 0.01, window: 4, grace_period: 4, threshold: None, mode: None }
    }
}

impl ExperimentSpec {
    /// `stop.plateau` with its defaults. Absent too if it lacks one, which [`Self::validate`] reports.
    pub fn plateau(&self) -> Option<Plateau> {
        self.complete_plateau(self.stop.plateau.as_ref()?).ok()
    }

    fn complete_plateau(&self, plateau: &PlateauSpec) -> Result<Plateau, SpecError> {
        let objective = self.objective.as_ref();
        let metric = plateau.metric.as_ref().or(objective.map(|objective| &objective.metric));
        let metric = metric.ok_or_else(|| SpecError::new("stop.plateau", NEEDS_METRIC))?.clone();
        let mode = plateau.mode.or(objective.filter(|objective| objective.metric == metric).map(|o| o.mode));
        let threshold = match (plateau.threshold, mode) {
            (Some(_), None) => return Err(SpecError::new("stop.plateau.threshold", NEEDS_MODE)),
            (threshold, mode) => threshold.zip(mode),
        };
        Ok(Plateau { metric, std: plateau.std, window: plateau.window, grace: plateau.grace_period, threshold })
    }

    pub(crate) fn check_stop_rules(&self) -> Result<(), SpecError> {
        let plateau = self.stop.plateau.as_ref().map(|plateau| self.complete_plateau(plateau)).transpose()?;
        let field = |index| format!("stop.when[{index}]");
        let rules = Rules::compile(&self.stop.when, plateau).map_err(|e| SpecError::new(field(e.index), e.error))?;
        let declared: Vec<_> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        match rules.unknown_parameter(&declared) {
            Some((index, name)) => {
                Err(SpecError::new(field(index), format!("no parameter is named {name:?}")).about_unknown(name))
            }
            None => Ok(()),
        }
    }
}
