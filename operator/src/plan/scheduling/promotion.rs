//! `asha.promote`: a free slot goes to the best trial that is paused at a rung, before any new one.
//!
//! ```text
//! pruning holds it at its rung ──> it saves and leaves ──> parked ──> promoted: its barrier moves on
//!                                                                └──> dropped: it is stopped, and its checkpoints go
//! ```

use std::sync::Arc;

use cultivar_api::{Entry, Trial};
use cultivar_tuning::scheduler::Fate;

use super::barrier;
use crate::{
    plan::{
        budget::Budget,
        halt, population,
        step::{Edit, Step},
        transitions,
    },
    view::{TrialExt, View, evidence},
};

pub fn promote(view: &View) -> Vec<Step> {
    let parked = || view.live_trials().filter(|trial| trial.is_parked() && !trial.is_to_stop());
    let active = view.active_trials().count();
    let mut room = view.parallelism().saturating_sub(active);
    // Each pause frees a slot, so nothing is missed while there is none.
    if room == 0 || parked().next().is_none() || !view.is_open() || !halt::is_active(view) {
        return Vec::new();
    }
    let entrants = evidence::entrants(view);
    let Some(contest) = view.contest(&entrants) else { return Vec::new() };
    let mut budget = Budget::of(view);
    // The cost in GPU time is an estimate, and mustn't leave a search with no finished model.
    let mut is_last_chance = active == 0 && view.counts().succeeded == 0;
    let mut steps = Vec::new();
    for (index, fate) in contest.review(population::still_to_create(view) > 0) {
        let Some(trial) = parked().find(|trial| view.ordinal(trial) == index) else { continue };
        let is_exempt = fate == Fate::Promote && std::mem::take(&mut is_last_chance);
        let limit = budget.as_ref().filter(|_| !is_exempt);
        steps.extend(match (fate, limit.and_then(|budget| budget.refusal(trial))) {
            (Fate::Drop(reason), _) | (Fate::Promote, Some(reason)) => stop(view, trial, reason),
            (Fate::Promote, None) if room > 0 && limit.is_none_or(|budget| budget.covers(trial)) => {
                room -= 1;
                if let Some(budget) = &mut budget {
                    budget.promise(trial);
                }
                release(trial)
            }
            (Fate::Promote | Fate::Wait, _) => None,
        });
    }
    steps
}

fn stop(view: &View, trial: &Arc<Trial>, reason: String) -> Option<Step> {
    let mut edit = Edit::of(trial);
    edit.trial.state_mut().stop_reason = Some(reason);
    transitions::stop(view, &mut edit);
    edit.into_step()
}

fn release(trial: &Arc<Trial>) -> Option<Step> {
    let mut edit = Edit::of(trial);
    let last =
        trial.record().curve.last().map(|it| Entry { iteration: it.iteration, score: it.score, checkpoint: None });
    edit.trial.record_mut().held = false;
    barrier::pass(&mut edit.trial, last.unwrap_or_default());
    "promoted, and waiting for a worker group".clone_into(&mut edit.trial.state_mut().message);
    edit.into_step()
}
