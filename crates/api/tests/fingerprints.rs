//! Digests outlive an upgrade. The values here are those that 0.1.0 wrote, and never change.

use cultivar_api::{Experiment, ExperimentSpec, crd};
use cultivar_model::fingerprint::{self, IDENTITY};
use serde_json::{Value, json};

fn released() -> ExperimentSpec {
    serde_yaml::from_str::<Experiment>(include_str!("../../../e2e/fixtures/0.1.0/experiment.yaml")).unwrap().spec
}

fn stored(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_setup_is_the_one_in_a_released_trial() {
    let trial = stored(include_str!("../../../e2e/fixtures/0.1.0/store/tour/tour-0/trial.json"));
    assert_eq!(released().setup_digest(), trial["record"]["status"]["worker"]["setup"]);
}

#[test]
fn the_identity_is_the_one_in_a_released_folder() {
    let experiment = stored(include_str!("../../../e2e/fixtures/0.1.0/store/tour/experiment.json"));
    assert_eq!(json!(fingerprint::identity("tour", &json!(released()))), experiment["identity"]);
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
