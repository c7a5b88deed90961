//! Wording shared by status messages and Events.

use std::{borrow::Cow, collections::BTreeSet};

use cultivar_tuning::Params;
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
    let changes: Vec<_> =
        names.into_iter().map(|name| format!("{name} {} -> {}", show(old.get(name)), show(new.get(name)))).collect();
    if changes.is_empty() { "the same parameters".to_owned() } else { changes.join(", ") }
}

/// Cuts the middle out of a text that is over `limit` bytes. A cause leads a message, and a traceback's point ends it.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const GAP: &str = " … ";
    if text.len() <= limit {
        return text.into();
    }
    let room = limit - GAP.len();
    let (head, tail) = (room / 3, room - room / 3);
    format!("{}{GAP}{}", &text[..text.floor_char_boundary(head)], &text[text.ceil_char_boundary(text.len() - tail)..])
        .into()
}

/// How many bytes it takes in an object.
pub fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).expect("API types have only string keys").len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_both_ends_within_the_limit() {
        let text = format!("cause {} point", "é".repeat(500));
        let clipped = clip(&text, 100);
        assert!(clipped.len() <= 100 && clipped.starts_with("cause ") && clipped.ends_with(" point"), "{clipped}");
    }
}
