//! Digests of an Experiment's spec, and the parts of it that must match at a resume.
//!
//! They are kept in pods, Trials and stores, and compared after an upgrade. So every input is listed here by name, and
//! none follows from the shape of an API type. This is version 1. A later input must be left out while it has its
//! default, or every pod would be replaced and every failed trial run again.

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Params;

/// Everything that worker pods are built from. The order of the fields is part of the digest.
#[derive(Serialize)]
pub struct Pods<'a>(pub Workers, pub Option<Store<'a>>, pub StagingVolume<'a>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workers {
    pub replicas: u32,
    pub processes_per_pod: u32,
    pub trials_per_group: u32,
    pub reuse: &'static str,
    pub launcher: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<&'static str>,
    pub template: Sorted,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

pub type Store<'a> = (Option<Claim<'a>>, Option<Bucket<'a>>);
pub type StagingVolume<'a> = Option<&'a str>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim<'a> {
    pub claim_name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket<'a> {
    pub bucket: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_style: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<&'a str>,
}

/// JSON with its keys in order, whichever features of the JSON library a build has.
#[derive(Serialize)]
pub struct Sorted(Value);

impl From<&Value> for Sorted {
    fn from(value: &Value) -> Self {
        let mut value = value.clone();
        value.sort_all_objects();
        Self(value)
    }
}

impl Pods<'_> {
    /// Changes when the spec asks for other pods.
    pub fn digest(&self) -> String {
        digest(self, 3)
    }
}

/// Of what people correct when trials fail: the [pods](Pods::digest), and the objective's metric.
pub fn setup(pods: &str, metric: Option<&str>) -> String {
    digest(&(pods, metric), 3)
}

/// Of the pod template alone, for a [`Revision`](crate::Revision). Moving the store or adding replicas keeps it.
pub fn template(template: &Value) -> String {
    digest(&Sorted::from(template), 4)
}

/// The same, with the digest of a shipped folder and `workers.setup`.
pub fn code(pod: &Value, folder: Option<&str>, setup: &[String]) -> String {
    if folder.is_none() && setup.is_empty() { template(pod) } else { digest(&(Sorted::from(pod), folder, setup), 4) }
}

/// Of an [identity], for `trial.json`.
pub fn identity_digest(identity: &Params) -> String {
    digest(&Sorted::from(&json!(identity)), 8)
}

fn digest(value: &impl Serialize, bytes: usize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).expect("every key is a string"))[..bytes])
}

/// The fields of the spec that must be equal for a resume. A list stands for each of its items.
pub const IDENTITY: [&str; 47] = [
    "objective.metric",
    "objective.mode",
    "objective.score",
    "objective.others.metric",
    "objective.others.mode",
    "objective.constraints",
    "parameters.name",
    "parameters.mutable",
    "parameters.when",
    "parameters.type",
    "parameters.choice",
    "parameters.grid",
    "parameters.value",
    "parameters.expression",
    "parameters.float.min",
    "parameters.float.max",
    "parameters.float.log",
    "parameters.float.step",
    "parameters.int.min",
    "parameters.int.max",
    "parameters.int.log",
    "parameters.int.step",
    "parameters.normal.mean",
    "parameters.normal.std",
    "parameters.normal.step",
    "search.algorithm",
    "search.points",
    "search.seed",
    "scheduler.pbt.interval",
    "scheduler.pbt.burnIn",
    "scheduler.pbt.synchronous",
    "scheduler.pbt.quantile",
    "scheduler.pbt.resampleProbability",
    "scheduler.pbt.factors",
    "scheduler.pb2.interval",
    "scheduler.pb2.burnIn",
    "scheduler.pb2.synchronous",
    "scheduler.pb2.quantile",
    "scheduler.asha.gracePeriod",
    "scheduler.asha.reductionFactor",
    "scheduler.asha.brackets",
    "scheduler.asha.maxIterations",
    "scheduler.asha.promote",
    "scheduler.median.gracePeriod",
    "scheduler.median.interval",
    "scheduler.median.minSamples",
    "scheduler.replay.checkpoint",
];

/// What `experiment.json` keeps of a spec to recognise it by. The name counts, because trials' folders have it.
pub fn identity(name: &str, spec: &Value) -> Params {
    let spec = pick(spec, &IDENTITY);
    let list = |value: &Value| if value.is_null() { json!([]) } else { value.clone() };
    let fields = [
        ("metadata.name", json!(name)),
        ("objective", spec["objective"].clone()),
        ("parameters", list(&spec["parameters"])),
        ("search.algorithm", spec["search"]["algorithm"].clone()),
        ("search.points", list(&spec["search"]["points"])),
        ("search.seed", spec["search"]["seed"].clone()),
        ("scheduler", spec["scheduler"].clone()),
    ];
    fields.map(|(field, value)| (field.to_owned(), value)).into()
}

/// The parts of a value that these dotted paths lead to.
fn pick(value: &Value, paths: &[&str]) -> Value {
    let field = |(name, inner): (&String, &Value)| {
        let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')).collect();
        let whole = paths.contains(&name.as_str()).then(|| inner.clone());
        Some((name.clone(), whole.or_else(|| (!below.is_empty()).then(|| pick(inner, &below)))?))
    };
    match value {
        Value::Array(items) => items.iter().map(|item| pick(item, paths)).collect(),
        Value::Object(fields) => fields.iter().filter_map(field).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_is_not_listed_leaves_the_identity_as_it_was() {
        let spec = json!({"parameters": [{"name": "a", "value": {"b": 1}}], "scheduler": {"asha": {"brackets": 1}}});
        let mut later = spec.clone();
        (later["parameters"][0]["new"], later["scheduler"]["asha"]["new"]) = (json!(false), json!(false));
        assert_eq!(identity("tour", &later), identity("tour", &spec));
        assert_eq!(identity("tour", &later)["parameters"], spec["parameters"]);
    }
}
