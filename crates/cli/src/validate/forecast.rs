//! What a valid Experiment would make.

use cultivar_api::{ExperimentSpec, Parameter, Reuse};
use cultivar_tuning::{Params, scheduler::Scheduler};
use serde::Serialize;

/// For the samples of an Experiment that leaves its seed to the operator.
const STAND_IN_SEED: u64 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub trials: u64,
    pub trials_at_once: u64,
    pub ranks_per_trial: u64,
    /// At once.
    pub groups: u64,
    /// At once.
    pub pods: u64,
    /// From start to end, if no pod is lost, no trial pauses and all trials can run on the same pods.
    pub pods_in_all: u64,
    /// The parameters' names, as they were declared.
    pub parameters: Vec<String>,
    /// The first trials' parameters.
    pub samples: Vec<Params>,
    /// The real trials will have these very values.
    pub samples_are_exact: bool,
}

impl Forecast {
    pub fn new(spec: &ExperimentSpec, samples: u64) -> Option<Self> {
        let search = spec.search().ok()?;
        let (trials, replicas) = (search.total(), u64::from(spec.workers.replicas));
        let groups = spec.groups(trials);
        // A replay takes its values from the store.
        let has_values = !spec.parameters.is_empty() && !matches!(spec.scheduler(), Some(Scheduler::Replay { .. }));
        let draw = |seed| -> Vec<_> {
            (0..trials.min(samples)).filter(|_| has_values).map(|index| search.suggest(seed, index)).collect()
        };
        let is_drawn = spec.parameters.iter().any(Parameter::is_drawn);
        Some(Self {
            trials,
            trials_at_once: trials.min(spec.parallelism.into()),
            ranks_per_trial: replicas * u64::from(spec.workers.processes_per_pod),
            groups,
            pods: groups * replicas,
            pods_in_all: replicas * if spec.workers.reuse == Reuse::Never { trials } else { groups },
            parameters: spec.parameters.iter().map(|parameter| parameter.name.clone()).collect(),
            samples: draw(spec.search.seed.unwrap_or(STAND_IN_SEED)),
            samples_are_exact: !search.is_adaptive() && (spec.search.seed.is_some() || !is_drawn),
        })
    }
}
