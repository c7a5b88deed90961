//! Whether the trial has done all that is asked of it: the iteration limit, the goal, its time, and the stop rules.

use cultivar_model::{Ending, StopRules};
use cultivar_tuning::stopping::{Finding, Rules, Watch};

use super::TrialRun;
use crate::effects::{Effects, describe_span};

#[derive(Default)]
pub struct Stopper {
    /// What `rules` was compiled from. The spec's may be edited while the trial runs.
    source: StopRules,
    rules: Rules,
    watch: Watch,
}

impl Stopper {
    fn follow(&mut self, source: &StopRules) {
        if self.source != *source {
            // The operator names a rule that doesn't compile, and has the trial leave.
            self.rules = Rules::compile(&source.when, source.plateau.clone()).unwrap_or_default();
            self.source = source.clone();
        }
    }
}

impl TrialRun {
    pub(super) fn is_limit(&self, iteration: u64) -> bool {
        self.settings.iterations.is_some_and(|limit| iteration >= limit)
    }

    /// Asked before new settings replace the old.
    pub(super) fn note_limit(&mut self) {
        if self.position.is_some() {
            self.position_mut().at_limit = self.has_met_limit();
        }
    }

    pub(super) fn has_met_limit(&self) -> bool {
        self.position().at_limit || self.is_limit(self.iteration())
    }

    /// How the trial ends where it stands, if it does.
    pub(super) fn final_ending(&self) -> Option<Ending> {
        if self.is_limit(self.iteration()) {
            return Some(Ending::Completed);
        }
        self.position().stop_reason.clone().map(|reason| Ending::Stopped { reason })
    }

    /// Whether the report of `iteration`, which is still to come, may be the last.
    pub(super) fn may_end_at(&self, iteration: u64) -> bool {
        self.is_limit(iteration) || self.settings.stop != StopRules::default()
    }

    /// Shows the rules the stored reports that came before `iteration`.
    pub(super) fn recall_before(&mut self, iteration: u64) {
        self.stopper.follow(&self.settings.stop);
        for row in self.history.stored().iter().take_while(|row| row.iteration < iteration) {
            self.stopper.rules.recall(&mut self.stopper.watch, &row.metrics);
        }
    }

    /// Applies the rules to the report that the trial stands at.
    pub(super) fn judge(&mut self, effects: &mut Effects) {
        self.stopper.follow(&self.settings.stop);
        let Some(position) = self.position.as_ref().filter(|position| !position.mid_iteration) else { return };
        let Stopper { rules, watch, .. } = &mut self.stopper;
        let by_rule = match rules.check(watch, position.iteration, &self.assignment.params, &position.metrics) {
            Some(Finding::Stop(reason)) => Some(reason),
            Some(Finding::Warning(warning)) => {
                self.notice("StopRuleSkipped", warning, effects);
                None
            }
            None => None,
        };
        self.position_mut().stop_reason = self.goal_reached().or(by_rule).or_else(|| self.time_spent());
    }

    fn goal_reached(&self) -> Option<String> {
        let (goal, objective, score) = (self.settings.stop.goal?, self.settings.objective.as_ref()?, self.score()?);
        let reached = objective.mode.reaches(score, goal);
        reached.then(|| format!("{} reached the goal of {goal}", objective.metric))
    }

    fn time_spent(&self) -> Option<String> {
        let limit = self.settings.stop.training_ms.filter(|limit| self.history.training_time_after(0) >= *limit)?;
        Some(format!("it has trained for its stop.trialTime of {}", describe_span(limit)))
    }

    /// A misspelt metric stops nothing, so this is the only sign of it.
    pub(super) fn warn_of_idle_rules(&self, effects: &mut Effects) {
        for warning in self.stopper.rules.never_evaluated(&self.stopper.watch) {
            self.notice("StopRuleSkipped", warning, effects);
        }
    }
}
