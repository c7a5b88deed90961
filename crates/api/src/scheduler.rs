//! The spec's scheduler, and its translation for the tuning crate.

use cultivar_tuning::scheduler::{Asha, Explore, Median, Pbt, Population, Pruner, Scheduler};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExperimentSpec, TrainingSpan, storage::normalize_path};

pub(crate) const NEEDS_ONE_SCHEDULER: &str = "needs exactly one of pbt, pb2, asha, median and replay";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulerSpec {
    /// Population based training: at each round the worst trials take over the state of the best, with mutated
    /// parameters. It needs an objective and storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pbt: Option<PbtSpec>,
    /// Population based bandits: as pbt, but a model of the whole population's progress chooses a clone's parameters.
    /// It needs an objective and storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pb2: Option<Rounds>,
    /// Asynchronous successive halving: at each rung only the best share of the trials goes on. It needs an objective.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asha: Option<AshaSpec>,
    /// Stops a trial whose best score is worse than the median of the others' mean scores. It needs an objective.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub median: Option<MedianSpec>,
    /// Trains one trial from the start on the parameter schedule that an earlier pbt or pb2 run found. It needs
    /// storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplaySpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rounds {
    /// From one round to the next: a number of iterations, or a duration of training such as 10m.
    pub interval: TrainingSpan,
    /// No round comes before this many iterations, or this duration of training.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burn_in: Option<TrainingSpan>,
    /// True makes trials wait for each other, so that they are compared after the same amount of training. False
    /// compares each with the others' last scores.
    pub synchronous: bool,
    /// The share of the population that is replaced in a round, and the share that donates: above 0, up to 0.5.
    #[schemars(range(min = 0, max = 0.5), extend("exclusiveMinimum" = true))]
    pub quantile: f64,
}

impl Default for Rounds {
    fn default() -> Self {
        Self { interval: TrainingSpan::Iterations(1), burn_in: None, synchronous: true, quantile: 0.25 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PbtSpec {
    #[serde(flatten)]
    pub rounds: Rounds,
    /// The chance, for each parameter, that a clone draws it afresh instead of moving the donor's value.
    #[schemars(range(min = 0, max = 1))]
    pub resample_probability: f64,
    /// A number moves by one of these factors, and stays within its range and on its steps.
    #[schemars(length(min = 1, max = 16))]
    pub factors: Vec<f64>,
}

impl Default for PbtSpec {
    fn default() -> Self {
        Self { rounds: Rounds::default(), resample_probability: 0.25, factors: vec![1.2, 0.8] }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AshaSpec {
    /// The iteration of the lowest rung.
    #[schemars(range(min = 1))]
    pub grace_period: u64,
    /// Each rung's iteration is this many times the one below, and one trial in this many passes it.
    #[schemars(range(min = 2))]
    pub reduction_factor: u32,
    /// Trials are spread over this many brackets, each of which starts one rung higher than the one before.
    #[schemars(range(min = 1, max = 16))]
    pub brackets: u32,
    /// Where trials end if stop.iterations is not set.
    #[schemars(range(min = 1))]
    pub max_iterations: u64,
    /// True makes a trial save and pause at a rung, and go on once it is among the best there. That reaches a good model
    /// in fewer iterations. Without storage or checkpoints, trials are stopped as usual, with a warning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub promote: bool,
}

impl Default for AshaSpec {
    fn default() -> Self {
        Self { grace_period: 1, reduction_factor: 4, brackets: 1, max_iterations: 100, promote: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MedianSpec {
    /// The iteration of the first comparison. Earlier scores play no part.
    #[schemars(range(min = 1))]
    pub grace_period: u64,
    /// Iterations from one comparison to the next.
    #[schemars(range(min = 1))]
    pub interval: u64,
    /// How many other trials must have come as far before one is stopped.
    #[schemars(range(min = 1))]
    pub min_samples: u32,
}

impl Default for MedianSpec {
    fn default() -> Self {
        Self { grace_period: 1, interval: 1, min_samples: 3 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplaySpec {
    /// The folder of a checkpoint of the earlier run, relative to the same claim or bucket, such as its
    /// status.best.checkpoint.
    #[schemars(length(max = 768))]
    pub checkpoint: String,
}

impl ExperimentSpec {
    /// Absent too if the spec names none or several, which [`Self::validate`] reports.
    pub fn scheduler(&self) -> Option<Scheduler> {
        let SchedulerSpec { pbt, pb2, asha, median, replay } = self.scheduler.as_ref()?;
        Some(match (pbt, pb2, asha, median, replay) {
            (Some(pbt), None, None, None, None) => {
                let explore = Pbt { resample_probability: pbt.resample_probability, factors: pbt.factors.clone() };
                pbt.rounds.to_tuning(Explore::Pbt(explore))
            }
            (None, Some(rounds), None, None, None) => rounds.to_tuning(Explore::Pb2),
            (None, None, Some(asha), None, None) => Scheduler::Pruner(Pruner::Asha(Asha {
                grace: asha.grace_period,
                reduction_factor: asha.reduction_factor,
                brackets: asha.brackets,
                max_iterations: self.iteration_limit()?,
            })),
            (None, None, None, Some(median), None) => Scheduler::Pruner(Pruner::Median(Median {
                grace: median.grace_period,
                interval: median.interval,
                min_samples: median.min_samples,
                max_iterations: self.iteration_limit(),
            })),
            (None, None, None, None, Some(replay)) => {
                Scheduler::Replay { checkpoint: normalize_path(&replay.checkpoint) }
            }
            _ => return None,
        })
    }

    /// The scheduler is PBT or PB2.
    pub fn has_population(&self) -> bool {
        self.scheduler.as_ref().is_some_and(|scheduler| scheduler.pbt.is_some() || scheduler.pb2.is_some())
    }

    /// The scheduler is ASHA with `promote`.
    pub fn promotes(&self) -> bool {
        self.scheduler.as_ref().and_then(|scheduler| scheduler.asha.as_ref()).is_some_and(|asha| asha.promote)
    }

    /// The iteration with which a trial succeeds: `stop.iterations`, or else ASHA's `maxIterations`.
    pub fn iteration_limit(&self) -> Option<u64> {
        self.stop.iterations.or_else(|| Some(self.scheduler.as_ref()?.asha.as_ref()?.max_iterations))
    }
}

impl Rounds {
    fn to_tuning(&self, explore: Explore) -> Scheduler {
        Scheduler::Population(Population {
            interval: (&self.interval).into(),
            burn_in: self.burn_in.as_ref().map(Into::into),
            synchronous: self.synchronous,
            quantile: self.quantile,
            explore,
        })
    }
}
