//! Wording shared by status messages and Events.

use std::collections::BTreeSet;

use cultivar_model::Params;
pub use cultivar_model::text::{clip, json_size};
use serde_json::Value;

/// The most bytes in a status message.
pub const MESSAGE_LIMIT: usize = 4096;

/// `1 trial`, `2 trials`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Five significant digits. Status fields keep the exact value.
pub fn rounded(number: f64) -> String {
    let short: f64 = format!("{number:.4e}").parse().unwrap_or(number);
    format!("{short:?}").trim_end_matches(".0").to_owned()
}

/// `lr 0.1 -> 0.12, momentum unset -> 0.9`.
pub fn describe_changes(old: &Params, new: &Params) -> String {
    let show = |value: Option<&Value>| match value {
        Some(Value::Number(number)) if number.is_f64() => number.as_f64().map(rounded).unwrap_or_default(),
        Some(value) => value.to_string(),
        None => "unset".to_owned(),
    };
    let names: BTreeSet<_> = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    let change = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) if show(Some(old)) == show(Some(new)) => format!("{name} {old} -> {new}"),
        (old, new) => format!("{name} {} -> {}", show(old), show(new)),
    };
    let changes: Vec<_> = names.into_iter().map(change).collect();
    if changes.is_empty() { "the same parameters".to_owned() } else { changes.join(", ") }
}
