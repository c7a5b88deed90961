//! Rows and parameters in the forms, and within the limits, that MLflow takes. No I/O.

use cultivar_model::{
    Params, is_number,
    results::{Row, table::flatten},
};
use cultivar_protocol::substitution::render;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_KEY: usize = 250;
/// Of a parameter, on servers before 2.8.
const MAX_VALUE: usize = 500;
/// A request may hold 1,000 things in all, and 100 parameters or tags.
const METRICS_AT_ONCE: usize = 800;
const PAIRS_AT_ONCE: usize = 100;

/// The last row that the server has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub iteration: u64,
    pub at_ms: u64,
}

impl Mark {
    /// A trial that has gone back repeats iterations at a later time. The server ignores a point that it has.
    pub fn precedes(self, row: &Row) -> bool {
        row.iteration > self.iteration || row.at_ms >= self.at_ms
    }
}

#[derive(Default)]
pub struct Batch {
    metrics: Vec<Value>,
    params: Vec<Value>,
    tags: Vec<Value>,
}

impl Batch {
    pub fn metric(&mut self, name: &str, value: &Value, step: u64, at_ms: u64) {
        let value = match value {
            Value::Bool(flag) => u8::from(*flag).into(),
            _ if is_number(value) => value.clone(),
            _ => return,
        };
        self.metrics.push(json!({"key": key(name), "value": value, "step": step, "timestamp": at_ms}));
    }

    /// `with_params` shows a schedule, as in TensorBoard.
    pub fn row(&mut self, row: &Row, with_params: bool) {
        for (name, value) in flatten(row.metrics.iter().map(|(name, value)| (name.as_str(), value))) {
            self.metric(&name, value, row.iteration, row.at_ms);
        }
        for (name, value) in row.params.iter().filter(|_| with_params) {
            self.metric(&format!("params/{name}"), value, row.iteration, row.at_ms);
        }
    }

    /// Under `config/`, so that the program's own `log_param`, which may spell a number otherwise, meets no refusal.
    /// One that the server has with another value can't be changed, and gets a tag.
    pub fn params(&mut self, params: &Params, logged: &[(String, String)]) {
        for (name, value) in params {
            let (name, value) = (key(&format!("config/{name}")), clip(&render(value), MAX_VALUE));
            match logged.iter().find(|(logged, _)| *logged == name) {
                None => self.params.push(json!({"key": name, "value": value})),
                Some((_, logged)) if *logged == value => {}
                Some(_) => self.tag(&format!("cultivar.edited/{name}"), &value),
            }
        }
    }

    pub fn tag(&mut self, name: &str, value: &str) {
        self.tags.push(json!({"key": key(name), "value": value}));
    }

    /// Tags come last.
    pub fn requests(&self, run_id: &str) -> Vec<Value> {
        let mut requests: Vec<_> =
            self.metrics.chunks(METRICS_AT_ONCE).map(|it| json!({"run_id": run_id, "metrics": it})).collect();
        for (kind, pairs) in [("params", &self.params), ("tags", &self.tags)] {
            for pairs in pairs.chunks(PAIRS_AT_ONCE) {
                match requests.last_mut().filter(|last| last.get(kind).is_none()) {
                    Some(last) => last[kind] = pairs.into(),
                    None => requests.push(json!({"run_id": run_id, kind: pairs})),
                }
            }
        }
        requests
    }
}

/// MLflow refuses a whole request for one name that has other signs, or that isn't a plain relative path.
fn key(name: &str) -> String {
    let allowed = |sign: char| if sign.is_alphanumeric() || "_-. /".contains(sign) { sign } else { '_' };
    let name: String = name.chars().take(MAX_KEY - 10).map(allowed).collect();
    let plain = |part: &str| {
        if part.is_empty() || part == "." || part.starts_with("..") { format!("_{part}") } else { part.into() }
    };
    clip(&name.split('/').map(plain).collect::<Vec<_>>().join("/"), MAX_KEY)
}

fn clip(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.into() } else { text.chars().take(most - 3).chain("...".chars()).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_request_is_over_the_servers_limits_and_the_tags_come_last() {
        let mut batch = Batch::default();
        (0..1700).for_each(|step| batch.metric("loss", &json!(1), step, 0));
        batch.params(&(0..128).map(|n| (format!("p{n}"), json!(n))).collect(), &[("config/p0".into(), "7".into())]);
        let count =
            |request: &Value| ["metrics", "params", "tags"].map(|kind| request[kind].as_array().map_or(0, Vec::len));
        let requests = batch.requests("id");
        assert_eq!(
            requests.iter().map(count).collect::<Vec<_>>(),
            [[800, 0, 0], [800, 0, 0], [100, 100, 0], [0, 27, 1]]
        );
        assert_eq!(requests[3]["tags"], json!([{"key": "cultivar.edited/config/p0", "value": "0"}]));
    }
}
