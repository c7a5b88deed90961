//! A trial's rows all at once, for programs that can afford the memory. The agent never holds them like this.

use cultivar_model::{
    Params,
    results::{Row, json},
};

use super::{FOLDER, Log, RESULT, files::Files, lines};
use crate::{Result, Store, key};

/// Rows in rising order of iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    trial: String,
    rows: Vec<Row>,
    unreadable_lines: usize,
}

impl History {
    pub fn new(trial: &str) -> Self {
        Self { trial: trial.to_owned(), rows: Vec::new(), unreadable_lines: 0 }
    }

    /// Reads the trial's rows, if it has any.
    pub async fn load(store: &Store, trial_folder: &str) -> Result<Self> {
        let folder = key::normalize(trial_folder)?;
        let mut history = Self::new(folder.rsplit_once('/').map_or(&*folder, |(_, trial)| trial));
        let mut log = Log::open(store, &folder).await?;
        if log.end().is_none() {
            history.read(&store.get(&log.key(RESULT)).await?.unwrap_or_default());
            return Ok(history);
        }
        let damage = log.for_each_page(|page| {
            history.read(page);
            Ok(())
        });
        history.unreadable_lines += damage.await?.len();
        Ok(history)
    }

    fn read(&mut self, text: &[u8]) {
        for line in lines::split(text).filter(|line| !line.trim_ascii().is_empty()) {
            match json::decode(line) {
                Some(row) => self.push(row),
                None => self.unreadable_lines += 1,
            }
        }
    }

    /// How many lines [`Self::load`] had to leave out, a damaged stretch of the log counting as one. They are gone
    /// after the next write.
    pub fn unreadable_lines(&self) -> usize {
        self.unreadable_lines
    }

    /// Drops the rows after `iteration`.
    pub fn roll_back(&mut self, iteration: u64) {
        self.rows.truncate(self.rows.partition_point(|row| row.iteration <= iteration));
    }

    /// Adds a row in place of any from its iteration on, so that each iteration appears once.
    pub fn push(&mut self, row: Row) {
        self.rows.truncate(self.rows.partition_point(|other| other.iteration < row.iteration));
        self.rows.push(row);
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter()
    }

    fn lines(&self) -> Vec<u8> {
        let (mut lines, mut total_ms) = (Vec::new(), 0_u64);
        for row in &self.rows {
            total_ms = total_ms.saturating_add(row.duration_ms);
            lines.extend(json::line(&self.trial, row, total_ms));
        }
        lines
    }

    /// Writes `result.json` alone, which takes the place of the trial's log.
    pub async fn write_results(&self, store: &Store, trial_folder: &str) -> Result<()> {
        store.put(&format!("{trial_folder}/{RESULT}"), self.lines()).await?;
        store.delete_folder(&format!("{trial_folder}/{FOLDER}")).await
    }

    /// Writes every result file, in place of the trial's log. `params` are the trial's present values.
    pub async fn write_all(&self, store: &Store, trial_folder: &str, params: &Params) -> Result<()> {
        Files::of_lines(store, &self.lines(), true)?.write(&Log::unlisted(store, trial_folder), params).await?;
        store.delete_folder(&format!("{trial_folder}/{FOLDER}")).await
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
