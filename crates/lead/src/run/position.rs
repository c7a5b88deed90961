//! The state that the trial has reached, and what has become of saving it. It is known once every pod has restored,
//! moves on with each iteration, and is what the ending judges.

use std::{collections::BTreeSet, mem};

use cultivar_model::{CheckpointId, Ending, Metrics, Progress, summarize_metrics};
use serde_json::Value;

use super::{history::History, orders::RunOrders, origin::Origin, pairing::Pair};
use crate::{
    job::Snapshot,
    retention::{CheckpointSet, Policy},
};

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Position {
    iteration: u64,
    metrics: Metrics,
    /// The state has moved on since `metrics` were measured.
    mid_iteration: bool,
    /// Its score, if that came in the report before.
    earlier_score: Option<Value>,
    /// The rest of that report.
    earlier_metrics: Metrics,
    /// The ranks that offered a checkpoint of it.
    offered_by: BTreeSet<usize>,
    /// Committed, or on its way.
    saved_as: Option<CheckpointId>,
    save_failure: Option<String>,
    /// The program has said that no report follows.
    last: bool,
    /// It was found to be at the iteration limit, which may have been raised since.
    at_limit: bool,
    /// Why a stop rule ends the trial here.
    stop_reason: Option<String>,
    /// The processes can't go on from here.
    leaving: bool,
    /// It came from a donor, and the program has yet to show that it could load it.
    untried_clone: bool,
}

impl Position {
    pub fn new(iteration: u64, metrics: Metrics) -> Self {
        Self { iteration, metrics, ..Self::default() }
    }

    /// A state that was saved in the middle of an iteration has no metrics, so those of `last_row` stand in.
    pub fn restored(origin: &Origin, state: Snapshot, last_row: Option<Metrics>) -> Self {
        let mid_iteration = state.metrics.is_empty();
        let metrics = if mid_iteration { last_row.unwrap_or_default() } else { state.metrics };
        Self {
            mid_iteration,
            saved_as: if let Origin::Own(id) = origin { Some(*id) } else { None },
            untried_clone: matches!(origin, Origin::Donor(_)),
            ..Self::new(state.iteration, metrics)
        }
    }

    pub fn move_to_report(&mut self, metrics: Metrics, last: bool, offered_by: BTreeSet<usize>, pair: Option<Pair>) {
        let (earlier_score, saved_as) = match pair {
            Some(Pair::EarlierScore(score)) => (Some(score), None),
            Some(Pair::EarlierOffer) => (None, self.saved_as),
            None => (None, None),
        };
        let earlier_metrics = if earlier_score.is_some() { mem::take(&mut self.metrics) } else { Metrics::new() };
        *self = Self {
            earlier_score,
            earlier_metrics,
            offered_by,
            saved_as,
            last,
            ..Self::new(self.iteration + 1, metrics)
        };
    }

    /// The processes are leaving in the middle of the next iteration.
    pub fn move_past_report(&mut self, offered_by: BTreeSet<usize>) {
        let (metrics, stop_reason) = (mem::take(&mut self.metrics), self.stop_reason.take());
        *self =
            Self { mid_iteration: true, leaving: true, offered_by, stop_reason, ..Self::new(self.iteration, metrics) };
    }

    /// The processes can't go on, and have nothing whole to save.
    pub fn leave_unsaved(&mut self) {
        (self.leaving, self.offered_by) = (true, BTreeSet::new());
    }

    pub fn note_stop_reason(&mut self, reason: Option<String>) {
        self.stop_reason = reason;
    }

    /// Asked before new settings replace the old.
    pub fn note_limit(&mut self, orders: &RunOrders) {
        self.at_limit = self.has_met_limit(orders);
    }

    pub fn note_save(&mut self, id: CheckpointId) {
        self.saved_as = Some(id);
    }

    /// A save of this state could not even begin.
    pub fn note_unsavable(&mut self, cause: String) {
        self.save_failure = Some(cause);
    }

    /// The save that failed may be of an earlier state, which says nothing of this one.
    pub fn note_failed_save(&mut self, id: CheckpointId, cause: String) {
        if self.saved_as.take_if(|saved| *saved == id).is_some() {
            self.save_failure = Some(cause);
        }
    }

    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// The metrics, if they were measured of this very state.
    pub fn measured(&self) -> Option<&Metrics> {
        Some(&self.metrics).filter(|_| !self.mid_iteration)
    }

