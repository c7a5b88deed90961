//! The rows that the store doesn't have yet, and what must be known of those that it has. A recap fills it while the
//! pods restore, each iteration adds to it, and the writer takes what is new.

use std::{collections::VecDeque, mem};

use cultivar_model::{
    Metrics,
    results::{Change, Row, json},
};
use cultivar_protocol::control::Due;
use cultivar_tuning::stopping::Watch;

use super::orders::RunOrders;
use crate::{
    effects::{Effects, Millis},
    job::Snapshot,
    recap::{Query, Recap, Tally, Tick},
};

/// Rows that no checkpoint takes along are written soon at first, and then less often.
const FIRST_INTERVAL: Millis = 1_000;
const LONGEST_INTERVAL: Millis = 30_000;
/// So many are written without waiting for the interval.
const BATCH_BYTES: usize = 512 << 10;
/// With so many unwritten, training waits for the store. The agent lives within the program's memory limit.
const BACKLOG_BYTES: usize = 4 << 20;
/// A timed barrier is set where the trial waits, so it never counts from further back than this.
const TICKS_KEPT: usize = 256;
const NAMES_LISTED: usize = 30;

#[derive(Default)]
pub struct History {
    recall: Recall,
    recap: Recap,
    clock: VecDeque<Tick>,
    /// Present if the store's rows differ from the trial's.
    unwritten: Option<Change>,
    /// `unwritten` is not to be applied until the run has something to add.
    deferred: bool,
    grown: bool,
    flush_at: Option<Millis>,
    interval: Millis,
    /// The iteration that the run began after.
    start: Option<u64>,
    /// The trial's earlier run that saved that state.
    start_run: Option<u32>,
    /// How far the restore went back, and why.
    setback: Option<String>,
}

#[derive(Default)]
enum Recall {
    #[default]
    Idle,
    Wanted(Box<Query>),
    Asked,
}

impl History {
    /// Asks for a recap of the rows up to `state`, in place of any earlier one.
    pub fn recall(&mut self, state: &Snapshot, is_own: bool, orders: &RunOrders) {
        let is_measured = !state.metrics.is_empty();
        let query = Query { iteration: state.iteration, is_measured, has_row: is_own && is_measured, ..of_all(orders) };
        self.recall = if orders.has_storage() { Recall::Wanted(Box::new(query)) } else { Recall::Idle };
    }

    pub fn recall_all(&mut self, orders: &RunOrders) {
        self.recall = Recall::Wanted(Box::new(of_all(orders)));
    }

    /// Asks for a recap of the rows before the program's counter `name` came to `step`.
    pub fn recall_before(&mut self, name: &str, step: f64, orders: &RunOrders) {
        self.recall = Recall::Wanted(Box::new(Query { first_step: Some((name.to_owned(), step)), ..of_all(orders) }));
    }

    /// The last of the rows that stay.
    pub fn last_iteration(&self) -> u64 {
        self.recap.tally.last.0
    }

    pub fn is_recalling(&self) -> bool {
        !matches!(self.recall, Recall::Idle)
    }

    pub fn cancel_recall(&mut self) {
        self.recall = Recall::Idle;
    }

    pub fn take_query(&mut self) -> Option<Query> {
        let Recall::Wanted(query) = &mut self.recall else { return None };
        let query = mem::take(query);
        self.recall = Recall::Asked;
        Some(*query)
    }

    pub fn take_recap(&mut self, recap: Recap) {
        if matches!(self.recall, Recall::Asked) {
            (self.recall, self.clock, self.recap) = (Recall::Idle, [recap.tally.last].into(), recap);
            // A run that has found the trial complete restores nothing, and knew its start at once.
            if let Some(start) = self.start {
                self.go_back_to(start);
            }
        }
    }

    /// How long the iterations after this one took.
    pub fn training_time_after(&self, iteration: u64) -> Millis {
        let ticks = [&self.recap.mark].into_iter().chain(&self.clock);
        let before = ticks.filter(|(done, _)| *done <= iteration).map(|(_, total)| *total).max();
        self.recap.tally.last.1 - before.unwrap_or(0)
    }

