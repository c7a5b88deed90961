//! Numbers, durations and lists, for people.

use std::time::Duration;

use cultivar_model::text;
pub use cultivar_model::text::count;
use cultivar_protocol::substitution::render;
use serde_json::Value;

/// Text as it is, whole numbers in full, and others to five significant digits, as in status messages.
pub fn rounded(value: &Value) -> String {
    match value.as_f64().filter(|number| value.is_f64() && number.fract() != 0.0) {
        Some(number) => text::rounded(number),
        None if value.is_f64() => value.to_string().trim_end_matches(".0").to_owned(),
        None => exact(value),
    }
}

/// As a program gets it: text bare, and anything else as JSON.
pub fn exact(value: &Value) -> String {
    render(value).into_owned()
}

/// The two largest units, as in kubectl's ages: `45s`, `3m20s`, `2h5m`, `3d4h`.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (large, small) = match seconds {
        0..60 => return format!("{seconds}s"),
        60..3600 => ((seconds / 60, 'm'), (seconds % 60, 's')),
        3600..86_400 => ((seconds / 3600, 'h'), (seconds % 3600 / 60, 'm')),
        _ => ((seconds / 86_400, 'd'), (seconds % 86_400 / 3600, 'h')),
    };
    [large, small]
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(n, unit)| format!("{n}{unit}"))
        .collect::<Vec<_>>()
        .concat()
}

/// The first few, with commas.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<_> = names.into_iter().collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        all => format!("{} and {} more", names[..SHOWN].join(", "), all - SHOWN),
    }
}

/// A clause to end a message with, or nothing if no name is close.
pub fn suggestion<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let distances = names.into_iter().map(|name| (strsim::damerau_levenshtein(wanted, name), name));
    let closest = distances.min().filter(|(distance, _)| *distance <= wanted.len().div_ceil(3));
    closest.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fractions_are_rounded_and_counts_are_not() {
        let shown = [json!(0.123_456_7), json!(1.234_567e-7), json!(1_234_567), json!(1_234_567.0), json!(0.999_999)];
        assert_eq!(shown.each_ref().map(rounded), ["0.12346", "1.2346e-7", "1234567", "1234567", "1"]);
    }

    #[test]
    fn a_span_has_two_units_at_most() {
        let shown = [0, 59, 60, 200, 7500, 273_600].map(|seconds| span(Duration::from_secs(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m", "3m20s", "2h5m", "3d4h"]);
    }
}
