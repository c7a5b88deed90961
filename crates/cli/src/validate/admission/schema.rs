//! A CRD's schema, in the terms that the offline validators know.

use serde_json::{Value, json};

pub(super) const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(super) const NAMESPACE: &str = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$";
pub(super) const LABEL_VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";
const KEY: &str = "^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";

/// The API server writes these, and `kubectl get` prints them.
const OTHER_METADATA: [&str; 11] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(super) fn for_creation(mut schema: Value) -> Value {
    let fields = schema["properties"].as_object_mut().expect("a resource has fields");
    fields.remove("status");
    fields
        .extend([("apiVersion", json!({})), ("kind", json!({})), ("metadata", metadata())].map(|(k, v)| (k.into(), v)));
    translate(&mut schema);
    schema
}

/// A CRD leaves it out, because it is the same for all resources.
fn metadata() -> Value {
    let text = |pattern, length| json!({"type": "string", "pattern": pattern, "maxLength": length});
    let map = |value| json!({"type": "object", "patternProperties": {KEY: value}, "additionalProperties": false});
    let mut fields = json!({
        "name": text(OBJECT_NAME, 253),
        "namespace": text(NAMESPACE, 63),
        "labels": map(text(LABEL_VALUE, 63)),
        "annotations": map(json!({"type": "string"})),
    });
    for name in OTHER_METADATA {
        fields[name] = json!({});
    }
    json!({"type": "object", "properties": fields})
}

fn translate(schema: &mut Value) {
    if schema["x-kubernetes-int-or-string"] == true {
        schema["type"] = json!(["integer", "string"]);
    }
    if let Some(Value::Array(rules)) = schema.get_mut("x-kubernetes-validations") {
        rules.retain_mut(|rule| {
            let text = rule["rule"].as_str().unwrap_or_default();
            let is_about_edits = text.contains("oldSelf");
            // kube-cel lacks `dyn`, which changes no value, and `type`.
            rule["rule"] =
                text.replace("dyn(self)", "self").replace("type(self) == int", "self != string(self)").into();
            !is_about_edits
        });
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(translate),
            ("items" | "additionalProperties", inner @ Value::Object(_)) => translate(inner),
            _ => {}
        }
    }
}
