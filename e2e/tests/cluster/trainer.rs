//! The real trainer on real data: `examples/fashion-pbt.yaml`, scaled down.

use std::{env, fs};

use cultivar_e2e::{Json, Sandbox, merge, run, yaml};
use serde_json::json;

const COUNT_FINITE_WEIGHTS: &str = "
import sys, safetensors.torch
print(sum(int(tensor.isfinite().sum()) for tensor in safetensors.torch.load_file(sys.argv[1]).values()))
";

#[test]
fn two_pod_trials_learn_under_pbt_and_pytorch_reads_the_best_checkpoint() {
    let sandbox = Sandbox::new("fashion");
    let mut manifest = sandbox.example("fashion-pbt");
    let scaled_down = "
        search: {samples: 2, points: null}
        scheduler: {pbt: {interval: 1}}
        parallelism: 2
        stop: {iterations: 3}
        checkpoints: {keepBest: 1, keepLatest: 1}
    ";
    merge(&mut manifest["spec"], yaml(scaled_down));
    let parameters = manifest["spec"]["parameters"].as_array_mut().unwrap();
    parameters.push(json!({"name": "train_examples", "value": 4000}));
    parameters.push(json!({"name": "eval_examples", "value": 1000}));
    let experiment = sandbox.submit(&manifest);

    let best = experiment.succeeds()["best"].take();
    let folder = best["checkpoint"].text();
    let checkpoint = sandbox.store.json(&format!("{folder}/manifest.json"));
    assert_eq!(checkpoint["worldSize"], 2);
    assert_eq!(checkpoint["metrics"]["accuracy"], best["value"]);
    // Guessing scores 0.1.
    assert!(checkpoint["metrics"]["test_accuracy"].number() > 0.7, "{checkpoint}");

    let statuses = [0, 1].map(|index| experiment.trial(index)["status"].take());
    assert_eq!(statuses.iter().map(|status| status["clones"].count()).sum::<u64>(), 2, "one clone a round");
    for (index, status) in statuses.iter().enumerate() {
        assert_eq!((&status["phase"], &status["attempts"]), (&json!("Succeeded"), &json!(1)), "{status}");
        assert!(experiment.results(index).iter().map(|row| row["training_iteration"].count()).eq(1..=3));
        assert!(experiment.checkpoints(index).len() <= 2);
    }

    let model = tempfile::NamedTempFile::new().unwrap();
    fs::write(&model, sandbox.store.try_read(&format!("{folder}/rank_0/model.safetensors")).unwrap()).unwrap();
    let python = env::var("CULTIVAR_PYTHON").unwrap();
    let weights = run(&python, &["-c", COUNT_FINITE_WEIGHTS, model.path().to_str().unwrap()]);
    assert!(weights.trim().parse::<u64>().unwrap() > 28 * 28 * 10, "{weights}");
}

#[test]
fn trials_packed_into_one_pod_in_reused_processes_end_as_those_in_fresh_ones() {
    let sandbox = Sandbox::new("packed");
    let spec = "
        scheduler: {pbt: {interval: 1}}
        search: {samples: 2, seed: 5}
        parallelism: 2
        stop: {iterations: 3}
        checkpoints: {every: 1}
        parameters:
        - {name: lr, float: {min: 0.0001, max: 0.01, log: true}}
        - {name: dropout, value: 0.1}
        - {name: train_examples, value: 1024}
        - {name: eval_examples, value: 500}
        workers: {replicas: 1, processesPerPod: 2, trialsPerGroup: 2}
    ";
    let experiments = [("reused", "Process"), ("fresh", "Pod")].map(|(name, reuse)| {
        let mut manifest = sandbox.example("fashion-pbt");
        merge(&mut manifest["spec"], yaml(spec));
        merge(&mut manifest, json!({"metadata": {"name": name}, "spec": {"workers": {"reuse": reuse}}}));
        // The loader then leaves a file among the artifacts for each process that starts.
        manifest["spec"]["workers"]["template"]["spec"]["containers"][0]["env"] =
            yaml("[{name: LD_DEBUG, value: statistics}, {name: LD_DEBUG_OUTPUT, value: started}]");
        sandbox.submit(&manifest)
    });

    let [(reused, reused_starts), (fresh, fresh_starts)] = experiments.map(|experiment| {
        experiment.succeeds();
        assert_eq!(experiment.trials().iter().map(|trial| trial["status"]["clones"].count()).sum::<u64>(), 2);
        let files = [0, 1].map(|index| sandbox.store.list(&experiment.folder(index))).concat();
        let losses = |index| experiment.results(index).iter().map(|row| row["loss"].number()).collect::<Vec<_>>();
        ([0, 1].map(losses), files.iter().filter(|file| file.contains("/started.")).count())
    });
    assert_eq!(reused, fresh);
    assert!(reused.iter().all(|losses| losses.len() == 3), "{reused:?}");
    // Two trials and two clones, of two ranks each.
    assert_eq!((reused_starts, fresh_starts), (4, 8));
}
