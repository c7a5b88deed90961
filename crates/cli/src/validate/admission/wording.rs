//! A schema's complaints, in words for the person who wrote the file.

use jsonschema::{
    ValidationError,
    error::{TypeKind, ValidationErrorKind as Kind},
    paths::LocationSegment,
};
use serde_json::Value;

use super::schema::{LABEL_VALUE, NAMESPACE, OBJECT_NAME};
use crate::validate::{
    problem::{Problem, child},
    spelling,
    yaml::Node,
};

pub(super) fn explain(error: &ValidationError, layout: &Node) -> Problem {
    let path = error.instance_path().segments().fold(String::new(), |path, segment| match segment {
        LocationSegment::Property(name) => child(&path, &name),
        LocationSegment::Index(position) => format!("{path}[{position}]"),
    });
    let value: &Value = error.instance();
    let message = match error.kind() {
        Kind::Required { property } => {
            return Problem::error(child(&path, property.as_str().unwrap_or_default()), "is required");
        }
        Kind::Type { kind } => {
            form_to_write(&path, value).unwrap_or_else(|| wrong_type(kind, value, layout.nearest(&path).written()))
        }
        Kind::Enum { options } => {
            let mut names: Vec<_> = options.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            // Other tools' spellings are accepted too, but not offered.
            if names.first().is_some_and(|name| name.starts_with(char::is_uppercase)) {
                names.retain(|name| name.starts_with(char::is_uppercase));
            }
            let meant = value.as_str().and_then(|written| spelling::closest(written, names.iter().copied()));
            format!("must be one of {}, not {}{}", names.join(", "), show(value), spelling::suggest(meant))
        }
        Kind::Minimum { limit } => format!("must be at least {}, not {value}", number(limit)),
        Kind::ExclusiveMinimum { limit } => format!("must be above {}, not {value}", number(limit)),
        Kind::Maximum { limit } => format!("must be at most {}, not {value}", number(limit)),
        Kind::MinItems { limit: 1 } | Kind::MinLength { limit: 1 } => "must not be empty".to_owned(),
        Kind::MaxItems { limit } | Kind::MaxProperties { limit } => format!("may have at most {limit} items"),
        Kind::MaxLength { limit } => format!("may have at most {limit} characters"),
        Kind::Pattern { .. } if value == "" => "must not be empty".to_owned(),
        Kind::Pattern { pattern } => format!("{} {}", show(value), requirement(pattern)),
        Kind::AdditionalProperties { unexpected } => format!("Kubernetes allows no key like {}", unexpected.join(", ")),
        _ => error.to_string(),
    };
    Problem::error(path, message)
}

/// For the fields that other tools give another shape.
fn form_to_write(path: &str, value: &Value) -> Option<String> {
    const DURATIONS: [&str; 5] = [
        "spec.stop.trialTime",
        "spec.stop.trialDeadline",
        "spec.stop.experimentTime",
        "spec.checkpoints.period",
        "spec.failures.progressTimeout",
    ];
    Some(match (path, value) {
        ("spec.scheduler", Value::String(name)) => {
            format!("must be a map; write scheduler: {{{}: {{}}}}", name.to_lowercase())
        }
        ("spec.parameters", Value::Object(fields)) => {
            let name = fields.keys().next()?;
            format!("must be a list; write each as - {{name: {name}, float: {{min: 0, max: 1}}}}")
        }
        (_, Value::Number(seconds)) if DURATIONS.contains(&path) => {
            let seconds = seconds.as_u64()?;
            let (size, unit) = [(3600, "h"), (60, "m"), (1, "s")].into_iter().find(|(size, _)| seconds % size == 0)?;
            format!("must be a duration with its unit; for {seconds} seconds, write {}{unit}", seconds / size)
        }
        _ => return None,
    })
}

fn wrong_type(expected: &TypeKind, value: &Value, written: Option<&str>) -> String {
    let expected = match expected {
        TypeKind::Single(kind) => kind.to_string(),
        TypeKind::Multiple(_) => String::new(),
    };
    let wanted = match expected.as_str() {
        "string" => "text",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        "array" => "a list",
        "object" => "a map",
        _ => "a whole number or text",
    };
    match (expected.as_str(), value, written) {
        ("string", Value::Bool(_) | Value::Number(_), Some(written)) if !written.is_empty() => {
            let read_as = if value.is_boolean() { value.to_string() } else { "a number".to_owned() };
            format!("must be text, but kubectl reads {written} as {read_as}; put it in quotes")
        }
        ("integer" | "number" | "boolean", Value::String(text), _) if serde_json::from_str::<Value>(text).is_ok() => {
            format!("must be {wanted}, not the text {value}; leave out the quotes")
        }
        _ => format!("must be {wanted}, not {}", show(value)),
    }
}

fn requirement(pattern: &str) -> String {
    match pattern {
        OBJECT_NAME => "may hold only a-z, 0-9, - and ., and each part must begin and end with a-z or 0-9".to_owned(),
        NAMESPACE => "may hold only a-z, 0-9 and -, and must begin and end with a-z or 0-9".to_owned(),
        LABEL_VALUE => {
            "may hold only letters, digits, -, _ and ., and must begin and end with a letter or digit".to_owned()
        }
        _ if pattern.contains("[KMGTPE]i") => "is not a quantity such as 2, 500m or 4Gi".to_owned(),
        _ => format!("must match {pattern}"),
    }
}

fn show(value: &Value) -> String {
    const LONGEST: usize = 80;
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::String(text) if text.len() > LONGEST => format!("{:?}…", &text[..text.floor_char_boundary(LONGEST)]),
        _ => value.to_string(),
    }
}

/// Without the `.0` that a schema's bounds have.
fn number(limit: &Value) -> f64 {
    limit.as_f64().unwrap_or_default()
}
