use std::{collections::BTreeMap, fs, path::Path};

use cultivar_trainer::{Evaluation, Group, Learner, Result, Task};
use serde_json::{Value, json};
use tch::{Device, Tensor};
use tempfile::TempDir;

use crate::harness::{Bench, Script, assert_identical, distance, settings, stderr, weights};

const GRADIENT: f64 = 2.0;

/// Weights that start at 1, with a constant gradient. An epoch is one step.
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
    one_step_of("w", 1, params, from).unwrap()
}

fn one_step_of(name: &str, size: i64, params: &Value, from: Option<&Path>) -> Result<TempDir> {
    let group = Group::alone(Device::Cpu);
    let mut learner = Learner::new(&group, settings(params), 1, |path| Slope(path.ones(name, &[size])))?;
    if let Some(dir) = from {
        learner.restore(dir)?;
    }
    learner.train_epoch(|| false)?;
    let checkpoint = TempDir::new().unwrap();
    learner.save(checkpoint.path())?;
    Ok(checkpoint)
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

/// The first `rows` and `columns` of a matrix.
fn corner(matrix: &Tensor, rows: i64, columns: i64) -> Tensor {
    matrix.narrow(0, 0, rows).narrow(1, 0, columns)
}

#[test]
fn a_clone_of_another_width_keeps_the_overlapping_weights_and_says_so() {
    let bench = Bench::new();
    for (ranks, from, to) in [(1, 1, 8), (1, 8, 3), (2, 4, 6)] {
        let script = Script::new(ranks, json!({"hidden": from, "epochs": 1}));
        let donor = bench.train(&script);
        let frozen = script.with("hidden", to).with("lr", 0);
        let fresh = bench.train(&frozen);
        let clone = bench.train(&frozen.with("epochs", 2).restoring(donor.last_checkpoint(), 1));
        let [before, after, fresh] = [&donor, &clone, &fresh].map(|rank| weights(rank.last_checkpoint()));

        let shared = i64::min(from, to);
        for (name, rows, columns) in [("hidden.0.weight", shared, 784), ("output.weight", 10, shared)] {
            assert!(corner(&after[name], rows, columns).equal(&corner(&before[name], rows, columns)), "{name}");
        }
        assert!(after["output.bias"].equal(&before["output.bias"]));
        let new_units = |weights: &BTreeMap<String, Tensor>| weights["hidden.0.weight"].narrow(0, shared, to - shared);
        assert!(new_units(&after).equal(&new_units(&fresh)));
        let message = stderr(&clone.output);
        assert!(message.contains(&format!("hidden.0.weight was [{from}, 784] and is [{to}, 784]")), "{message}");
    }
}

#[test]
fn a_clone_of_another_depth_keeps_the_layers_that_it_shares_and_says_so() {
    let bench = Bench::new();
    for (from, to, expected) in [(1, 2, "hidden.1.weight is new"), (2, 1, "hidden.1.weight is left out")] {
        let script = Script::new(1, json!({"hidden": 4, "layers": from, "epochs": 1}));
        let donor = bench.train(&script);
        let frozen = script.with("layers", to).with("lr", 0).with("epochs", 2);
        let clone = bench.train(&frozen.restoring(donor.last_checkpoint(), 1));
        let [before, after] = [&donor, &clone].map(|rank| weights(rank.last_checkpoint()));
        assert!(["hidden.0.weight", "output.weight"].iter().all(|name| after[*name].equal(&before[*name])));
        assert!(stderr(&clone.output).contains(expected), "{}", stderr(&clone.output));
    }
}

#[test]
fn a_grown_parameter_keeps_its_momentum_where_it_overlaps() {
    let params = sgd(0.1, 0.5, 0.0);
    let grown = one_step_of("w", 2, &params, Some(one_step(&params, None).path())).unwrap();
    assert_weight(&grown, 0.8 - 0.1 * (0.5 * GRADIENT + GRADIENT));
    assert!((weights(grown.path())["w"].double_value(&[1]) - (1.0 - 0.1 * GRADIENT)).abs() < 1e-6);
}

#[test]
fn the_new_part_of_a_grown_parameter_moves_no_faster_than_adams_learning_rate() {
    let (group, params) = (Group::alone(Device::Cpu), json!({"lr": 0.001}));
    let mut donor = Learner::new(&group, settings(&params), 1, |path| Slope(path.ones("w", &[1]))).unwrap();
    for _ in 0..500 {
        donor.train_epoch(|| false).unwrap();
    }
    let saved = TempDir::new().unwrap();
    donor.save(saved.path()).unwrap();
    let grown = weights(one_step_of("w", 2, &params, Some(saved.path())).unwrap().path());
    let kept_step = weights(saved.path())["w"].double_value(&[0]) - grown["w"].double_value(&[0]);
    let new_step = 1.0 - grown["w"].double_value(&[1]);
    assert!((kept_step - 0.001).abs() < 1e-6, "{kept_step}");
    assert!(new_step > 0.0 && new_step <= 0.001, "{new_step}");
}

#[test]
fn a_checkpoint_with_no_tensor_in_common_is_refused() {
    let donor = one_step(&json!({}), None);
    let message = one_step_of("v", 1, &json!({}), Some(donor.path())).unwrap_err().to_string();
    assert!(
        message.ends_with(r#"is of another model: it has tensors such as "w", and this one such as "v""#),
        "{message}"
    );
}

#[test]
fn a_warm_start_takes_the_weights_and_counts_its_own_epochs() {
    let bench = Bench::new();
    let script = Script::new(1, json!({"hidden": 8, "epochs": 3}));
    let source = bench.train(&script);

    for more in [&[][..], &["optimizer.safetensors"], &["progress.json"], &["optimizer.safetensors", "progress.json"]] {
        let start = &bench.new_folder();
        for file in ["model.safetensors"].iter().chain(more) {
            fs::copy(source.last_checkpoint().join(file), start.join(file)).unwrap();
        }
        let warm = bench.train(&Script { seed: 2, ..script.clone() }.with("lr", 0).restoring(start, 0));
        assert_eq!(warm.reports().len(), 3);
        assert!(distance(start, warm.last_checkpoint()) <= 0.0);
    }
}

#[test]
fn an_initial_checkpoint_from_within_a_first_epoch_gives_neither_its_position_nor_its_seed() {
    let bench = Bench::new();
    let script = Script::new(1, json!({"hidden": 8, "epochs": 2}));
    let source = bench.train(&Script { interrupt: Some((0, 0)), ..script.clone() });
    assert!(source.reports().is_empty());
    let without_progress = &bench.new_folder();
    for file in ["model.safetensors", "optimizer.safetensors"] {
        fs::copy(source.last_checkpoint().join(file), without_progress.join(file)).unwrap();
    }

    let script = Script { seed: 2, restore_is_initial: true, ..script };
    let [found, expected] =
        [source.last_checkpoint(), without_progress].map(|start| bench.train(&script.clone().restoring(start, 0)));
    assert_eq!(found.reports().len(), 2);
    assert!(distance(found.last_checkpoint(), expected.last_checkpoint()) <= 0.0);
}
