//! An Experiment's spec as the operator reads it.

use std::time::Duration;

use cultivar_api::{Experiment, ExperimentSpec};
use serde_json::{Value, json};

/// A spec with these fields, and a template unless they have one.
fn spec(mut fields: Value) -> ExperimentSpec {
    if fields["workers"].is_null() {
        fields["workers"] = workers(json!({"name": "trainer", "command": ["train"]}));
    }
    serde_json::from_value(fields).unwrap()
}

fn workers(trainer: Value) -> Value {
    let containers = Value::from(vec![trainer]);
    json!({"template": {"spec": {"containers": containers, "volumes": [{"name": "scratch", "emptyDir": {}}]}}})
}

fn fault(fields: Value) -> String {
    spec(fields).validate().unwrap_err().to_string()
}

#[test]
fn a_template_alone_is_one_trial_with_the_documented_defaults() {
    let spec = spec(json!({}));
    assert_eq!(spec.validate(), Ok(()));
    assert_eq!((spec.search().unwrap().total(), spec.pbt()), (1, None));
    assert_eq!((spec.parallelism, spec.workers.replicas, spec.failures.retries), (4, 1, 3));
    let checkpoints = &spec.checkpoints;
    assert_eq!((checkpoints.every(), checkpoints.period()), (1, Duration::from_mins(30)));
    assert_eq!((checkpoints.keep_best, checkpoints.keep_latest, checkpoints.max_pending), (1, 1, 2));
    assert_eq!(spec.artifacts.max_bytes(), 1 << 30);
}

#[test]
fn saving_on_improvement_turns_the_default_count_off() {
    assert_eq!(spec(json!({"checkpoints": {"onImprovement": true}})).checkpoints.every(), 0);
    assert_eq!(spec(json!({"checkpoints": {"onImprovement": true, "every": 5}})).checkpoints.every(), 5);
}

#[test]
fn pbt_has_rays_defaults_and_fills_its_population() {
    let parameters = json!([{"name": "width", "choice": [32, null]}]);
    let spec = spec(json!({"parameters": parameters, "search": {"samples": 5}, "scheduler": {"pbt": {}}}));
    let pbt = spec.pbt().unwrap();
    assert_eq!((pbt.quantile, pbt.resample_probability, pbt.factors), (0.25, 0.25, vec![1.2, 0.8]));
    assert_eq!(spec.search().unwrap().total(), 5);
}

#[test]
fn a_float_with_whole_bounds_is_still_a_float() {
    let search = spec(json!({"parameters": [{"name": "lr", "float": {"min": 1, "max": 1}}]})).search().unwrap();
    assert_eq!(search.suggest(1, 0)["lr"].to_string(), "1.0");
}

#[test]
fn an_endpoint_implies_path_style() {
    let path_style = |s3| spec(json!({"storage": {"s3": s3}})).storage.unwrap().s3.unwrap().path_style();
    assert!(!path_style(json!({"bucket": "runs"})));
    assert!(path_style(json!({"bucket": "runs", "endpoint": "http://minio:9000"})));
    assert!(!path_style(json!({"bucket": "runs", "endpoint": "http://minio:9000", "pathStyle": false})));
}

#[test]
fn each_folder_has_one_spelling() {
    let folder = |storage: Value| {
        let mut experiment = Experiment::new("tour", spec(json!({"storage": storage})));
        experiment.metadata.namespace = Some("team".into());
        experiment.folder()
    };
    assert_eq!(folder(Value::Null), None);
    assert_eq!(folder(json!({"pvc": {"claimName": "runs"}})).unwrap(), "team/tour");
    assert_eq!(folder(json!({"pvc": {"claimName": "runs"}, "path": "/a//b/./"})).unwrap(), "a/b");
    assert_eq!(spec(json!({"initialCheckpoint": "./base/v1..2/"})).initial_checkpoint().unwrap(), "base/v1..2");
}

#[test]
fn a_folder_must_lie_inside_the_store() {
    for path in ["", "/./", "a/../.."] {
        assert!(fault(json!({"storage": {"path": path}})).starts_with("spec.storage.path: "), "{path}");
        assert!(fault(json!({"initialCheckpoint": path})).starts_with("spec.initialCheckpoint: "), "{path}");
    }
}

#[test]
fn a_bad_parameter_is_named() {
    let fault = |parameter| fault(json!({"parameters": [parameter]}));
    assert_eq!(fault(json!({"name": "act", "grid": ["a", "a"]})), r#"spec.parameters[act].grid: "a" is listed twice"#);
    assert_eq!(
        fault(json!({"name": "lr", "float": {"min": 0, "max": 1, "log": true}})),
        "spec.parameters[lr].float: min must be above 0 on a log scale"
    );
    assert!(
        fault(json!({"name": "lr", "value": 1, "choice": [1]})).starts_with("spec.parameters[lr]: needs exactly one")
    );
}

#[test]
fn a_bad_point_is_named() {
    let parameters = json!([{"name": "lr", "float": {"min": 0, "max": 1}}]);
    let fault = |point| fault(json!({"parameters": parameters, "search": {"points": [{"lr": 1}, point]}}));
    assert_eq!(fault(json!({"rl": 0.1})), r#"spec.search.points[1]: no parameter is named "rl""#);
    assert_eq!(fault(json!({"lr": 2})), r#"spec.search.points[1]: 2 is not a value that parameter "lr" can take"#);
}

#[test]
fn a_placeholder_must_name_a_parameter() {
    let check = |field: &str, value| {
        let mut trainer = json!({"name": "trainer", "command": ["train"]});
        trainer[field] = value;
        let spec = spec(json!({"parameters": [{"name": "model.lr", "value": 1}], "workers": workers(trainer)}));
        spec.validate().map_err(|error| error.to_string())
    };
    assert_eq!(check("args", json!(["--lr=${params.model.lr}", "${HOME}", "${params.unclosed"])), Ok(()));
    for (field, value, place) in [
        ("command", json!(["train", "${params.model.lr},${params.rl}"]), "command[1]"),
        ("args", json!(["${params.rl}"]), "args[0]"),
        ("env", json!([{"name": "LR", "value": "${params.rl}"}]), "env[LR]"),
    ] {
        let expected = format!("spec.workers.template.spec.containers[0].{place}: ${{params.rl}} names no parameter");
        assert_eq!(check(field, value), Err(expected));
    }
}

#[test]
fn the_staging_volume_must_be_in_the_template() {
    assert_eq!(spec(json!({"checkpoints": {"stagingVolume": "scratch"}})).validate(), Ok(()));
    assert_eq!(
        fault(json!({"checkpoints": {"stagingVolume": "ssd"}})),
        r#"spec.checkpoints.stagingVolume: the pod template has no volume named "ssd""#
    );
}

#[test]
fn resources_may_be_plain_numbers() {
    let trainer = json!({"name": "trainer", "command": ["train"], "resources": {"limits": {"cpu": 0.5}}});
    let template = spec(json!({"workers": workers(trainer)})).workers.pod_template().unwrap();
    assert_eq!(json!(template)["spec"]["containers"][0]["resources"]["limits"]["cpu"], "0.5");
}

#[test]
fn a_template_that_is_no_pod_leaves_the_spec_readable_and_names_the_field() {
    let trainer = json!({"name": "trainer", "command": ["train"], "resources": {"limits": {"cpu": [1]}}});
    let message = fault(json!({"workers": workers(trainer)}));
    assert!(message.starts_with("spec.workers.template.spec.containers[0].resources.limits.cpu: "), "{message}");
    assert!(fault(json!({"workers": workers(json!({"name": "trainer"}))})).contains("needs a command"));
}
