//! Whether the trial has done all that is asked of it: the goal, its time, and the stop rules. The iteration asks after
//! each report, before it decides whether to save.

use cultivar_model::{Metrics, StopRules};
use cultivar_tuning::stopping::{Finding, Rules, Watch};

use super::{history::History, orders::RunOrders, position::Position};
use crate::effects::{Effects, Millis, describe_span};

#[derive(Default)]
pub struct Stopper {
    /// What `rules` was compiled from. The spec's may be edited while the trial runs.
    source: StopRules,
    rules: Rules,
    watch: Watch,
    /// Why the trial stops at its next report.
    put_off: Option<String>,
}

/// When the program will next offer a checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    /// It has for this state, or there is none to wait for.
    NotAwaited,
    /// With the next report, and of this same state.
    Next,
    Later,
}

impl Stopper {
    /// One that remembers this of the reports before the run.
    pub fn remembering(watch: Watch) -> Self {
        Self { watch, ..Self::default() }
    }

    /// Applies the rules to the report that the trial stands at. Its `row` lacks a score that it has by pairing.
    pub fn judge(
        &mut self,
        position: &mut Position,
        row: Option<&Metrics>,
        offer: Offer,
        orders: &RunOrders,
        history: &History,
        effects: &mut Effects,
    ) {
        self.follow(&orders.settings().stop);
        let due = self.put_off.take();
        let Some(metrics) = position.measured().map(|measured| row.unwrap_or(measured)) else {
            if due.is_some() {
                position.note_stop_reason(due);
            }
            return;
        };
        let by_rule = match self.rules.check(&mut self.watch, position.iteration(), &orders.spec().parameters, metrics)
        {
            Some(Finding::Stop(reason)) => Some(reason),
            Some(Finding::Warning(warning)) => {
                orders.notice("StopRuleSkipped", warning, effects);
                None
            }
            None => None,
        };
        // A score with no checkpoint behind it doesn't stand for a trial that has some.
        let goal = goal_reached(position, orders).filter(|_| offer == Offer::NotAwaited);
        let mut reason = goal.or(by_rule).or_else(|| time_spent(orders, history));
        if offer == Offer::Next && due.is_none() {
            self.put_off = reason.take();
        }
        let overdue = deadline(orders, history).filter(|(left, _)| *left == 0).map(|(_, reason)| reason);
        position.note_stop_reason(due.or(reason).or(overdue));
    }

    /// A misspelt metric stops nothing, so this is the only sign of it.
    pub fn warn_of_idle_rules(&self, orders: &RunOrders, effects: &mut Effects) {
        for warning in self.rules.never_evaluated(&self.watch) {
            orders.notice("StopRuleSkipped", warning, effects);
        }
    }

    fn follow(&mut self, source: &StopRules) {
        if self.source != *source {
            // The operator names a rule that doesn't compile, and has the trial leave.
            self.rules = Rules::compile(&source.when, source.plateau.clone()).unwrap_or_default();
            self.source = source.clone();
        }
    }
}

fn goal_reached(position: &Position, orders: &RunOrders) -> Option<String> {
    let (goal, objective, score) =
        (orders.settings().stop.goal?, orders.objective()?, position.feasible_score(orders)?);
    let reached = objective.mode.reaches(score, goal);
    reached.then(|| format!("{} reached the goal of {goal}", objective.metric))
}

fn time_spent(orders: &RunOrders, history: &History) -> Option<String> {
    let limit = orders.settings().stop.training_ms.filter(|limit| history.training_time_after(0) >= *limit)?;
    Some(format!("it has trained for its stop.trialTime of {}", describe_span(limit)))
}

/// How long the next iteration may take, and why the trial stops then.
pub fn deadline(orders: &RunOrders, history: &History) -> Option<(Millis, String)> {
    let limit = orders.settings().stop.deadline_ms?;
    let reason = format!("it has run for its stop.trialDeadline of {}", describe_span(limit));
    Some((limit.saturating_sub(history.training_time_after(0)), reason))
}
