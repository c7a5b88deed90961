//! Reported values, including those that JSON has no number for.

use std::collections::BTreeMap;

use serde_json::{Number, Value};

use crate::{
    checksums,
    text::{clip, json_size},
};

const SUMMARY_METRICS: usize = 64;
pub(crate) const SUMMARY_TEXT_BYTES: usize = 256;
const SUMMARY_BYTES: usize = 16 << 10;

/// One report's values by name. Numbers go through [`metric_value`]; text stays text.
pub type Metrics = BTreeMap<String, Value>;

/// Encodes a number, spelling the non-finite ones `"NaN"`, `"Infinity"` and `"-Infinity"`.
pub fn metric_value(number: f64) -> Value {
    match Number::from_f64(number) {
        Some(finite) => Value::Number(finite),
        None if number.is_nan() => "NaN".into(),
        None if number > 0.0 => "Infinity".into(),
        None => "-Infinity".into(),
    }
}

/// The metric's value if it can be ranked: present, a number, and finite.
pub fn score(metrics: &Metrics, name: &str) -> Option<f64> {
    metrics.get(name)?.as_f64()
}

/// Whether a reported value is a number, finite or not.
pub fn is_number(value: &Value) -> bool {
    value.is_number() || matches!(value.as_str(), Some("NaN" | "Infinity" | "-Infinity"))
}

/// The objective, the checksums, and as many other metrics as a status shows. Lists and maps become text, so it is never deep.
pub fn summarize_metrics(metrics: &Metrics, objective: Option<&str>) -> Metrics {
    let small = |value: &Value| match value {
        Value::String(text) => clip(text, SUMMARY_TEXT_BYTES).into(),
        Value::Array(_) | Value::Object(_) => clip(&value.to_string(), SUMMARY_TEXT_BYTES).into(),
        _ => value.clone(),
    };
    let shown = metrics.iter().filter(|(name, _)| name.len() <= SUMMARY_TEXT_BYTES).take(SUMMARY_METRICS);
    let summarize = |(name, value): (&String, &Value)| (name.clone(), small(value));
    let mut bytes = 0;
    let fits = |metric: &(String, Value)| {
        bytes += json_size(metric);
        bytes <= SUMMARY_BYTES
    };
    let objective = objective.and_then(|name| metrics.get_key_value(name));
    shown.map(summarize).take_while(fits).chain(checksums::among(metrics).chain(objective).map(summarize)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_finite_values_are_spelled_out_and_give_no_score() {
        for (number, text) in [(f64::NAN, "NaN"), (f64::INFINITY, "Infinity"), (f64::NEG_INFINITY, "-Infinity")] {
            let metrics = Metrics::from([("loss".to_owned(), metric_value(number))]);
            assert_eq!(metrics["loss"], text);
            assert_eq!(score(&metrics, "loss"), None);
        }
    }

    #[test]
    fn a_summary_has_the_checksums_however_many_metrics_come_before_them() {
        let mut metrics: Metrics = (0..100).map(|class| (format!("accuracy/{class}"), 1.into())).collect();
        metrics.extend([("checksum/a.csv".to_owned(), "f1".into()), ("checksums".to_owned(), "f2".into())]);
        let summary = summarize_metrics(&metrics, None);
        assert_eq!(checksums::among(&summary).collect::<Vec<_>>(), [(&"checksum/a.csv".to_owned(), &"f1".into())]);
    }

    #[test]
    fn whole_numbers_are_scores() {
        assert_eq!(score(&Metrics::from([("loss".to_owned(), 3.into())]), "loss"), Some(3.0));
    }
}
