//! Where a trial waits for the operator's decision.

use cultivar_model::Arrival;
use cultivar_protocol::control::{Barrier, Due, Need};

use super::{Stage, Step, TrialRun};

impl TrialRun {
    /// The barrier that holds the trial where it stands. None holds one that is ending anyway.
    pub(super) fn barrier(&self) -> Option<Barrier> {
        let (barrier, position) = (self.terms?.barrier?, self.position());
        let due = match barrier.due {
            Due::Iteration(iteration) => position.iteration >= iteration,
            Due::TrainingTime { since, ms } => self.history.training_time_after(since) >= ms,
        };
        let metric = self.settings.objective.as_ref().map(|objective| &objective.metric);
        let has_score = !position.mid_iteration && metric.is_some_and(|name| position.metrics.contains_key(name));
        let decidable = barrier.need == Need::Checkpoint || has_score;
        (due && decidable && self.final_ending().is_none()).then_some(barrier)
    }

    pub(super) fn barrier_needs_checkpoint(&self) -> bool {
        self.barrier().is_some_and(|barrier| barrier.need == Need::Checkpoint)
    }

    /// Whether a barrier may hold the report of `iteration`, which is still to come.
    pub(super) fn may_wait_at(&self, iteration: u64) -> bool {
        self.terms.and_then(|terms| terms.barrier).is_some_and(|barrier| match barrier.due {
            Due::Iteration(due) => iteration >= due,
            Due::TrainingTime { .. } => true,
        })
    }

    /// Present while the trial waits at the barrier with all that the decision needs.
    pub(super) fn arrival(&self) -> Option<Arrival> {
        let held = matches!((&self.stage, &self.step), (Stage::Parked, _) | (Stage::Training, Step::Deciding));
        if !held || self.abort.is_some() {
            return None;
        }
        let barrier = self.barrier()?;
        let checkpoint = match barrier.need {
            Need::Checkpoint if !self.saves.is_empty() => return None,
            Need::Checkpoint => self.position().saved_as,
            Need::Score => None,
        };
        Some(Arrival { barrier: barrier.number, iteration: self.iteration(), score: self.score(), checkpoint })
    }
}
