//! `convert`, on files in the manner of Katib's and W&B's own.

use std::process::Command;

use serde_json::{Value, json};

const KATIB: &str = r#"
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: digits, namespace: team, uid: "1"}
spec:
  objective: {type: maximize, goal: 0.99, objectiveMetricName: acc, metricStrategies: [{name: acc, value: latest}]}
  algorithm:
    algorithmName: tpe
    algorithmSettings: [{name: random_state, value: "7"}, {name: gamma, value: "0.3"}]
  earlyStopping: {algorithmName: medianstop, algorithmSettings: [{name: start_step, value: "2"}]}
  maxTrialCount: 12
  maxFailedTrialCount: 3
  parameters:
  - {name: lr, parameterType: double, feasibleSpace: {min: "1e-4", max: "0.1", distribution: logUniform}}
  - {name: depth, parameterType: int, feasibleSpace: {min: "2", max: "8", step: "2"}}
  - {name: kind, parameterType: categorical, feasibleSpace: {list: [sgd, "32", "007"]}}
  trialTemplate:
    primaryContainerName: main
    successCondition: status.done
    trialParameters: [{name: rate, reference: lr}, {name: run, reference: "${trialSpec.Name}"}]
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 1
        template:
          spec:
            restartPolicy: Never
            containers:
            - {name: side, image: proxy}
            - {name: main, image: digits, command: [/train, "--lr=${trialParameters.rate}", "${trialParameters.run}"]}
status: {trials: 3}
"#;

const SWEEP: &str = "
program: train.py
project: digits
method: bayes
run_cap: 20
metric: {name: val_loss}
early_terminate: {type: hyperband, max_iter: 27, s: 2}
parameters:
  y: {min: 0.0, max: 1.0}
  layers: {min: 1, max: 4}
  batch: {distribution: q_log_uniform_values, min: 30, max: 256, q: 8}
  old: {distribution: log_uniform, min: -2, max: 0}
  share: {values: [0.5, 1.0], probabilities: [0.1, 0.9]}
  optimizer: {parameters: {name: {value: adam}}}
";

