use std::{fs, path::Path};

use cultivar_trainer::{Evaluation, Group, Learner, Result, Task};
use serde_json::{Value, json};
use tch::Tensor;
use tempfile::TempDir;

use crate::harness::{Bench, Script, assert_identical, distance, settings, stderr, weights};

const GRADIENT: f64 = 2.0;

/// One weight that starts at 1, with a constant gradient. An epoch is one step.
struct Slope(Tensor);

impl Task for Slope {
    fn examples(&self) -> usize {
        1
    }

    fn loss(&self, _: &Tensor) -> Tensor {
        self.0.sum(None) * GRADIENT
    }

    fn evaluate(&self, _: &mut Evaluation) -> Result<()> {
        Ok(())
    }
}

fn one_step(params: &Value, from: Option<&Path>) -> TempDir {
    let group = Group::alone();
    let mut learner = Learner::new(&group, settings(params), 1, |path| Slope(path.ones("w", &[1]))).unwrap();
    if let Some(dir) = from {
        learner.restore(dir).unwrap();
    }
    learner.train_epoch(|| false).unwrap();
    let checkpoint = TempDir::new().unwrap();
    learner.save(checkpoint.path()).unwrap();
    checkpoint
}

#[track_caller]
fn assert_weight(checkpoint: &TempDir, expected: f64) {
    let weight = weights(checkpoint.path())["w"].double_value(&[0]);
    assert!((weight - expected).abs() < 1e-6, "{weight} instead of {expected}");
}

fn sgd(lr: f64, momentum: f64, weight_decay: f64) -> Value {
    json!({"optimizer": "sgd", "lr": lr, "momentum": momentum, "weight_decay": weight_decay})
}

#[test]
fn an_sgd_clone_steps_with_its_own_rates() {
    let step = |donor: Value, clone: Value| one_step(&clone, Some(one_step(&donor, None).path()));
    assert_weight(&step(sgd(0.1, 0.0, 0.0), sgd(0.12, 0.0, 0.0)), 0.8 - 0.12 * GRADIENT);
    assert_weight(&step(sgd(0.1, 0.9, 0.0), sgd(0.1, 0.5, 0.0)), 0.8 - 0.1 * (0.5 * GRADIENT + GRADIENT));
    assert_weight(&step(sgd(0.1, 0.0, 0.5), sgd(0.1, 0.0, 0.25)), 0.75 - 0.1 * (GRADIENT + 0.25 * 0.75));
}

#[test]
fn an_adamw_clone_steps_with_its_own_rates() {
    // Under a constant gradient, Adam moves by exactly its learning rate.
    let donor = one_step(&json!({"lr": 0.1, "weight_decay": 0.5}), None);
    assert_weight(&donor, 0.85);
    let clone = one_step(&json!({"lr": 0.12, "weight_decay": 0.25}), Some(donor.path()));
    assert_weight(&clone, 0.85 * (1.0 - 0.12 * 0.25) - 0.12);
}

#[test]
fn a_clone_with_the_other_optimizer_keeps_the_weights_and_starts_its_own_state() {
    let donor = one_step(&json!({"optimizer": "adamw", "lr": 0.1}), None);
    assert_weight(&one_step(&sgd(0.1, 0.9, 0.0), Some(donor.path())), 0.9 - 0.1 * GRADIENT);
}

#[test]
fn the_cosine_schedule_goes_on_from_the_donors_epoch() {
    let donor = one_step(&sgd(0.1, 0.0, 0.0), None);
    let halfway = json!({"optimizer": "sgd", "lr": 0.2, "momentum": 0, "schedule": "cosine", "epochs": 2});
    assert_weight(&one_step(&halfway, Some(donor.path())), 0.8 - 0.1 * GRADIENT);
}

#[test]
fn a_clone_without_mutation_equals_its_donor_going_on() {
    let bench = Bench::new();
    // Ten steps an epoch.
    let script = Script::new(1, json!({"hidden": 16, "dropout": 0.3, "batch_size": 22, "epochs": 2}));
    let straight = bench.train(&script);
    let clone = Script { seed: 99, ..script }.restoring(&straight.checkpoints[0], 1);
    assert_identical(bench.train(&clone).last_checkpoint(), straight.last_checkpoint());

    let frozen = bench.train(&clone.with("lr", 0));
    assert!(distance(&straight.checkpoints[0], straight.last_checkpoint()) > 0.0);
    assert!(distance(&straight.checkpoints[0], frozen.last_checkpoint()) <= 0.0);
}

#[test]
fn a_checkpoint_of_another_shape_names_the_tensor_and_the_remedy() {
    let bench = Bench::new();
    let script = Script::new(1, json!({"hidden": 1, "epochs": 1}));
    let donor = bench.train(&script);
    let clone = script.with("epochs", 2).restoring(donor.last_checkpoint(), 1);
    for (name, size, expected) in
        [("hidden", 8, "\"hidden.0.bias\" is [1]"), ("layers", 2, "\"hidden.1.bias\" is absent")]
    {
        let rank = bench.run(&clone.clone().with(name, size)).remove(0);
        let message = stderr(&rank.output);
        assert_eq!(rank.output.status.code(), Some(1));
        assert!(message.contains(expected) && message.contains("`mutable: false`"), "{message}");
        assert_eq!(rank.requests, []);
    }
}

#[test]
fn a_warm_start_takes_the_weights_and_counts_its_own_epochs() {
    let bench = Bench::new();
    let script = Script::new(1, json!({"hidden": 8, "epochs": 3}));
    let source = bench.train(&script);
    let weights_only = bench.new_folder();
    fs::copy(source.last_checkpoint().join("model.safetensors"), weights_only.join("model.safetensors")).unwrap();

    for start in [source.last_checkpoint(), &weights_only] {
        let warm = bench.train(&Script { seed: 2, ..script.clone() }.with("lr", 0).restoring(start, 0));
        assert_eq!(warm.reports().len(), 3);
        assert!(distance(start, warm.last_checkpoint()) <= 0.0);
    }
}
