//! The rows of a trial's `result.json`, which has Ray Tune's field names.

use std::collections::BTreeMap;

use cultivar_protocol::Metrics;
use serde_json::{Map, Value};

use crate::output::words::count;

pub const TRIAL: &str = "trial_id";
pub const ITERATION: &str = "training_iteration";
pub const CONFIG: &str = "config";
/// The fields that every row has, beside its parameters and metrics.
pub const STANDARD: [&str; 6] = [TRIAL, ITERATION, "date", "timestamp", "time_this_iter_s", "time_total_s"];
/// Goes before a metric that has one of those names.
const ESCAPE: &str = "metrics/";

pub type Row = Map<String, Value>;

/// The rows that can be read, and a warning if some can't.
pub fn parse(trial: &str, file: &[u8]) -> (Vec<Row>, Option<String>) {
    let lines: Vec<_> = file.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
    let rows = lines.iter().filter_map(|line| serde_json::from_slice::<Row>(line).ok());
    let rows: Vec<_> = rows.filter(|row| row.get(ITERATION).is_some_and(Value::is_u64)).collect();
    let lost = lines.len() - rows.len();
    (rows, (lost > 0).then(|| format!("{trial}: {} of result.json can't be read", count(lost, "line"))))
}

fn is_reserved(name: &str) -> bool {
    name == CONFIG || STANDARD.contains(&name)
}

fn needs_escape(name: &str) -> bool {
    is_reserved(name.trim_start_matches(ESCAPE))
}

/// The field that holds a metric.
pub fn field_of(metric: &str) -> String {
    if needs_escape(metric) { format!("{ESCAPE}{metric}") } else { metric.to_owned() }
}

/// The row's iteration, and its metrics under the names that they were reported with.
pub fn report(row: Row) -> (u64, Metrics) {
    let iteration = row.get(ITERATION).and_then(Value::as_u64).unwrap_or_default();
    let reported = |name: String| if needs_escape(&name) { name[ESCAPE.len()..].to_owned() } else { name };
    let metrics = row.into_iter().filter(|(name, _)| !is_reserved(name));
    (iteration, metrics.map(|(name, value)| (reported(name), value)).collect())
}

/// Spreads objects into `outer/inner` names, as `progress.csv` does. One that would take a name in use stays whole.
pub fn flatten<'a>(fields: impl IntoIterator<Item = (&'a String, &'a Value)>) -> BTreeMap<String, &'a Value> {
    spread(fields.into_iter().map(|(name, value)| (name.clone(), value)).collect())
}

fn spread(mut flat: BTreeMap<String, &Value>) -> BTreeMap<String, &Value> {
    let objects: Vec<_> = flat.iter().filter_map(|(name, value)| Some((name.clone(), value.as_object()?))).collect();
    for (outer, object) in objects {
        let inner = spread(object.iter().map(|(name, value)| (name.clone(), value)).collect());
        let inner: Vec<_> = inner.into_iter().map(|(name, value)| (format!("{outer}/{name}"), value)).collect();
        if !inner.iter().any(|(name, _)| flat.contains_key(name)) {
            flat.remove(&outer);
            flat.extend(inner);
        }
    }
    flat
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_damaged_line_costs_only_itself_and_metrics_get_their_names_back() {
        let file = br#"{"training_iteration": 2, "date": "x", "metrics/date": 1, "metrics/loss": 3, "config": {}}
            {"training_iteration": 3, "lo
            {"loss": 1}
        "#;
        let (mut rows, warning) = parse("tour-0", file);
        assert_eq!(warning.unwrap(), "tour-0: 2 lines of result.json can't be read");
        assert_eq!(json!(report(rows.remove(0))), json!([2, {"date": 1, "metrics/loss": 3}]));
    }
}
