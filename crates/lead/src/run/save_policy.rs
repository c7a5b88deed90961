//! Whether a report's checkpoint is wanted for its own sake. The end, a barrier and an interrupt want one regardless.

use cultivar_model::{Objective, score};
use cultivar_protocol::Settings;

use crate::{effects::Millis, job::Snapshot};

#[derive(Default)]
pub struct SaveTriggers {
    saved_iteration: u64,
    saved_at: Millis,
    best_saved: Option<f64>,
    /// A wanted checkpoint was not offered or not stored, so the next offer is taken.
    pub owed: bool,
    /// What the ranks were last told that `wants-checkpoint` answers.
    pub announced: Option<bool>,
    /// Unknown until the program has offered a checkpoint, or passed up a report for which one was wanted.
    pub program_offers: Option<bool>,
}

impl SaveTriggers {
    pub fn new<'a>(
        iteration: u64,
        now: Millis,
        checkpoints: impl Iterator<Item = &'a Snapshot>,
        objective: Option<&Objective>,
    ) -> Self {
        let mut triggers = Self::default();
        for state in checkpoints {
            triggers.note_save(state, now, objective);
        }
        Self { saved_iteration: iteration, saved_at: now, ..triggers }
    }

    pub fn note_save(&mut self, state: &Snapshot, now: Millis, objective: Option<&Objective>) {
        (self.saved_iteration, self.saved_at, self.owed) = (state.iteration, now, false);
        let score = objective.and_then(|objective| score(&state.metrics, &objective.metric));
        if self.improves(score, objective) {
            self.best_saved = score;
        }
    }

    pub fn wants(&self, iteration: u64, score: Option<f64>, now: Millis, settings: &Settings) -> bool {
        self.is_time(iteration, now, settings)
            || (settings.save.on_improvement && self.improves(score, settings.objective.as_ref()))
    }

    /// Asked before the score is known.
    pub fn may_want(&self, iteration: u64, now: Millis, settings: &Settings) -> bool {
        self.is_time(iteration, now, settings) || settings.save.on_improvement
    }

    fn is_time(&self, iteration: u64, now: Millis, settings: &Settings) -> bool {
        let has_passed = |elapsed, span| span > 0 && elapsed >= span;
        self.owed
            || has_passed(iteration - self.saved_iteration, settings.save.every)
            || has_passed(now - self.saved_at, settings.save.period_ms)
    }

    fn improves(&self, score: Option<f64>, objective: Option<&Objective>) -> bool {
        objective.zip(score).is_some_and(|(objective, score)| objective.mode.beats(score, self.best_saved))
    }
}
