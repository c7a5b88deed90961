//! What messages have in common: counts, numbers, changed parameters, and a limit to their size.

use std::{borrow::Cow, collections::BTreeSet};

use serde_json::Value;

use crate::Params;

/// Stands in the store and in reports for a value that may be a secret.
pub const WITHHELD: &str = "<withheld>";

/// `1 trial`, `2 trials`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Five significant digits. Status fields keep the exact value.
pub fn rounded(number: f64) -> String {
    let short: f64 = format!("{number:.4e}").parse().unwrap_or(number);
    format!("{short:?}").trim_end_matches(".0").to_owned()
}

/// `lr 0.1 -> 0.12, momentum unset -> 0.9`, with exact values where `show` makes two alike. Nothing if none differs.
pub fn changes(old: &Params, new: &Params, show: impl Fn(&Value) -> String) -> Option<String> {
    let show = |value: Option<&Value>| value.map_or_else(|| "unset".to_owned(), &show);
    let names: BTreeSet<_> = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    let change = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) if show(Some(old)) == show(Some(new)) => format!("{name} {old} -> {new}"),
        (old, new) => format!("{name} {} -> {}", show(old), show(new)),
    };
    (!names.is_empty()).then(|| names.into_iter().map(change).collect::<Vec<_>>().join(", "))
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

/// How many bytes it takes in an object or a message.
pub fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).expect("every key is a string").len()
}

/// [Clips](clip) a text so that it takes at most twice `limit` bytes as JSON, where a control character takes six.
pub fn fit(text: &mut String, limit: usize) {
    let clipped = clip(text, limit);
    *text = if json_size(&clipped) > 2 * limit { clip(text, limit / 3) } else { clipped }.into_owned();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_rounding_would_hide_is_shown_exactly() {
        let params = |lr: f64, decay: f64| Params::from([("lr".into(), lr.into()), ("decay".into(), decay.into())]);
        let shown = changes(&params(0.1, 0.5), &params(0.100_000_1, 0.123_456), |it| rounded(it.as_f64().unwrap()));
        assert_eq!(shown.unwrap(), "decay 0.5 -> 0.12346, lr 0.1 -> 0.1000001");
    }

    #[test]
    fn a_long_text_keeps_both_ends_within_the_limit() {
        let text = format!("cause {} point", "é".repeat(500));
        let clipped = clip(&text, 100);
        assert!(clipped.len() <= 100 && clipped.starts_with("cause ") && clipped.ends_with(" point"), "{clipped}");
    }
}
