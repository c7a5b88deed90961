//! The frameworks' examples, scaled down. Importing one takes seconds, so processes are few.

use cultivar_e2e::{Experiment, Json, Sandbox, merge, yaml};
use serde_json::Value;

use super::{index, notes, run_on_python};

/// Runs the example's own command and arguments, with the words of `script` in place of its script.
fn start<'a>(sandbox: &'a Sandbox, example: &str, changes: &str, script: &[&str]) -> Experiment<'a> {
    let mut manifest = sandbox.example(example);
    merge(&mut manifest["spec"], yaml("failures: {retries: 0}"));
    merge(&mut manifest["spec"], yaml(changes));
    let container = manifest["spec"]["workers"]["template"]["spec"]["containers"][0].clone();
    let mut command: Vec<&str> = Vec::new();
    for word in ["command", "args"].into_iter().filter_map(|key| container[key].as_array()).flatten() {
        match word.text() {
            "/app/train.py" => command.extend_from_slice(script),
            other => command.push(other),
        }
    }
    run_on_python(sandbox, &mut manifest, &command);
    sandbox.submit(&manifest)
}

fn steps(sandbox: &Sandbox, trial: usize, rank: usize) -> Vec<Value> {
    notes(sandbox, "steps").into_iter().filter(|step| index(step) == trial && step["rank"] == rank).collect()
}

/// The best checkpoint has the file, and the first trial's artifacts have none like it.
#[track_caller]
fn assert_stored_once(sandbox: &Sandbox, experiment: &Experiment, best: &Value, file: &str) {
    assert!(sandbox.store.try_read(&format!("{}/rank_0/{file}", best["checkpoint"].text())).is_some(), "{best}");
    let artifacts = sandbox.store.list(&format!("{}/worker_0", experiment.folder(0)));
    let extension = file.rsplit('.').next().unwrap();
    assert!(!artifacts.iter().any(|name| name.ends_with(extension)), "{artifacts:?}");
}

#[test]
fn a_lightning_clone_trains_the_donors_weights_at_its_own_rate_on_both_ranks() {
    const STEPS_PER_EPOCH: usize = 8;
    const DECAY: f64 = 0.9;
    let sandbox = Sandbox::new("lightning");
    let changes = "
        parameters:
        - {name: lr, float: {min: 1e-6, max: 0.5, log: true}}
        - {name: epochs, value: 2}
        search: {samples: 2, points: [{lr: 0.2}, {lr: 0.000001}]}
        scheduler: {pbt: {interval: 1, resampleProbability: 0}}
        parallelism: 2
        stop: {iterations: 2}
    ";
    let experiment = start(&sandbox, "lightning/pbt", changes, &["/tests/rates.py", "/examples/lightning/train.py"]);
    let best = experiment.succeeds()["best"].take();
    assert_stored_once(&sandbox, &experiment, &best, "checkpoint.ckpt");

    let new_lr = experiment.trial(1)["spec"]["parameters"]["lr"].number();
    assert!([0.16, 0.24].iter().any(|perturbed| (new_lr - perturbed).abs() < 1e-9), "{new_lr}");
    for rank in 0..2 {
        let [donor, clone] = [0, 1].map(|trial| steps(&sandbox, trial, rank));
        assert_eq!([donor.len(), clone.len()], [2 * STEPS_PER_EPOCH; 2], "rank {rank}");
        assert_eq!(clone[STEPS_PER_EPOCH]["weights"], donor[STEPS_PER_EPOCH]["weights"], "rank {rank}");
        for step in &clone[STEPS_PER_EPOCH..] {
            assert!((step["lr"].number() - new_lr * DECAY).abs() < 1e-9, "rank {rank}: {step}");
        }
    }
    assert_eq!([0, 1].map(|trial| experiment.column(trial, "training_iteration")), [[1, 2], [1, 2]]);
}

#[test]
fn asha_stops_a_lora_fine_tune_that_does_not_learn() {
    let sandbox = Sandbox::new("transformers");
    let changes = "
        parameters:
        - {name: lr, float: {min: 1e-9, max: 0.1, log: true}}
        - {name: model, value: /tmp/model}
        - {name: steps, value: 30}
        - {name: eval_steps, value: 10}
        search: {samples: 2, points: [{lr: 0.02}, {lr: 0.00000001}]}
        parallelism: 1
        stop: {iterations: 3}
    ";
    let script = ["/tests/rates.py", "/examples/transformers/train.py", "--tiny-model"];
    let experiment = start(&sandbox, "transformers/asha", changes, &script);
    let best = experiment.succeeds()["best"].take();
    assert_stored_once(&sandbox, &experiment, &best, "adapter_model.safetensors");
    assert_eq!(experiment.trial(1)["status"]["phase"], "Stopped");
    assert_eq!([0, 1].map(|trial| steps(&sandbox, trial, 0).len()), [30, 10]);
}

#[test]
fn asha_stops_a_booster_that_learns_slowly() {
    let sandbox = Sandbox::new("xgboost");
    let changes = "
        parameters: [{name: booster.eta, grid: [0.3, 0.001]}]
        search: null
        parallelism: 1
        stop: {iterations: 3}
    ";
    let experiment = start(&sandbox, "xgboost/asha", changes, &["/examples/xgboost/train.py"]);
    let best = experiment.succeeds()["best"].take();
    assert_stored_once(&sandbox, &experiment, &best, "model.ubj");
    assert_eq!(experiment.column(0, "rounds"), [10, 20, 30]);
    assert_eq!(experiment.column(1, "rounds"), [10]);
}

#[test]
fn accelerate_launch_joins_two_pods() {
    let sandbox = Sandbox::new("accelerate");
    let changes = "
        parameters: [{name: lr, grid: [0.1]}, {name: epochs, value: 2}]
        search: null
        parallelism: 1
    ";
    let experiment = start(&sandbox, "accelerate/launch", changes, &["/examples/accelerate/train.py"]);
    let best = experiment.succeeds()["best"].take();
    assert_stored_once(&sandbox, &experiment, &best, "model.safetensors");
    assert_eq!(experiment.column(0, "processes"), [2, 2]);
}

#[test]
fn an_unchanged_hydra_script_is_given_overrides_and_has_its_file_kept() {
    let sandbox = Sandbox::new("hydra");
    let changes = "
        parameters: [{name: lr, grid: [0.05]}, {name: width, value: 32}, {name: epochs, value: 2}]
        search: null
        parallelism: 1
    ";
    let experiment = start(&sandbox, "hydra/search", changes, &["/examples/hydra/train.py"]);
    let best = experiment.succeeds()["best"].take();
    assert!(sandbox.store.try_read(&format!("{}/rank_0/last.pt", best["checkpoint"].text())).is_some(), "{best}");
    assert_eq!(experiment.column(0, "epoch"), [1, 2]);
    let config = sandbox.store.read(&format!("{}/worker_0/.hydra/config.yaml", experiment.folder(0)));
    assert!(config.contains("lr: 0.05") && config.contains("width: 32"), "{config}");
}
