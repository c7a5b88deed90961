//! Digests outlive an upgrade. The values here are those that releases wrote, and never change.

use std::fs;

use cultivar_api::{Experiment, ExperimentSpec, crd};
use cultivar_model::fingerprint::{self, IDENTITY};
use serde_json::{Value, json};

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

fn fixture(release: &str, path: &str) -> String {
    fs::read_to_string(format!("{}/../../e2e/fixtures/{release}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn released(release: &str) -> ExperimentSpec {
    serde_yaml::from_str::<Experiment>(&fixture(release, "experiment.yaml")).unwrap().spec
}

fn stored(release: &str, path: &str) -> Value {
    serde_json::from_str(&fixture(release, &format!("store/tour/{path}"))).unwrap()
}

#[test]
fn the_setup_is_the_one_in_a_released_trial() {
    for release in RELEASES {
        let trial = stored(release, "tour-0/trial.json");
        assert_eq!(released(release).setup_digest(), trial["record"]["status"]["worker"]["setup"], "{release}");
    }
}

#[test]
fn the_identity_is_the_one_in_a_released_folder() {
    for release in RELEASES {
        let identity = fingerprint::identity("tour", &json!(released(release)));
        assert_eq!(json!(identity), stored(release, "experiment.json")["identity"], "{release}");
    }
}

#[test]
fn the_code_and_the_search_are_those_that_a_released_trial_names() {
    let (spec, record) = (released("0.2.0"), &stored("0.2.0", "tour-0/trial.json")["record"]);
    assert_eq!(spec.code_digest(), record["status"]["revisions"][0]["template"]);
    let identity = fingerprint::identity("tour", &json!(spec));
    assert_eq!(fingerprint::identity_digest(&identity), record["experiment"]["identity"]);
}

#[test]
fn the_digests_are_the_released_ones_with_shipped_code_tracking_and_a_helper() {
    let spec = json!({
        "code": {"digest": "0123456789abcdef".repeat(4)},
        "tracking": {"mlflow": {"uri": "http://mlflow:5000", "experiment": "e", "secretName": "s", "waitForRun": "2s"}},
        "workers": {
            "setup": ["pip", "install", "."],
            "helper": {"nodeSelector": {"pool": "cpu"}, "tolerations": [{"key": "spot", "operator": "Exists"}]},
            "template": {"spec": {"containers": [{"name": "t", "image": "none", "command": ["train"]}]}},
        },
    });
    let spec: ExperimentSpec = serde_json::from_value(spec).unwrap();
    assert_eq!([spec.pods_digest(), spec.setup_digest(), spec.code_digest()], ["9e83e8f4", "ad53e0", "70689e0e"]);
}

#[test]
fn the_pods_digest_is_the_released_one_with_every_field_set_and_with_none() {
    let container =
        json!({"name": "t", "image": "none:é", "command": ["train"], "resources": {"limits": {"cpu": 0.5}}});
    let template = json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}], "containers": [container]}});
    let full = json!({
        "checkpoints": {"stagingVolume": "scratch"},
        "storage": {"s3": {
            "bucket": "b", "endpoint": "http://minio.default.svc:9000", "region": "r", "secretName": "minio",
            "pathStyle": true, "caBundle": "-----BEGIN CERTIFICATE-----",
        }},
        "workers": {
            "replicas": 2, "processesPerPod": 3, "trialsPerGroup": 4, "launcher": "External", "placement": "Pack",
            "template": template,
        },
    });
    let bare = json!({"workers": {
        "replicas": 2, "processesPerPod": 3, "trialsPerGroup": 4, "reuse": "Process", "template": template,
    }});
    let digests = [full, bare].map(|spec| serde_json::from_value::<ExperimentSpec>(spec).unwrap().pods_digest());
    assert_eq!(digests, ["4af184", "0bfea7"]);
}

#[test]
fn a_templates_fingerprint_is_the_start_of_the_sha256_of_its_sorted_json() {
    assert_eq!(fingerprint::template(&json!({"spec": {"b": 1, "a": [2]}})), "bef9a945");
}

fn leaves(path: &str, schema: &Value) -> Vec<String> {
    match schema.get("items").unwrap_or(schema)["properties"].as_object() {
        Some(fields) => fields.iter().flat_map(|(name, field)| leaves(&format!("{path}.{name}"), field)).collect(),
        None => vec![path.to_owned()],
    }
}

#[test]
fn every_field_of_the_search_must_match_at_a_resume_or_is_known_not_to() {
    let spec = &crd::experiment_schema()["properties"]["spec"]["properties"];
    let parts = ["objective", "parameters", "search", "scheduler"];
    let mut fields: Vec<_> = parts.into_iter().flat_map(|part| leaves(part, &spec[part])).collect();
    // These only steer which trials come next.
    let guidance = [
        "parameters.prior.value",
        "parameters.prior.confidence",
        "search.from.experiment",
        "search.from.path",
        "search.from.reuse",
    ];
    let mut known = [&IDENTITY[..], &["objective.goal", "search.samples"], &guidance].concat();
    fields.sort();
    known.sort_unstable();
    assert_eq!(fields, known);
}
