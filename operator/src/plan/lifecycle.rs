//! Ends the trials that are to stop, and lets ended ones go on after an edit.

use std::sync::Arc;

use cultivar_api::{Restart, Trial, TrialPhase};

use super::{
    budget::Budget,
    halt,
    step::{Edit, Event, Step},
    transitions,
};
use crate::view::{TrialExt, View};

/// Passes the Experiment's goal, time limit or budget on to the trials that are still alive.
pub fn stop_all_if_done(view: &View) -> Vec<Step> {
    let Some(reason) = halt::early_end(view).filter(|_| view.is_open()) else { return Vec::new() };
    let stop = |trial| {
        let mut edit = Edit::of(trial);
        edit.trial.state_mut().stop_reason = Some(reason.clone());
        // One that is paused at a rung has lost to nobody, and keeps its checkpoints.
        transitions::release_hold(edit.trial.state_mut());
        edit.into_step()
    };
    // One that is completing has nothing left to be kept from.
    let is_completing = |it: &Trial| {
        it.worker().is_some() && view.spec().iteration_limit().is_some_and(|limit| it.state().iteration >= limit)
    };
    view.live_trials()
        .filter(|trial| trial.state().stop_reason.is_none() && !is_completing(trial))
        .filter_map(stop)
        .collect()
}

pub fn follow_edits(view: &View) -> Vec<Step> {
    if !view.is_open() {
        return Vec::new();
    }
    let follow = |trial: &Arc<Trial>| {
        let mut edit;
        // A running trial is told to leave first, and comes here once it has saved.
        if trial.is_to_stop() && !trial.has_ended() && trial.worker().is_none() {
            edit = Edit::of(trial);
            transitions::stop(view, &mut edit);
        } else {
            let reason = view.compiled.reason_to_go_on(trial).filter(|_| !has_succeeded(trial))?;
            edit = Edit::of(trial);
            revive(view, &mut edit, reason);
        }
        edit.into_step()
    };
    view.trials.iter().filter_map(follow).chain(extend(view)).collect()
}

/// After `stop.iterations` was raised, the best first. One that couldn't finish stays as it is: to be cut off would stop
/// it for good.
fn extend(view: &View) -> Vec<Step> {
    let mut short: Vec<_> = short_of_the_limit(view).collect();
    if short.is_empty() || halt::early_end(view).is_some() {
        return Vec::new();
    }
    short.sort_by(|a, b| view.compiled.compare(b, a));
    let mut budget = Budget::of(view);
    let go_on = |trial: &Arc<Trial>| {
        if let Some(budget) = &mut budget {
            budget.covers(trial).then(|| budget.promise(trial))?;
        }
        let mut edit = Edit::of(trial);
        revive(view, &mut edit, view.compiled.reason_to_go_on(trial)?);
        edit.into_step()
    };
    short.into_iter().filter_map(go_on).collect()
}

/// Those that succeeded at a `stop.iterations` which has been raised since.
pub fn short_of_the_limit(view: &View) -> impl Iterator<Item = &Arc<Trial>> {
    view.trials.iter().filter(|trial| has_succeeded(trial) && view.compiled.reason_to_go_on(trial).is_some())
}

fn has_succeeded(trial: &Trial) -> bool {
    trial.state().phase == TrialPhase::Succeeded
}

fn revive(view: &View, edit: &mut Edit, reason: &str) {
    let fresh_retries = view.compiled.setup_changed(&edit.trial);
    let parameters = edit.trial.parameters().clone();
    let status = edit.trial.state_mut();
    if status.run > 0 {
        status.parameters = Some(parameters);
    }
    if fresh_retries {
        status.failures = 0;
    }
    if status.phase == TrialPhase::Failed {
        let cause = status.failure.as_ref().map_or("it had failed", |failure| &failure.summary);
        status.restart = Some(Restart { cause: cause.to_owned(), not_before: None });
    }
    let message = format!("going on, because {reason}");
    (status.phase, status.end) = (TrialPhase::Pending, None);
    transitions::release_hold(status);
    status.message.clone_from(&message);
    edit.announce_on_trial(Event::normal("Continued", message));
}
