//! A world without faults that is steered by hand, for Experiments that are too large to play under many seeds.

use cultivar_api::{ExperimentPhase, ExperimentStatus};
use serde_json::{Value, json};

use crate::{
    Case,
    world::{Millis, World},
};

const PATIENCE: Millis = 36_000_000;

/// `scenario` needs no more than a part of a spec.
pub fn start(mut scenario: Value) -> World {
    let spec = &mut scenario["spec"];
    spec["objective"] = json!({"metric": "score", "mode": "Maximize"});
    spec["storage"] = json!({"pvc": {"claimName": "checkpoints"}});
    spec["workers"]["template"] = json!({"spec": {"containers": [{"name": "t", "image": "toy", "command": ["t"]}]}});
    scenario["expect"]["trials"] = spec["search"]["samples"].clone();
    (scenario["name"], scenario["instant"]) = (json!("scale"), json!(true));
    let scenario = Box::leak(serde_json::from_value(scenario).unwrap());
    let mut world = World::new(&Case::new(scenario, Vec::new()), false);
    world.start_operator();
    world.apply_experiment();
    world
}

pub fn spec(samples: u64, parameters: usize, iterations: u64) -> Value {
    let parameter = |index| json!({"name": format!("x{index}"), "float": {"min": 0, "max": 1}});
    let parameters: Value = (0..parameters).map(parameter).collect();
    json!({"parameters": parameters, "search": {"samples": samples, "seed": 1}, "stop": {"iterations": iterations}})
}

impl World {
    pub fn status(&self) -> &ExperimentStatus {
        static NONE: std::sync::LazyLock<ExperimentStatus> = std::sync::LazyLock::new(ExperimentStatus::default);
        self.api.experiment().and_then(|experiment| experiment.status.as_ref()).unwrap_or(&NONE)
    }

    pub fn succeeded(&self) -> u64 {
        self.status().trials.map_or(0, |counts| counts.succeeded)
    }

    #[track_caller]
    pub fn reach(&mut self, state: impl Fn(&Self) -> bool) {
        assert!(self.run_until(PATIENCE, state), "{:?}, {}", self.broken, self.status().message);
    }

    #[track_caller]
    pub fn pass_time(&mut self, time: Millis) {
        self.run_until(time, |_| false);
        assert_eq!(self.broken, None);
    }

    #[track_caller]
    pub fn succeed(&mut self) {
        self.pass_time(1000);
        self.reach(|world| world.status().phase == Some(ExperimentPhase::Succeeded) && world.has_no_pods());
    }
}
