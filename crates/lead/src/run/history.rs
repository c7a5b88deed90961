//! The rows that the store doesn't have yet, and what must be known of those that it has. The survey fills it,
//! the restore takes it back, each iteration adds to it, and the writer takes what is new.

use std::{collections::BTreeSet, mem};

use cultivar_model::{Best, Metrics, Objective, Score, results::Row, score};

use crate::{
    effects::{Effects, Millis},
    job::HistoryChange,
};

/// Each rewrite sends the whole history, so they grow rarer as it grows longer.
const FIRST_INTERVAL: Millis = 1_000;
const LONGEST_INTERVAL: Millis = 120_000;
const NAMES_LISTED: usize = 30;

#[derive(Default)]
pub struct History {
    /// Only until the run knows where it starts.
    stored: Vec<Row>,
    unwritten: HistoryChange,
    /// `unwritten` is not to be applied until the run has something to add.
    deferred: bool,
    grown: bool,
    rewrite_at: Option<Millis>,
    interval: Millis,
    best: Option<Best>,
    /// Each iteration, and the time that it and all before it took.
    clock: Vec<(u64, Millis)>,
    /// Every metric that the trial has reported.
    names: BTreeSet<String>,
    /// The iteration that the run began after.
    start: Option<u64>,
    /// How far the restore went back, and why.
    setback: Option<String>,
}

impl History {
    pub fn take_stored(&mut self, rows: Vec<Row>) {
        for row in &rows {
            self.note_names(&row.metrics);
        }
        self.stored = rows;
    }

    pub fn stored(&self) -> &[Row] {
        &self.stored
    }

    /// How long the iterations after this one took.
    pub fn training_time_after(&self, iteration: u64) -> Millis {
        let total = |clock: &[(u64, Millis)]| clock.last().map_or(0, |(_, total)| *total);
        total(&self.clock) - total(&self.clock[..self.clock.partition_point(|(done, _)| *done <= iteration)])
    }

    pub fn last_stored_iteration(&self) -> u64 {
        self.stored.last().map_or(0, |row| row.iteration)
    }

    /// Drops the rows after `iteration`, and returns the metrics of the last one left.
    pub fn go_back_to(&mut self, iteration: u64, objective: Option<&Objective>) -> Option<Metrics> {
        self.start = Some(iteration);
        self.unwritten.roll_back_to = (self.last_stored_iteration() > iteration).then_some(iteration);
        let mut rows = mem::take(&mut self.stored);
        rows.retain(|row| row.iteration <= iteration);
        for row in &rows {
            self.count(row, objective);
        }
        rows.pop().map(|row| row.metrics)
    }

    pub fn start(&self) -> Option<u64> {
        self.start
    }

    pub fn note_setback(&mut self, setback: String) {
        self.setback = Some(setback);
    }

    pub fn setback(&self) -> Option<&str> {
        self.setback.as_deref()
    }

    pub fn defer_rollback(&mut self) {
        self.deferred = true;
    }

    pub fn append(&mut self, row: Row, objective: Option<&Objective>) {
        self.note_names(&row.metrics);
        self.count(&row, objective);
        self.rewrite_at.get_or_insert(row.at_ms + self.interval.max(FIRST_INTERVAL));
        self.unwritten.rows.push(row);
        (self.deferred, self.grown) = (false, true);
    }

    pub fn note_names(&mut self, metrics: &Metrics) {
        for name in metrics.keys() {
            if !self.names.contains(name) {
                self.names.insert(name.clone());
            }
        }
    }

    fn count(&mut self, row: &Row, objective: Option<&Objective>) {
        self.clock.push((row.iteration, self.training_time_after(0) + row.duration_ms));
        let Some(objective) = objective else { return };
        let score = score(&row.metrics, &objective.metric);
        let takes_over = match objective.score {
            Score::Best => {
                score.is_some_and(|score| objective.mode.beats(score, self.best.as_ref().map(|best| best.score)))
            }
            Score::Last => row.metrics.contains_key(&objective.metric),
        };
        if takes_over {
            let params = row.params.clone();
            self.best = score.map(|score| Best { score, iteration: row.iteration, params, checkpoint: None });
        }
    }

    /// The report that stands for the trial.
    pub fn best(&self) -> Option<&Best> {
        self.best.as_ref()
    }

    /// Says so if the trial has never reported `metric`, with what it has reported.
    pub fn never_reported(&self, metric: &str) -> Option<String> {
        if self.names.contains(metric) {
            return None;
        }
        let listed: Vec<_> = self.names.iter().take(NAMES_LISTED).map(|name| format!("{name:?}")).collect();
        let seen = match self.names.len() {
            0 => "no metrics at all".to_owned(),
            1..=NAMES_LISTED => listed.join(", "),
            all => format!("{} and {} more", listed.join(", "), all - NAMES_LISTED),
        };
        Some(format!("the objective {metric:?} was never reported; the trial reported {seen}"))
    }

    /// Whether this run has added a row.
    pub fn has_grown(&self) -> bool {
        self.grown
    }

    pub fn has_unwritten_rows(&self) -> bool {
        !self.unwritten.rows.is_empty()
    }

    pub fn is_rewrite_due(&self, effects: &mut Effects) -> bool {
        self.rewrite_at.is_some_and(|time| effects.reached(time))
    }

    pub fn take_for_commit(&mut self) -> HistoryChange {
        mem::take(&mut self.unwritten)
    }

    pub fn take_for_rewrite(&mut self) -> HistoryChange {
        self.rewrite_at = None;
        self.interval = (2 * self.interval.max(FIRST_INTERVAL)).min(LONGEST_INTERVAL);
        if self.deferred { HistoryChange::default() } else { mem::take(&mut self.unwritten) }
    }
}
