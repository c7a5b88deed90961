//! The CustomResourceDefinitions, as they are published in `deploy/crds`.

pub(crate) mod pod_template;
mod reference;
mod rules;

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

pub use self::reference::reference;
use crate::{Experiment, Trial};

/// The command that rewrites `deploy/crds` and `docs/api.md`.
pub const REGENERATE: &str = "cargo run -p cultivar-api --example write-crds";

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// Each file's name and content.
pub fn files() -> [(&'static str, String); 2] {
    [("experiments.yaml", experiment()), ("trials.yaml", trial())].map(|(name, definition)| {
        let yaml = serde_yaml::to_string(&definition).expect("JSON can be written as YAML");
        (name, format!("# Generated from crates/api by `{REGENERATE}`.\n{yaml}"))
    })
}

/// What the API server checks an Experiment against.
pub fn experiment_schema() -> Value {
    schema_of(experiment())
}

pub fn trial_schema() -> Value {
    schema_of(trial())
}

fn schema_of(mut definition: Value) -> Value {
    definition.pointer_mut(SCHEMA).expect("the CRD has a schema").take()
}

fn experiment() -> Value {
    let mut definition = definition::<Experiment>();
    let schema = definition.pointer_mut(SCHEMA).expect("the CRD has a schema");
    visit(field(schema, "spec"), &mut treat_null_fields_as_absent);
    accept_other_spellings(schema);
    rules::add_to(schema);
    // A default inside status applies only where there is a status, and a new Experiment has none.
    field(schema, "status")["default"] = json!({"observedGeneration": -1});
    definition
}

fn trial() -> Value {
    let mut definition = definition::<Trial>();
    // It has one writer. Noting who wrote each field would make every Trial larger, and each write slower.
    field(definition.pointer_mut(SCHEMA).expect("the CRD has a schema"), "status")["x-kubernetes-map-type"] =
        "atomic".into();
    definition
}

/// As Ray Tune, Optuna and Katib spell them. The types read them as aliases, which a schema doesn't show.
fn accept_other_spellings(schema: &mut Value) {
    let modes = ["maximize", "minimize", "max", "min"];
    let algorithms = ["random", "sobol", "tpe", "bayesian", "forest", "auto"];
    let of_modes = ["objective.mode", "objective.others.*.mode", "stop.plateau.mode"].map(|path| (path, &modes[..]));
    for (path, names) in of_modes.into_iter().chain([("search.algorithm", &algorithms[..])]) {
        let known = field(schema, &format!("spec.{path}"))["enum"].as_array_mut().expect("it is an enum");
        known.extend(names.iter().copied().map(Value::from));
    }
}

fn definition<Resource: CustomResourceExt>() -> Value {
    let mut definition = json!(Resource::crd());
    visit(definition.pointer_mut(SCHEMA).expect("the CRD has a schema"), &mut |schema| {
        use_signed_format(schema);
        unwrap_description(schema);
    });
    definition.sort_all_objects();
    definition
}

/// Kubernetes knows no unsigned formats. It doesn't check the width either, and too large a value would be unreadable.
fn use_signed_format(schema: &mut Map<String, Value>) {
    match schema.get("format").and_then(Value::as_str) {
        Some("uint32") => {
            schema["format"] = "int32".into();
            schema.entry("maximum").or_insert(i32::MAX.into());
        }
        Some("uint64") => schema["format"] = "int64".into(),
        _ => {}
    }
}

/// The API server drops a null, or fills in the default, unless the field is nullable.
fn treat_null_fields_as_absent(schema: &mut Map<String, Value>) {
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        for field in fields.values_mut().filter_map(Value::as_object_mut) {
            field.remove("nullable");
        }
    }
}

/// `kubectl explain` wraps lines itself.
fn unwrap_description(schema: &mut Map<String, Value>) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
}

/// Calls `edit` on a schema and then on each schema inside it.
fn visit(schema: &mut Value, edit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(schema) = schema else { return };
    edit(schema);
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| visit(field, edit)),
            ("items" | "additionalProperties", inner) => visit(inner, edit),
            _ => {}
        }
    }
}

/// The schema at a path such as `spec.parameters.*.float`, where `*` is a list's items.
fn field<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    let step = |name| if name == "*" { "/items".to_owned() } else { format!("/properties/{name}") };
    let pointer: String = path.split_terminator('.').map(step).collect();
    schema.pointer_mut(&pointer).unwrap_or_else(|| panic!("the schema has no field {path}"))
}
