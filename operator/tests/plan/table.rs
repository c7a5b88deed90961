//! Runs a table, and compares what a stage does with what a row expects.
//!
//! An expectation is a pattern. An object needs only the fields that it names, and `null` means that one is absent. A
//! list must match item by item. In a string, `*` stands for any text.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cultivar_api::Trial;
use cultivar_operator::plan::{self, Event, Step, Write};
use serde_json::{Value, json};

use crate::given::Given;

/// Stands for `plan::orders` where a stage is named.
pub const ORDERS: &str = "orders";

pub struct Row {
    name: String,
    given: Given,
    expected: Vec<Value>,
}

pub fn row<const N: usize>(name: &str, given: Given, expected: [Value; N]) -> Row {
    Row { name: name.to_owned(), given, expected: expected.into() }
}

/// The Trial's status is written, and nothing else of it.
pub fn sets(index: u32, status: Value) -> Value {
    let mut write = updates(index, json!({"spec": null, "metadata": null}));
    write["status"] = status;
    write
}

/// Of `metadata`, `spec` and `status`, a write has those that change.
pub fn updates(index: u32, mut parts: Value) -> Value {
    parts["update"] = format!("tour-{index}").into();
    parts
}

/// The Experiment's status is written.
pub fn shows(status: Value) -> Value {
    Value::from_iter([("setStatus", status)])
}

pub fn deletes(pod: &str) -> Value {
    json!({"deletePod": pod})
}

/// `<type> <reason> on <objects>: <note>`.
pub fn event(line: &str) -> Value {
    line.into()
}

/// Runs every row, and then fails with the names of those that don't hold.
pub fn check(stage: &str, rows: impl IntoIterator<Item = Row>) {
    let rows: Vec<_> = rows.into_iter().collect();
    assert!(!rows.is_empty(), "{stage} has an empty table");
    let fault = |row: &Row| {
        let fault = catch_unwind(AssertUnwindSafe(|| row.fault(stage))).unwrap_or_else(|_| Some("panicked".into()));
        Some(format!("{stage}: {}\n  {}", row.name, fault?))
    };
    let faults: Vec<_> = rows.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{} of {} rows fail:\n\n{}\n", faults.len(), rows.len(), faults.join("\n\n"));
}

impl Row {
    fn fault(&self, stage: &str) -> Option<String> {
        let actual = if stage == ORDERS { orders(&self.given) } else { outputs(self.given.steps(stage)) };
        let difference = difference("", &self.given.fill(&json!(self.expected)), &actual)?;
        Some(format!("{difference}\n  the whole result: {:.2000}", actual.to_string()))
    }
}

fn orders(given: &Given) -> Value {
    let message = |(pod, down)| {
        let mut message = json!(down);
        message["to"] = Value::String(pod);
        message
    };
    plan::orders(&given.view()).into_iter().map(message).collect()
}

fn outputs(steps: Vec<Step>) -> Value {
    let (writes, events): (Vec<_>, Vec<_>) = steps.into_iter().map(|step| (step.write, step.events)).unzip();
    let events = events.iter().flat_map(|events| events.chunk_by(is_one_piece_of_news)).map(event_line);
    writes.into_iter().flatten().map(write_json).chain(events).collect()
}

fn is_one_piece_of_news(on_experiment: &Event, on_trial: &Event) -> bool {
    let Some(trial) = &on_trial.trial else { return false };
    *on_experiment == Event { trial: None, note: format!("{trial}: {}", on_trial.note), ..on_trial.clone() }
}

fn event_line(copies: &[Event]) -> Value {
    let objects: Vec<_> = copies.iter().map(|event| event.trial.as_deref().unwrap_or("tour")).collect();
    let Event { warning, reason, note, .. } = &copies[copies.len() - 1];
    format!("{} {reason} on {}: {note}", if *warning { "Warning" } else { "Normal" }, objects.join(" and ")).into()
}

fn write_json(write: Write) -> Value {
    let of_trial = |verb: &str, old: &Value, new: &Trial| {
        let parts = json!(new);
        let changed = ["metadata", "spec", "status"].into_iter().filter(|part| old[part] != parts[part]);
        changed.map(|part| (part, parts[part].clone())).chain([(verb, json!(new.metadata.name))]).collect()
    };
    match write {
        Write::CreateTrial(trial) => of_trial("create", &Value::Null, &trial),
        Write::RestoreTrial(trial) => of_trial("restore", &Value::Null, &trial),
        Write::UpdateTrial { old, new } => of_trial("update", &json!(old), &new),
        Write::CreatePods(pods) => json!({"createPods": pods}),
        Write::DeletePod(pod) => json!({"deletePod": pod.metadata.name}),
        Write::SetStatus(status) => json!({"setStatus": status}),
        Write::SetFinalizers(finalizers) => json!({"setFinalizers": finalizers}),
    }
}

/// The first place where the value doesn't fit the pattern.
fn difference(path: &str, pattern: &Value, value: &Value) -> Option<String> {
    match (pattern, value) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().find_map(|(name, field)| difference(&format!("{path}.{name}"), field, &value[name]))
        }
        (Value::Array(patterns), Value::Array(items)) if patterns.len() == items.len() => {
            (0..items.len()).find_map(|i| difference(&format!("{path}[{i}]"), &patterns[i], &items[i]))
        }
        (Value::Array(patterns), Value::Array(items)) => {
            Some(format!("{path}: expected {} items, found {}", patterns.len(), items.len()))
        }
        (Value::String(pattern), Value::String(text)) if fits(pattern, text) => None,
        _ => (pattern != value).then(|| format!("{path}: expected {pattern}, found {:.500}", value.to_string())),
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|text| fits(rest, text))
}

#[test]
fn a_pattern_fits_only_what_it_describes() {
    let value = json!({"a": [1, "one two"], "b": 2});
    for (pattern, fits) in [
        (json!({"a": [1, "one*"], "c": null}), true),
        (json!({"a": [1, "one"]}), false),
        (json!({"a": [1, "*one"]}), false),
        (json!({"a": [1]}), false),
        (json!({"b": 2.0}), false),
        (json!({"b": null}), false),
        (json!({"c": {}}), false),
    ] {
        assert_eq!(difference("", &pattern, &value).is_none(), fits, "{pattern}");
    }
}

#[test]
#[should_panic(expected = "placement::assign: the wrong row")]
fn a_failing_row_names_itself() {
    check("placement::assign", [row("the wrong row", crate::given::given(), [deletes("g0-0")])]);
}