    pub fn score(&self, orders: &RunOrders) -> Option<f64> {
        self.objective_value(orders)?.as_f64()
    }

    /// The same, if it may be called best.
    pub fn feasible_score(&self, orders: &RunOrders) -> Option<f64> {
        if orders.assessor().is_idle() { self.score(orders) } else { orders.feasible_score(&self.snapshot(orders)) }
    }

    /// What the objective was of this very state, be it no finite number.
    pub fn objective_value(&self, orders: &RunOrders) -> Option<&Value> {
        self.measured()?.get(&orders.objective()?.metric).or(self.earlier_score.as_ref())
    }

    pub fn snapshot(&self, orders: &RunOrders) -> Snapshot {
        // Further objectives and constraints go with the score.
        let mut metrics = if orders.assessor().is_idle() { Metrics::new() } else { self.earlier_metrics.clone() };
        metrics.extend(self.measured().cloned().unwrap_or_default());
        metrics.extend(orders.objective().map(|objective| objective.metric.clone()).zip(self.earlier_score.clone()));
        Snapshot { iteration: self.iteration, metrics, params: orders.spec().parameters.clone() }
    }

    /// All that the state itself can tell.
    pub fn progress(
        &self,
        checkpoints: &CheckpointSet,
        policy: Policy,
        history: &History,
        orders: &RunOrders,
    ) -> Progress {
        let ((latest, saved), tally) = (checkpoints.latest_and_best(policy), history.tally());
        let best_others = match saved.as_ref().and_then(|best| best.checkpoint) {
            Some(id) => policy.assessor.others(&checkpoints.committed()[&id].metrics),
            None => tally.best_others.clone(),
        };
        let objective = policy.objective.filter(|_| !policy.assessor.is_idle());
        let assessment = objective.and_then(|it| policy.assessor.assess(it, self.snapshot(orders).measured()));
        Progress {
            iteration: self.iteration,
            from: history.start(),
            from_run: history.start_run(),
            metrics: summarize_metrics(&self.metrics, policy.objective.map(|objective| objective.metric.as_str())),
            latest,
            best: saved.or_else(|| tally.best.clone()),
            best_others,
            assessment: assessment.or_else(|| tally.assessment.clone()),
            ..Progress::default()
        }
    }

    /// Leaving now would lose nothing.
    pub fn can_pause(&self, orders: &RunOrders) -> bool {
        self.saved_as.is_some() || self.has_unsaved_offer(orders)
    }

    /// A misspelt objective should not have to wait for the trial's end to be noticed.
    pub fn missing_objective(&self, orders: &RunOrders, history: &History) -> Option<String> {
        /// Some programs evaluate only every so often.
        const PATIENCE: u64 = 10;
        history.never_reported(&orders.objective().filter(|_| self.iteration > PATIENCE)?.metric)
    }

    pub fn offered_by(&self) -> &BTreeSet<usize> {
        &self.offered_by
    }

    pub fn saved_as(&self) -> Option<CheckpointId> {
        self.saved_as
    }

    pub fn save_failure(&self) -> Option<&str> {
        self.save_failure.as_deref()
    }

    /// The last report's offer was passed over, as nothing called for it at the time.
    pub fn has_unsaved_offer(&self, orders: &RunOrders) -> bool {
        let untried = self.saved_as.is_none() && self.save_failure.is_none();
        untried && !self.offered_by.is_empty() && orders.has_storage()
    }

    pub fn is_last(&self) -> bool {
        self.last
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving
    }

    pub fn is_untried_clone(&self) -> bool {
        self.untried_clone
    }

    pub fn has_met_limit(&self, orders: &RunOrders) -> bool {
        self.at_limit || orders.is_limit(self.iteration)
    }

    /// How the trial ends where it stands, if it does.
    pub fn final_ending(&self, orders: &RunOrders) -> Option<Ending> {
        if orders.is_limit(self.iteration) {
            return Some(Ending::Completed);
        }
        self.stopped()
    }

    pub fn stopped(&self) -> Option<Ending> {
        self.stop_reason.clone().map(|reason| Ending::Stopped { reason })
    }
}
