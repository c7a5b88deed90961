//! What a claim may tell of a spec in `experiment.json`. More people can read a store than a namespace.

use cultivar_model::text::WITHHELD;
use serde_json::{Value, json};

/// A token can be typed into almost any field of a pod, so only those that are listed here are kept.
pub fn without_secrets(spec: &Value) -> Value {
    let mut spec = spec.clone();
    if let Some(template) = spec.pointer_mut("/workers/template") {
        let containers: Vec<_> = items(&template["spec"]["containers"]).iter().map(outline).collect();
        *template = json!({"spec": {"containers": containers}});
    }
    if let Some(Value::String(endpoint)) = spec.pointer_mut("/storage/s3/endpoint") {
        *endpoint = cultivar_storage::backend::endpoint_host(endpoint).to_owned();
    }
    spec
}

fn outline(container: &Value) -> Value {
    let mut kept = json!({});
    for field in ["name", "image", "resources"] {
        if let Some(value) = container.get(field) {
            kept[field] = value.clone();
        }
    }
    if let [program, arguments @ ..] = items(&container["command"]) {
        let has_arguments = !arguments.is_empty() || !items(&container["args"]).is_empty();
        kept["command"] = if has_arguments { json!([program, WITHHELD]) } else { json!([program]) };
    }
    if let variables @ [_, ..] = items(&container["env"]) {
        kept["env"] = variables.iter().map(|variable| json!({"name": variable["name"], "value": WITHHELD})).collect();
    }
    kept
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_withheld_wherever_it_was_typed() {
        let container = json!({
            "name": "trainer", "image": "train:1", "resources": {"limits": {"cpu": 1}},
            "command": ["sh", "-c", "login hunter2"], "args": ["--token=hunter2"],
            "env": [{"name": "TOKEN", "value": "hunter2"}],
            "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "hunter2"}]}},
        });
        let spec = json!({
            "parallelism": 2,
            "storage": {"s3": {"bucket": "b", "endpoint": "https://me:hunter2@store.example:9000/?key=hunter2"}},
            "workers": {"replicas": 2, "template": {
                "metadata": {"annotations": {"token": "hunter2"}},
                "spec": {"containers": [container], "initContainers": [container]},
            }},
        });
        let kept = json!({
            "name": "trainer", "image": "train:1", "resources": {"limits": {"cpu": 1}},
            "command": ["sh", "<withheld>"], "env": [{"name": "TOKEN", "value": "<withheld>"}],
        });
        let expected = json!({
            "parallelism": 2,
            "storage": {"s3": {"bucket": "b", "endpoint": "store.example:9000"}},
            "workers": {"replicas": 2, "template": {"spec": {"containers": [kept]}}},
        });
        assert_eq!(without_secrets(&spec), expected);
    }
}
