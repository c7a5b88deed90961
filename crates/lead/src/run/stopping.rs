//! Whether the trial has done all that is asked of it: the goal, its time, and the stop rules. The iteration asks after
//! each report, before it decides whether to save.

use cultivar_model::StopRules;
use cultivar_tuning::stopping::{Finding, Rules, Watch};

use super::{history::History, orders::RunOrders, position::Position};
use crate::effects::{Effects, Millis, describe_span};

#[derive(Default)]
pub struct Stopper {
    /// What `rules` was compiled from. The spec's may be edited while the trial runs.
    source: StopRules,
    rules: Rules,
    watch: Watch,
}

impl Stopper {
    /// One that remembers this of the reports before the run.
    pub fn remembering(watch: Watch) -> Self {
        Self { watch, ..Self::default() }
    }

    /// Applies the rules to the report that the trial stands at.
    pub fn judge(&mut self, position: &mut Position, orders: &RunOrders, history: &History, effects: &mut Effects) {
        self.follow(&orders.settings().stop);
        let Some(metrics) = position.measured() else { return };
        let by_rule = match self.rules.check(&mut self.watch, position.iteration(), &orders.spec().parameters, metrics)
        {
            Some(Finding::Stop(reason)) => Some(reason),
            Some(Finding::Warning(warning)) => {
                orders.notice("StopRuleSkipped", warning, effects);
                None
            }
            None => None,
        };
        let reason = goal_reached(position, orders).or(by_rule).or_else(|| time_spent(orders, history));
        let reason =
            reason.or_else(|| deadline(orders, history).filter(|(left, _)| *left == 0).map(|(_, reason)| reason));
        position.note_stop_reason(reason);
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
