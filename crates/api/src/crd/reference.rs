//! `docs/api.md`: the definitions' schemas as Markdown tables.

use serde_json::Value;

use super::{REGENERATE, experiment_schema, trial_schema};

/// Kubernetes documents what is inside these.
const FOREIGN: [&str; 3] = ["workers.template", "workers.helper.tolerations", "conditions"];

const INTRODUCTION: &str = "\
# API reference

Every field of `cultivar.dev/v1alpha1`, as `kubectl explain` shows it. [experiment.md](experiment.md) has an example, and
says which fields can be edited. A required field is required only where its parent is given. A duration is whole `ms`, `s`,
`m`, `h` or `d`, such as `1h30m`.
";

pub fn reference() -> String {
    let mut page = vec![format!("<!-- Generated from crates/api by `{REGENERATE}`. -->\n{INTRODUCTION}")];
    for (kind, schema) in [("Experiment", experiment_schema()), ("Trial", trial_schema())] {
        for part in ["spec", "status"] {
            page.push(format!("## {kind} {part}\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|"));
            add_rows(&mut page, "", &schema["properties"][part]);
            page.push(String::new());
        }
    }
    page.join("\n")
}

fn add_rows(page: &mut Vec<String>, prefix: &str, parent: &Value) {
    for (name, field) in parent["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let default = match &field["default"] {
            _ if parent["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into())) => {
                "required".to_owned()
            }
            // An object's default only repeats those of its fields.
            Value::Null | Value::Object(_) => String::new(),
            Value::String(text) => format!("`{text}`"),
            other => format!("`{other}`"),
        };
        let meaning = text(&field["description"]).replace('|', "\\|");
        page.push(format!("| `{path}` | {} | {default} | {meaning} |", describe_type(field)));
        if !FOREIGN.contains(&path.as_str()) {
            add_rows(page, &format!("{path}."), field);
            add_rows(page, &format!("{path}[]."), &field["items"]);
        }
    }
}

fn describe_type(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        let names: Vec<_> = values.iter().filter_map(Value::as_str).map(|name| format!("`{name}`")).collect();
        return names.join(", ");
    }
    match text(&field["type"]) {
        "array" => format!("list of {}", describe_type(&field["items"])),
        kind @ ("integer" | "number") => format!("{kind}{}", describe_range(field)),
        "string" if field["format"] == "date-time" => "time".to_owned(),
        "" if field["x-kubernetes-int-or-string"] == true => "integer or string".to_owned(),
        "" => "any".to_owned(),
        kind => kind.to_owned(),
    }
}

/// Bounds that only come from the width of an integer are left out.
fn describe_range(field: &Value) -> String {
    let bound = |name| field[name].as_f64().filter(|bound| bound.abs() < f64::from(i32::MAX));
    let is_exclusive = field["exclusiveMinimum"] == true;
    match (bound("minimum"), bound("maximum")) {
        (Some(min), Some(max)) if is_exclusive => format!(" above {min}, up to {max}"),
        (Some(min), Some(max)) => format!(", {min} to {max}"),
        (Some(min), None) if is_exclusive => format!(" above {min}"),
        (Some(min), None) if min > 0.0 => format!(" from {min}"),
        _ => String::new(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
