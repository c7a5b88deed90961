//! Lines of `result.json`, with Ray Tune's field names.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serializer;
use serde_json::{Map, Value, json};

use super::Row;
use crate::{Metrics, Params};

/// The fields that every row has, ahead of its metrics.
pub const STANDARD: [&str; 6] = [ITERATION, TRIAL, "date", TIMESTAMP, DURATION, "time_total_s"];
pub const ITERATION: &str = "training_iteration";
pub const TRIAL: &str = "trial_id";
const TIMESTAMP: &str = "timestamp";
const DURATION: &str = "time_this_iter_s";
pub const CONFIG: &str = "config";
/// Goes before a metric that has one of those names.
pub const ESCAPE: &str = "metrics/";

/// A row's names and values, all but its parameters.
pub type Fields<'a> = Vec<(Cow<'a, str>, Value)>;

/// A line's fields as they are stored, its parameters among them.
pub type StoredRow = Map<String, Value>;

fn is_reserved(name: &str) -> bool {
    name == CONFIG || STANDARD.contains(&name)
}

/// Also true of a name that looks escaped already, so that escaping can always be undone.
fn needs_escape(name: &str) -> bool {
    is_reserved(name.trim_start_matches(ESCAPE))
}

/// The field that holds a metric.
pub fn field_of(metric: &str) -> Cow<'_, str> {
    if needs_escape(metric) { format!("{ESCAPE}{metric}").into() } else { metric.into() }
}

#[expect(clippy::cast_precision_loss, reason = "exact for 285,000 years of milliseconds")]
pub fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

pub fn fields<'a>(trial: &str, row: &'a Row, total_ms: u64) -> Fields<'a> {
    let at = i64::try_from(row.at_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok()).unwrap_or_default();
    let standard = [
        json!(row.iteration),
        json!(trial),
        json!(at.strftime("%Y-%m-%d_%H-%M-%S").to_string()),
        json!(at.as_second()),
        json!(seconds(row.duration_ms)),
        json!(seconds(total_ms)),
    ];
    let metrics = row.metrics.iter().map(|(name, value)| (field_of(name), value.clone()));
    STANDARD.into_iter().map(Cow::from).zip(standard).chain(metrics).collect()
}

pub fn encode(fields: &Fields, params: &Params) -> Vec<u8> {
    let config = json!(params);
    let entries = fields.iter().map(|(name, value)| (name.as_ref(), value)).chain([(CONFIG, &config)]);
    let mut line = Vec::new();
    serde_json::Serializer::new(&mut line).collect_map(entries).expect("every key is a string");
    line.push(b'\n');
    line
}

/// `total_ms` is the time that this row and all before it took.
pub fn line(trial: &str, row: &Row, total_ms: u64) -> Vec<u8> {
    encode(&fields(trial, row, total_ms), &row.params)
}

/// A line's iteration and fields. That is enough to show it, while [`decode`] needs every field to write it again.
pub fn parse(line: &[u8]) -> Option<(u64, StoredRow)> {
    let fields: StoredRow = serde_json::from_slice(line).ok()?;
    Some((fields.get(ITERATION)?.as_u64()?, fields))
}

pub fn decode(line: &[u8]) -> Option<Row> {
    to_row(parse(line)?.1)
}

pub fn to_row(mut fields: StoredRow) -> Option<Row> {
    let iteration = fields.get(ITERATION)?.as_u64()?;
    let at_ms = fields.get(TIMESTAMP)?.as_u64()?.checked_mul(1000)?;
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "rounded first, and it saturates")]
    let duration_ms = (fields.get(DURATION)?.as_f64()? * 1000.0).round() as u64;
    let params = serde_json::from_value(fields.remove(CONFIG)?).ok()?;
    Some(Row { iteration, metrics: metrics(fields), params, at_ms, duration_ms })
}

/// A row's metrics, under the names that they were reported with.
pub fn metrics(fields: StoredRow) -> Metrics {
    fields
        .into_iter()
        .filter(|(name, _)| !is_reserved(name))
        .map(|(name, value)| (if needs_escape(&name) { name[ESCAPE.len()..].to_owned() } else { name }, value))
        .collect()
}
