//! The Experiments that are played, from `scenarios.yaml`.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use cultivar_api::{ExperimentSpec, Reclaim};
use serde::Deserialize;

use crate::{Case, Failure, Outcome, cluster::api::EXPERIMENT, worker::weights::Weights, world::Millis};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub spec: ExperimentSpec,
    /// How many worker pods the cluster can hold, if not any number.
    pub(crate) room: Option<usize>,
    /// How many pods the API server admits, if not any number.
    pub(crate) quota: Option<usize>,
    /// The Experiment is suspended once its trials have done this many iterations, and resumed when its pods are gone.
    pub(crate) suspend_after: Option<u64>,
    /// The last of `samples` is added once the trials have done this many iterations.
    pub(crate) add_trial_after: Option<u64>,
    /// Iterations and the store take no time.
    #[serde(default)]
    instant: bool,
    #[serde(default)]
    pub(crate) program: Program,
    pub(crate) expect: Expectation,
    #[serde(skip)]
    undisturbed: OnceLock<Result<Outcome, Failure>>,
}

/// How the training program behaves. Trials are given by their index.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Program {
    /// It looks for an interrupt within an iteration, and saves there.
    pub leaves_mid_iteration: bool,
    /// It ends by itself with this iteration.
    pub ends_after: Option<u64>,
    /// How many more metrics it reports, each as large as is allowed.
    pub notes: u64,
    crash: Option<Crash>,
    misnames_objective_in: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Crash {
    trial: u64,
    iteration: u64,
    /// Every time, if absent.
    times: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Expectation {
    pub trials: usize,
    /// An undisturbed run makes a clone.
    #[serde(default)]
    pub clones: bool,
    /// An undisturbed run stops a trial early.
    #[serde(default)]
    pub stops: bool,
    /// The most worker pods that an undisturbed run may take.
    pub pods: Option<u64>,
    /// The most bytes that an object may have, if not the usual.
    pub object_bytes: Option<usize>,
    /// The trials that fail, each with a part of its message.
    #[serde(default)]
    pub failed: BTreeMap<u64, String>,
    /// The iterations at which a trial may wait for the operator.
    #[serde(default)]
    pub decisions_at: Vec<u64>,
    /// How many failures may be added to the program's own without changing the result.
    #[serde(default)]
    pub spare_retries: usize,
    /// The result depends on which trial reports first.
    #[serde(default)]
    pub races: bool,
    /// The greatest cost that the objective's constraints allow.
    pub most_cost: Option<f64>,
    /// The number of pods depends on the order of events.
    #[serde(default)]
    pub pods_vary: bool,
}

pub fn trial_name(index: u64) -> String {
    format!("{EXPERIMENT}-{index}")
}

impl Program {
    pub fn crashes_at(&self, trial: &str, iteration: u64, crashes_so_far: u32) -> bool {
        self.crash.as_ref().is_some_and(|crash| {
            crash.iteration == iteration
                && trial_name(crash.trial) == trial
                && crash.times.is_none_or(|times| crashes_so_far < times)
        })
    }

    pub fn misnames_objective(&self, trial: &str) -> bool {
        self.misnames_objective_in.is_some_and(|index| trial_name(index) == trial)
    }
}

impl Scenario {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Scenario>> = LazyLock::new(|| {
            let parse = || {
                let mut document: serde_yaml::Value = serde_yaml::from_str(include_str!("../scenarios.yaml"))?;
                document.apply_merge()?;
                serde_yaml::from_value(document["scenarios"].clone())
            };
            parse().expect("scenarios.yaml is valid")
        });
        &ALL
    }

    pub fn of_seed(seed: u64) -> &'static Self {
        let all = Self::all();
        &all[usize::try_from(seed % all.len() as u64).expect("it is below a length")]
    }

    pub fn named(name: &str) -> &'static Self {
        Self::all()
            .iter()
            .find(|scenario| scenario.name == name)
            .unwrap_or_else(|| panic!("no scenario is named {name}"))
    }

    pub(crate) fn usually(&self, time: Range<Millis>) -> Range<Millis> {
        if self.instant { 0..1 } else { time }
    }

    pub(crate) fn is_feasible(&self, state: Weights) -> bool {
        self.expect.most_cost.is_none_or(|most| state.cost() <= most)
    }

    pub(crate) fn reclaims(&self) -> bool {
        self.spec.storage.as_ref().is_some_and(|storage| storage.reclaim == Reclaim::Delete)
    }

    /// What comes of it with no fault.
    pub fn undisturbed(&'static self) -> Result<&'static Outcome, Failure> {
        self.undisturbed.get_or_init(|| Case::new(self, Vec::new()).play_against(None)).as_ref().map_err(Failure::clone)
    }
}
