//! The real trainer: on Fashion-MNIST, and on files of the user's.

use std::{env, fs, path::Path};

use cultivar_e2e::{Experiment, Json, Sandbox, merge, repository, run, yaml};
use serde_json::{Value, json};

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

fn run_with_code<'a>(sandbox: &'a Sandbox, manifest: &Value, code: &Path) -> Experiment<'a> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, manifest.to_string()).unwrap();
    let (file, code) = (file.path().to_str().unwrap(), code.to_str().unwrap());
    run("kubectl", &["cultivar", "run", file, "--code", code, "--namespace", &sandbox.namespace]);
    Experiment::new(sandbox, manifest["metadata"]["name"].text())
}

#[test]
fn the_regression_example_gives_a_model_that_predicts_in_python_as_it_was_scored() {
    let (sandbox, folder) = (Sandbox::new("regression"), repository().join("examples/regression"));
    let mut manifest = sandbox.example("regression/search");
    merge(&mut manifest["spec"], yaml("search: {samples: 2}"));
    let best = run_with_code(&sandbox, &manifest, &folder).succeeds()["best"].take();
    let metrics = sandbox.store.json(&format!("{}/manifest.json", best["checkpoint"].text()))["metrics"].take();

    let model = tempfile::tempdir().unwrap();
    let model = model.path().to_str().unwrap();
    run("kubectl", &["cultivar", "best", "throws", "--download", model, "--namespace", &sandbox.namespace]);
    let [script, table] = ["predict.py", "throws.csv"].map(|name| folder.join(name).to_str().unwrap().to_owned());
    let predicted = run(&env::var("CULTIVAR_PYTHON").unwrap(), &[&script, model, &table]);
    let table = fs::read_to_string(table).unwrap();
    let last = |line: &str| line.rsplit(',').next().unwrap().parse::<f64>().unwrap();
    let errors =
        table.lines().skip(1).zip(predicted.lines()).map(|(row, predicted)| (last(row) - last(predicted)).abs());
    let scored =
        960.0 * metrics["train_mae"].number() + 120.0 * (best["value"].number() + metrics["test_mae"].number());
    assert!((errors.sum::<f64>() / scored - 1.0).abs() < 1e-4, "{metrics}");
    // The distances are 35 m from their mean, on average.
    assert!(best["value"].number() < 5.0, "{best}");
}

const WRITE_FILES: &str = "
import os, sys
sys.path.append(os.path.join(sys.prefix, '../frameworks'))
import numpy as np, pandas, safetensors.numpy, torch
from torch import nn
os.chdir(sys.argv[1])
y = np.arange(300) % 3
x = np.random.default_rng(1).normal(y[:, None, None], 1, (300, 8, 8))
np.savez('images.npz', x=x, y=y)
safetensors.numpy.save_file({'x': x, 'y': y}, 'images.safetensors')
pandas.DataFrame(x.reshape(300, -1)).add_prefix('pixel').assign(target=y).to_parquet('pixels.parquet')
np.savez_compressed('large.npz', x=np.zeros((300, 1 << 21), 'u1'), y=y)
open('gap.csv', 'w').write('age,target\\n31,0\\n,1\\n')
torch.manual_seed(1)
layers = nn.Flatten(), nn.Linear(64, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 3)
torch.jit.script(nn.Sequential(*layers)).save('own.pt')
";