    pub fn last_stored_iteration(&self) -> u64 {
        self.recap.reached
    }

    /// Drops the rows after `iteration`, which is the one that was recalled.
    pub fn go_back_to(&mut self, iteration: u64) {
        self.start = Some(iteration);
        let after = self.recap.tally.last.0;
        let rollback = Change { after, through: after, lines: Vec::new(), rolls_back: true };
        self.unwritten = (self.recap.reached > iteration).then_some(rollback);
    }

    /// The metrics of the last row that stays, and what the stop rules remember of those rows.
    pub fn take_memories(&mut self) -> (Option<Metrics>, Watch) {
        (self.recap.metrics.take(), mem::take(&mut self.recap.watch))
    }

    pub fn start(&self) -> Option<u64> {
        self.start
    }

    pub fn start_run(&self) -> Option<u32> {
        self.start_run
    }

    pub fn note_start_run(&mut self, number: u32) {
        self.start_run = Some(number);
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

    pub fn append(&mut self, row: &Row, orders: &RunOrders) {
        let after = self.recap.tally.last.0;
        self.recap.tally.add(row, orders.objective(), orders.assessor());
        self.clock.push_back(self.recap.tally.last);
        if self.clock.len() > TICKS_KEPT {
            let oldest = self.clock.pop_front().filter(|(done, _)| Some(*done) <= timed_since(orders));
            self.recap.mark = oldest.unwrap_or(self.recap.mark);
        }
        (self.deferred, self.grown) = (false, true);
        if orders.has_storage() {
            self.flush_at.get_or_insert(row.at_ms + self.interval.max(FIRST_INTERVAL));
            let none = Change { after, through: after, lines: Vec::new(), rolls_back: false };
            let change = self.unwritten.get_or_insert(none);
            change.lines.extend(json::line(&orders.assignment().trial, row, self.recap.tally.last.1));
            change.through = row.iteration;
        }
    }

    pub fn note_names(&mut self, metrics: &Metrics) {
        self.recap.tally.note_names(metrics);
    }

    pub fn tally(&self) -> &Tally {
        &self.recap.tally
    }

    /// Says so if the trial has never reported `metric`, with what it has reported.
    pub fn never_reported(&self, metric: &str) -> Option<String> {
        let names = &self.recap.tally.names;
        if names.contains(metric) {
            return None;
        }
        let listed: Vec<_> = names.iter().take(NAMES_LISTED).map(|name| format!("{name:?}")).collect();
        let seen = match names.len() {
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

    fn unwritten_bytes(&self) -> usize {
        self.unwritten.as_ref().map_or(0, |change| change.lines.len())
    }

    pub fn has_unwritten_rows(&self) -> bool {
        self.unwritten_bytes() > 0
    }

    pub fn has_room(&self) -> bool {
        self.unwritten_bytes() < BACKLOG_BYTES
    }

    pub fn is_flush_due(&self, effects: &mut Effects) -> bool {
        self.unwritten_bytes() >= BATCH_BYTES || self.flush_at.is_some_and(|time| effects.reached(time))
    }

    pub fn take_for_commit(&mut self) -> Option<Change> {
        self.unwritten.take()
    }

    pub fn take_for_flush(&mut self) -> Option<Change> {
        self.flush_at = None;
        self.interval = (2 * self.interval.max(FIRST_INTERVAL)).min(LONGEST_INTERVAL);
        self.unwritten.take_if(|_| !self.deferred)
    }
}

fn of_all(orders: &RunOrders) -> Query {
    Query {
        iteration: u64::MAX,
        objective: orders.objective().cloned(),
        criteria: orders.settings().criteria.clone(),
        stop: orders.settings().stop.clone(),
        since: timed_since(orders),
        ..Query::default()
    }
}

fn timed_since(orders: &RunOrders) -> Option<u64> {
    match orders.assignment().barrier?.due {
        Due::TrainingTime { since, .. } => Some(since),
        Due::Iteration(_) => None,
    }
}
