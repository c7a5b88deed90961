//! A trial's reports, and the result files made from them.
//!
//! A store can't append, so the files are always written whole. Each row is encoded once, when it is pushed, and a
//! write only joins the pieces.

mod events;
#[cfg(test)]
mod fuzz;

use std::sync::Arc;

pub use cultivar_model::results::Row;
use cultivar_model::{
    Params,
    results::{
        json,
        table::{Columns, Line},
    },
};

use crate::{Result, Store, document, key};

const RESULT: &str = "result.json";
const PROGRESS: &str = "progress.csv";
const PARAMS: &str = "params.json";
/// One name for good, or TensorBoard would show each rewrite as more points.
const EVENTS: &str = "events.out.tfevents.0.cultivar";
pub(crate) const FILES: [&str; 4] = [RESULT, PROGRESS, PARAMS, EVENTS];

#[derive(Debug, PartialEq)]
struct Entry {
    row: Row,
    total_ms: u64,
    json: Vec<u8>,
    csv: Line,
    event: Vec<u8>,
}

/// Rows in rising order of iteration. A clone shares them, so one can be written while the original grows.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    trial: String,
    entries: Vec<Arc<Entry>>,
    columns: Columns,
    unreadable_lines: usize,
}

impl History {
    pub fn new(trial: &str) -> Self {
        Self { trial: trial.to_owned(), entries: Vec::new(), columns: Columns::default(), unreadable_lines: 0 }
    }

    /// Reads the trial's `result.json`, if it has one.
    pub async fn load(store: &Store, trial_folder: &str) -> Result<Self> {
        let folder = key::normalize(trial_folder)?;
        let mut history = Self::new(folder.rsplit_once('/').map_or(&*folder, |(_, trial)| trial));
        let bytes = store.get(&format!("{folder}/{RESULT}")).await?.unwrap_or_default();
        for line in bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            match json::decode(line) {
                Some(row) => history.push(row),
                None => history.unreadable_lines += 1,
            }
        }
        Ok(history)
    }

    /// How many lines [`Self::load`] had to leave out. They are gone after the next write.
    pub fn unreadable_lines(&self) -> usize {
        self.unreadable_lines
    }

    /// Drops the rows after `iteration`.
    pub fn roll_back(&mut self, iteration: u64) {
        self.keep_first(self.entries.partition_point(|entry| entry.row.iteration <= iteration));
    }

    /// Adds a row in place of any from its iteration on, so that each iteration appears once.
    pub fn push(&mut self, row: Row) {
        self.keep_first(self.entries.partition_point(|entry| entry.row.iteration < row.iteration));
        let total_ms = self.entries.last().map_or(0, |last| last.total_ms).saturating_add(row.duration_ms);
        let fields = json::fields(&self.trial, &row, total_ms);
        let (json, csv) = (json::encode(&fields, &row.params), self.columns.encode(&fields));
        self.entries.push(Arc::new(Entry { event: events::encode(&row), row, total_ms, json, csv }));
    }

    fn keep_first(&mut self, count: usize) {
        if count < self.entries.len() {
            self.entries.truncate(count);
            self.columns.roll_back(self.entries.last().map(|last| &last.csv));
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.entries.iter().map(|entry| &entry.row)
    }

    /// Writes `result.json` alone. It must hold a checkpoint's rows before that checkpoint is committed.
    pub async fn write_results(&self, store: &Store, trial_folder: &str) -> Result<()> {
        let lines: Vec<_> = self.entries.iter().map(|entry| entry.json.as_slice()).collect();
        store.put(&format!("{trial_folder}/{RESULT}"), lines.concat()).await
    }

    /// Writes every result file. `params` are the trial's present values.
    pub async fn write_all(&self, store: &Store, trial_folder: &str, params: &Params) -> Result<()> {
        let put = |name, bytes: Vec<u8>| async move { store.put(&format!("{trial_folder}/{name}"), bytes).await };
        futures::try_join!(
            self.write_results(store, trial_folder),
            put(PROGRESS, self.columns.file(self.entries.iter().map(|entry| &entry.csv))),
            put(EVENTS, events::file(self.entries.iter().map(|entry| entry.event.as_slice()))),
            put(PARAMS, document::pretty(params)),
        )
        .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use cultivar_model::{Metrics, metric_value};

    use super::*;

    fn history(losses: &[f64]) -> History {
        let mut history = History::new("tour-0");
        for (iteration, &loss) in (1..).zip(losses) {
            let metrics = Metrics::from([("loss".into(), metric_value(loss))]);
            history.push(Row { iteration, metrics, params: Params::new(), at_ms: 0, duration_ms: 1 });
        }
        history
    }

    #[test]
    fn a_rollback_leaves_no_trace_of_later_rows() {
        let mut longer = history(&[1.0, 2.0]);
        let metrics = Metrics::from([("late".into(), 1.into())]);
        longer.push(Row { iteration: 3, metrics, params: Params::new(), at_ms: 0, duration_ms: 1 });
        longer.roll_back(2);
        assert_eq!(longer, history(&[1.0, 2.0]));
        longer.roll_back(0);
        assert_eq!(longer, history(&[]));
    }

    #[test]
    fn a_repeated_iteration_replaces_the_rows_from_there_on() {
        let mut repeated = history(&[1.0, 2.0, 3.0]);
        repeated.push(history(&[1.0, 5.0]).rows().last().unwrap().clone());
        assert_eq!(repeated, history(&[1.0, 5.0]));
    }
}