/// The Experiment, what was said, and the exit code.
fn convert(text: &str) -> (Value, String, Option<i32>) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("My Sweep.yaml");
    std::fs::write(&file, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-cultivar"));
    let output = command.args(["convert", "--image=digits"]).arg(file).output().unwrap();
    (serde_yaml::from_slice(&output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap(), output.status.code())
}

#[test]
fn a_katib_experiment_keeps_its_meaning_and_the_rest_is_named() {
    let (experiment, said, code) = convert(KATIB);
    let trainer =
        json!({"name": "main", "image": "digits", "command": ["/train", "--lr=${params.lr}", "$(CULTIVAR_TRIAL)"]});
    let expected = json!({
        "objective": {"metric": "acc", "mode": "Maximize", "goal": 0.99, "score": "Last"},
        "search": {"algorithm": "TPE", "samples": 12, "seed": 7},
        "scheduler": {"median": {"gracePeriod": 2, "minSamples": 3}},
        "parallelism": 3,
        "failures": {"maxFailedTrials": 2, "retries": 1},
        "metrics": {"stdout": {}},
        "parameters": [
            {"name": "lr", "float": {"min": 1e-4, "max": 0.1, "log": true}},
            {"name": "depth", "int": {"min": 2, "max": 8, "step": 2}},
            {"name": "kind", "choice": ["sgd", 32, "007"]},
        ],
        "workers": {"template": {"spec": {"containers": [trainer, {"name": "side", "image": "proxy"}]}}},
    });
    assert_eq!((&experiment["spec"], code), (&expected, Some(0)), "{said}");
    assert_eq!(experiment["metadata"], json!({"name": "digits", "namespace": "team"}));
    let expected = [
        r#"Warning: spec.algorithm.algorithmSettings: "gamma" = "0.3" has no equivalent, and is left out"#,
        "Warning: add spec.storage to keep logs, results and checkpoints",
        r#"Warning: spec.trialTemplate.successCondition: "status.done" has no equivalent, and is left out"#,
    ];
    assert_eq!(said.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_katib_grid_lists_its_steps() {
    let grid = KATIB
        .replace("tpe", "grid")
        .replace(r#""1e-4", max: "0.1", distribution: logUniform"#, "0.8, max: 1, step: 0.1");
    let (experiment, said, _) = convert(&grid);
    assert_eq!(experiment["spec"]["parameters"][0], json!({"name": "lr", "grid": [0.8, 0.9, 1], "type": "Float"}));
    assert!(said.contains("spec.maxTrialCount: all 36 points of the grid are tried"), "{said}");
}

#[test]
fn a_sweep_keeps_its_meaning_and_the_rest_is_named() {
    let (experiment, said, code) = convert(&format!("\u{feff}{}", SWEEP.replace('\n', "\r\n")));
    let spec = &experiment["spec"];
    let parameters = json!([
        {"name": "batch", "int": {"min": 32, "max": 256, "step": 8, "log": true}},
        {"name": "layers", "int": {"min": 1, "max": 4}},
        {"name": "old", "float": {"min": 0.135_335_283_236_6, "max": 1, "log": true}},
        {"name": "optimizer.name", "value": "adam"},
        {"name": "share", "choice": [0.5, 1.0], "type": "Float"},
        {"name": "y", "float": {"min": 0, "max": 1}},
    ]);
    assert_eq!((&spec["parameters"], code), (&parameters, Some(0)), "{said}");
    assert_eq!(experiment["metadata"]["name"], "my-sweep");
    assert_eq!(spec["objective"], json!({"metric": "val_loss", "mode": "Minimize", "score": "Last"}));
    assert_eq!((&spec["search"]["samples"], &spec["scheduler"]["asha"]["gracePeriod"]), (&json!(20), &json!(3)));
    let command = spec["workers"]["template"]["spec"]["containers"][0]["command"].as_array().unwrap();
    assert_eq!(command[..3], ["python", "train.py", "--batch=${params.batch}"]);
    for named in
        ["parameters.share.probabilities: [0.1,0.9] has no", "project: \"digits\" has no", "must print val_loss=VALUE"]
    {
        assert!(said.contains(named), "{named}: {said}");
    }
}

#[test]
fn what_cannot_be_converted_is_refused_by_name() {
    for (text, cause) in [
        (KATIB.replace("tpe", "darts"), "darts searches architectures"),
        (KATIB.replace("kind: Job", "kind: Workflow"), "a Workflow can't be converted"),
        (
            KATIB.replace(r#"max: "8""#, "max: many"),
            r#"spec.parameters[1].feasibleSpace.max must be a number, not "many""#,
        ),
        (KATIB.replace("tpe", "pbt"), "spec.scheduler.pbt: needs spec.storage"),
        (SWEEP.replace("bayes", "grid"), "parameters.old needs a step to be part of a grid"),
        ("kind: Pod".to_owned(), "has neither a Katib Experiment nor a W&B sweep"),
        ("a: [".to_owned(), "is not YAML"),
    ] {
        let (_, said, code) = convert(&text);
        assert!(code == Some(1) && said.contains(cause), "{cause}: {said}");
    }
}

#[test]
fn an_integer_stays_one_beside_a_fraction_and_is_named_where_it_cannot() {
    let sweep = "{program: train.py, method: grid, metric: {name: loss}, parameters: {
        features: {values: [1, 0.5]}, mixed: {values: [2, 3.0]}, nested: {values: [[1.0, 0.5]]},
        sizes: {values: [[64, 1.0]]}}}";
    let (experiment, said, code) = convert(sweep);
    let types: Vec<_> = experiment["spec"]["parameters"].as_array().unwrap().iter().map(|it| &it["type"]).collect();
    assert_eq!((json!(types), code), (json!([null, "Float", "Float", null]), Some(0)), "{said}");
    assert!(said.contains("parameters.mixed: 2 becomes 2.0") && said.matches(" becomes ").count() == 2, "{said}");
    assert!(said.contains("parameters.sizes: 1.0 becomes 1,"), "{said}");
}

#[test]
fn a_grid_has_each_point_exactly_as_it_crosses_zero() {
    let katib = KATIB.replace("algorithmName: tpe", "algorithmName: grid").replace("maxTrialCount: 12", "");
    for (range, points) in [
        (r#"min: "-0.3", max: "0", step: "0.1""#, json!([-0.3, -0.2, -0.1, 0])),
        (r#"min: "-0.3", max: "0.15", step: "0.1""#, json!([-0.3, -0.2, -0.1, 0, 0.1])),
        (r#"min: "-2.0999", max: "0.1", step: "0.7""#, json!([-2.0999, -1.3999, -0.6999, 0.0001])),
        (r#"min: "0", max: "3e-20", step: "1e-20""#, json!([0, 1e-20, 2e-20, 3e-20])),
    ] {
        let (experiment, said, _) =
            convert(&katib.replace(r#"min: "1e-4", max: "0.1", distribution: logUniform"#, range));
        assert_eq!(experiment["spec"]["parameters"][0]["grid"], points, "{said}");
    }
}