#[test]
fn own_files_and_models_train_under_pbt_and_each_that_cannot_shows_its_cause() {
    let (sandbox, code) = (Sandbox::new("own-files"), tempfile::tempdir().unwrap());
    run(&env::var("CULTIVAR_PYTHON").unwrap(), &["-c", WRITE_FILES, code.path().to_str().unwrap()]);
    let start = |name: &str, spec: &str, container: &str| {
        let mut manifest = sandbox.example("regression/search");
        merge(
            &mut manifest,
            json!({"metadata": {"name": name}, "spec": {"objective": {"metric": "loss"}, "stop": null}}),
        );
        merge(&mut manifest["spec"], yaml(spec));
        let pod = &mut manifest["spec"]["workers"]["template"]["spec"];
        pod["volumes"] = yaml("[{name: devices, emptyDir: {}}]");
        merge(&mut pod["containers"][0], yaml(container));
        run_with_code(&sandbox, &manifest, code.path())
    };
    let population = "
        parameters:
        - {name: decay_every, value: 2}
        - {name: beta1, float: {min: 0.8, max: 0.9}}
        - {name: beta2, value: 0.99}
        - {name: warmup_steps, value: 3}
        - {name: gradient_clip, float: {min: 0.5, max: 2}}
        - {name: label_smoothing, float: {min: 0.01, max: 0.1}}
        - {name: lr, value: 0.02}
        - {name: batch_size, value: 16}
        - {name: accumulation_steps, value: 2}
        - {name: steps_per_iteration, value: 12}
        search: {samples: 2, algorithm: Random}
        scheduler: {pbt: {interval: 1}}
        stop: {iterations: 3}
        workers: {processesPerPod: 2, trialsPerGroup: 2}
    ";
    for (name, fixed) in [
        ("resnet", "{data: images.npz, model: resnet}"),
        ("script", "{data: images.safetensors, model: own.pt}"),
        ("table", "{data: pixels.parquet, hidden: [32, 16], dropout: [0.2, 0.1], activation: leaky_relu}"),
    ] {
        let (mut spec, fixed) = (yaml(population), yaml(fixed));
        let fixed = fixed.as_object().unwrap().iter().map(|(name, value)| json!({"name": name, "value": value}));
        spec["parameters"].as_array_mut().unwrap().extend(fixed);
        let experiment = start(name, &spec.to_string(), "{}");
        let status = experiment.succeeds();
        assert!(status["best"]["value"].number() < 0.5 && status["warnings"].is_null(), "{status}");
        assert_eq!(experiment.trials().iter().map(|trial| trial["status"]["clones"].count()).sum::<u64>(), 2);
        assert_eq!([0, 1].map(|index| experiment.column(index, "training_iteration")), [[1, 2, 3]; 2]);
    }

    for (name, file, container, cause) in [
        ("gap", "gap.csv", "{}", "gap.csv: row 3 (the header is row 1), column \"age\": the value is missing"),
        (
            "large",
            "large.npz",
            "resources: {limits: {memory: 500Mi}}",
            "large.npz: array x: it is too large for memory",
        ),
        (
            "idle",
            "images.npz",
            "volumeMounts: [{name: devices, mountPath: /dev/nvidiactl}]",
            "there is a GPU here, but",
        ),
    ] {
        let spec = format!(
            "{{parameters: [{{name: data, value: {file}}}], search: {{samples: 1}}, failures: {{retries: 0}}}}"
        );
        let status = start(name, &spec, container).ends();
        assert!(status["phase"] == "Failed" && status["message"].text().contains(cause), "{status}");
    }
}

#[test]
fn a_file_on_a_volume_that_changes_between_trials_draws_a_warning() {
    let sandbox = Sandbox::new("changed-file");
    let write = |rows: usize| {
        let table = ["x,target\n", &"1,0\n2,1\n".repeat(rows)].concat();
        fs::write(sandbox.gates.folder().join("data.csv"), table).unwrap();
    };
    let spec = "
        objective: {metric: loss, mode: Minimize}
        parameters: [{name: data, value: /gates/data.csv}, {name: batch_size, value: 4}]
        search: {samples: 1}
        stop: {iterations: 1}
    ";
    let mut manifest = sandbox.manifest("tour", spec, "");
    let trainer = json!({"image": "localhost/cultivar-trainer:dev", "command": ["cultivar-trainer"], "args": null});
    merge(&mut manifest["spec"]["workers"]["template"]["spec"]["containers"][0], trainer);
    write(10);
    let experiment = sandbox.submit(&manifest);
    assert_eq!(experiment.succeeds()["warnings"], Value::Null);

    write(11);
    experiment.patch("search: {samples: 2}");
    let told = experiment.wait_for_event("InputChanged");
    assert!(told[0].starts_with("tour-0 and tour-1 have read different versions of /gates/data.csv"), "{told:?}");
}
