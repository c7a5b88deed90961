//! The ways in which a trial leaves its group: paused, queued again, or ended.

use cultivar_api::{Restart, Trial, TrialEnd, TrialPhase, TrialStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    losses,
    step::{Edit, Event},
    usage,
};
use crate::view::{TrialExt, View};

pub fn pause(trial: &mut Trial) {
    let message = match trial.entry() {
        Some(entry) => format!("waiting at iteration {} for the other members", entry.iteration),
        None if trial.record().held => {
            format!("paused at iteration {}, until it is among the best at its rung", trial.state().iteration)
        }
        None => format!("paused at iteration {}", trial.state().iteration),
    };
    let status = trial.state_mut();
    (status.phase, status.message, status.worker) = (TrialPhase::Paused, message, None);
}

pub fn requeue(trial: &mut Trial, message: String, restart: Option<Restart>) {
    let status = trial.state_mut();
    (status.phase, status.message, status.restart, status.worker) = (TrialPhase::Pending, message, restart, None);
    // The state that it was to stop at may be unsaved, so it goes back to its barrier and is judged again.
    status.stop_reason = None;
    release_hold(status);
}

/// Its next run arrives at the same rung, and is judged again.
pub fn release_hold(status: &mut TrialStatus) {
    if let Some(record) = &mut status.scheduler {
        record.held = false;
    }
}

/// Ends a trial that [is to stop](TrialExt::is_to_stop).
pub fn stop(view: &View, edit: &mut Edit) {
    let status = edit.trial.state();
    let reason = status.stop_reason.as_deref().unwrap_or("spec.stop is set");
    let message = format!("stopped at iteration {}: {reason}", status.iteration);
    edit.announce_on_trial(Event::normal("Stopped", &message));
    finish(view, &mut edit.trial, TrialPhase::Stopped, message);
}

pub fn finish<'a>(view: &View, trial: &'a mut Trial, phase: TrialPhase, message: String) -> &'a mut TrialEnd {
    let status = trial.state_mut();
    (status.phase, status.message, status.worker, status.restart) = (phase, message, None, None);
    status.stall = None;
    let infeasible = status.assessment.as_ref().filter(|latest| latest.feasible != Some(true));
    if let Some(latest) = infeasible.filter(|_| status.best.is_none() && phase != TrialPhase::Failed) {
        let broken =
            view.compiled.criteria.broken_by(latest).next().map(|constraint| format!("it breaks `{constraint}`"));
        let cause = broken.as_deref().unwrap_or("a constraint could not be worked out");
        status.message = format!("{}; it has no score, as {cause}", status.message);
    }
    losses::mention(status);
    if let Some(record) = &mut status.scheduler {
        record.withdraw();
    }
    let experiment_usage = view.spec().stop.gpu_hours.filter(|_| view.is_open()).map(|_| usage::so_far(view));
    status.end.insert(TrialEnd {
        experiment_usage,
        time: Time(view.now),
        at_limit: false,
        failed_setup: None,
        no_retry: None,
        discarded: false,
        unusable: Vec::new(),
        tracked: None,
        // A lead records a success itself. The other endings are decided here, and the store has yet to learn of them.
        // And the pod of an earlier attempt may have finished an upload that no run has seen.
        unsettled: (phase != TrialPhase::Succeeded
            || status.attempts > 1
            || status.cut_off
            || experiment_usage.is_some())
            && view.status().folder.is_some(),
    })
}
