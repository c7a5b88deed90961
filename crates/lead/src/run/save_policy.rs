//! Whether a report's checkpoint is wanted for its own sake, which the iteration asks before and after each report. The
//! end, a barrier and an interrupt want one regardless.

use cultivar_model::Objective;
use cultivar_protocol::{Settings, peer::Command};

use super::{orders::RunOrders, origin::Origin, ranks::RankSet};
use crate::{
    effects::{Effects, Millis},
    job::Snapshot,
};

#[derive(Default)]
pub struct SaveTriggers {
    saved_iteration: u64,
    saved_at: Millis,
    best_saved: Option<f64>,
    /// A wanted checkpoint was not offered or not stored, so the next offer is taken.
    owed: bool,
    /// What the ranks were last told that `wants-checkpoint` answers.
    announced: Option<bool>,
    /// Unknown until the program has offered a checkpoint, or passed up a report for which one was wanted.
    program_offers: Option<bool>,
}

impl SaveTriggers {
    pub fn new<'a>(
        origin: &Origin,
        start: &Snapshot,
        now: Millis,
        checkpoints: impl Iterator<Item = &'a Snapshot>,
        orders: &RunOrders,
    ) -> Self {
        let mut triggers = Self::default();
        for state in checkpoints {
            triggers.note_save(state, now, orders);
        }
        let program_offers = (!origin.starts_over()).then_some(true);
        Self { saved_iteration: counted_as(start, orders), saved_at: now, program_offers, ..triggers }
    }

    pub fn program_offers(&self) -> Option<bool> {
        self.program_offers
    }

    pub fn has_announced_wish(&self) -> bool {
        self.announced == Some(true)
    }

    /// Tells the ranks what `wants-checkpoint` answers, if that has changed.
    pub fn announce(&mut self, wants_checkpoint: bool, ranks: &RankSet, effects: &mut Effects) {
        if self.announced.replace(wants_checkpoint) != Some(wants_checkpoint) {
            ranks.tell_live(&Command::Expect { wants_checkpoint }, effects);
        }
    }

    pub fn note_report(&mut self, offered: bool) {
        if offered {
            self.program_offers = Some(true);
        } else if self.has_announced_wish() {
            self.program_offers.get_or_insert(false);
        }
    }

    pub fn owe(&mut self) {
        self.owed = true;
    }

    pub fn note_save(&mut self, state: &Snapshot, now: Millis, orders: &RunOrders) {
        (self.saved_iteration, self.saved_at, self.owed) = (counted_as(state, orders), now, false);
        let score = orders.feasible_score(state);
        if self.improves(score, orders.objective()) {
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

/// The iteration that `every` counts on from. A save between two evaluations, as at an interrupt, would otherwise put all
/// later ones there too.
fn counted_as(state: &Snapshot, orders: &RunOrders) -> u64 {
    let is_unscored = orders.objective().is_some_and(|objective| !state.metrics.contains_key(&objective.metric));
    state.iteration - state.iteration.checked_rem(orders.settings().save.every).filter(|_| is_unscored).unwrap_or(0)
}
