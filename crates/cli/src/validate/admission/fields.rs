//! What Kubernetes checks beyond JSON Schema: unknown fields, nulls, and the keys of lists.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::validate::{
    problem::{Problem, child},
    spelling,
    yaml::Node,
};

#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<Problem>,
    /// The paths of the fields that unknown ones were probably meant to be.
    pub meant: BTreeSet<String>,
}

/// Takes nulls and unknown fields out of the object.
pub(super) fn check(object: &mut Value, schema: &Value, layout: &Node) -> Findings {
    let mut walk = Walk { root: schema, layout, findings: Findings::default() };
    walk.visit(object, schema, "", false);
    walk.findings
}

struct Walk<'a> {
    root: &'a Value,
    layout: &'a Node,
    findings: Findings,
}

impl Walk<'_> {
    /// `is_free` holds inside values that may be any JSON, where no schema would show that one was misread.
    fn visit(&mut self, value: &mut Value, schema: &Value, path: &str, is_free: bool) {
        let is_free = is_free || schema["x-kubernetes-preserve-unknown-fields"] == true;
        match value {
            Value::Object(fields) => self.visit_fields(fields, schema, path, is_free),
            Value::Array(items) => {
                for (position, item) in items.iter_mut().enumerate() {
                    self.visit(item, &schema["items"], &format!("{path}[{position}]"), is_free);
                }
                self.refuse_repeats(items, schema, path);
            }
            Value::Bool(_) | Value::Number(_) if is_free => self.warn_if_surprising(value, path),
            _ => {}
        }
    }

    fn visit_fields(&mut self, fields: &mut Map<String, Value>, schema: &Value, path: &str, is_free: bool) {
        let mut empty_scheduler = None;
        fields.retain(|name, field| {
            let (inner, inner_path) = (schema["properties"].get(name), child(path, name));
            let is_unknown = inner.is_none() && schema["properties"].is_object();
            let inner = inner.unwrap_or(&schema["additionalProperties"]);
            if is_unknown {
                let message = format!("unknown field{}", self.advice(name, schema, path));
                // kubectl drops a null before the API server can object to its name.
                let problem = if field.is_null() { Problem::warning } else { Problem::error };
                self.findings.problems.push(problem(inner_path, message));
            } else if !field.is_null() {
                self.visit(field, inner, &inner_path, is_free);
            } else if path == "spec.scheduler" {
                empty_scheduler = Some(format!("{name} has no value, so kubectl drops it; write {name}: {{}}"));
            } else if is_free || inner["nullable"] == true {
                let message = "kubectl apply drops a null from a map, unless it is given --server-side";
                self.findings.problems.push(Problem::warning(inner_path, message));
            } else if !matches!(inner["default"], Value::Null | Value::Object(_)) {
                let message = format!("has no value, so it gets its default, {}", inner["default"]);
                self.findings.problems.push(Problem::warning(inner_path, message));
            }
            !is_unknown && !field.is_null()
        });
        if let Some(message) = empty_scheduler.filter(|_| fields.is_empty()) {
            self.findings.problems.push(Problem::error(path, message));
        }
    }

    fn advice(&mut self, name: &str, schema: &Value, path: &str) -> String {
        let known: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
        if let Some(form) = spelling::form_of(name, &known) {
            self.findings.meant.insert(child(path, form));
            return if form.contains(':') { format!("; write it as {form}") } else { spelling::suggest(Some(form)) };
        }
        let sibling = spelling::closest(name, known.iter().copied());
        let place = || spelling::place_of(name, schema, path).or_else(|| spelling::place_of(name, self.root, ""));
        match (sibling, place()) {
            (Some(sibling), _) => {
                self.findings.meant.insert(child(path, sibling));
                spelling::suggest(Some(sibling))
            }
            (None, Some(place)) => spelling::suggest(Some(&place)),
            (None, None) if known.len() <= 16 => format!("; the fields here are {}", known.join(", ")),
            (None, None) => String::new(),
        }
    }

    fn refuse_repeats(&mut self, items: &[Value], schema: &Value, path: &str) {
        let Some(keys) = schema["x-kubernetes-list-map-keys"].as_array() else { return };
        let mut seen = BTreeSet::new();
        for (position, item) in items.iter().enumerate() {
            let values = keys.iter().filter_map(|key| Some(item.get(key.as_str()?)?.to_string()));
            let identity = values.collect::<Vec<_>>().join(", ");
            if !identity.is_empty() && !seen.insert(identity.clone()) {
                let message = format!("{identity} is declared twice");
                self.findings.problems.push(Problem::error(format!("{path}[{position}]"), message));
            }
        }
    }

    fn warn_if_surprising(&mut self, value: &Value, path: &str) {
        let Some(written) = self.layout.nearest(path).written().filter(|written| !written.is_empty()) else { return };
        let is_surprising = match value {
            Value::Bool(flag) => !written.eq_ignore_ascii_case(&flag.to_string()),
            _ => matches!(written.as_bytes(), [b'0', b'0'..=b'9', ..]),
        };
        if is_surprising {
            let message = format!("kubectl reads {written} as {value}; put it in quotes if it is text");
            self.findings.problems.push(Problem::warning(path, message));
        }
    }
}
