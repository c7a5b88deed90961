//! When an Experiment must not go on. Each cause is derived afresh, so correcting the spec lifts it.

use super::{budget, claim, sources};
use crate::{
    text::{count, rounded},
    view::{Obstacle, TrialExt, View},
};

/// With no `failures.maxFailedTrials`: this many failures before any sign of life end the Experiment.
const HOPELESS_START: u32 = 5;

pub fn cause(view: &View) -> Option<Obstacle> {
    if let Some(error) = view.spec_error() {
        return Some(Obstacle::new("InvalidSpec", error));
    }
    claim::conflict(view).or_else(|| sources::refusal(view)).or_else(|| too_many_failures(view))
}

/// Why the Experiment needs no more training, though it has not failed.
pub fn early_end(view: &View) -> Option<String> {
    if view.spec().stop.experiment_time().is_some_and(|limit| view.active_time() >= limit) {
        return Some("stop.experimentTime has passed".to_owned());
    }
    goal_reached(view).or_else(|| budget::spent(view))
}

fn goal_reached(view: &View) -> Option<String> {
    let goal = view.spec().objective.as_ref()?.goal?;
    let winner =
        view.notable_trials().filter(|trial| view.compiled.reaches_goal(trial)).min_by_key(|trial| trial.name())?;
    Some(format!("{} reached the goal of {}", winner.name(), rounded(goal)))
}

/// Trials may be made and started.
pub fn is_active(view: &View) -> bool {
    !view.spec().suspend && !view.is_deleted() && cause(view).is_none()
}

/// The earliest failure, in a form that can follow a headline.
pub fn first_failure(view: &View) -> String {
    let first =
        view.notable_trials().filter(|trial| trial.has_failed()).min_by_key(|trial| view.compiled.end_order(trial));
    first.map(|trial| format!("{}: {}", trial.name(), trial.state().message)).unwrap_or_default()
}

fn too_many_failures(view: &View) -> Option<Obstacle> {
    let failures = view.counts().failed;
    let trials = count(failures, "trial");
    let headline = if let Some(limit) = view.spec().failures.max_failed_trials {
        let exceeded = failures > u64::from(limit);
        exceeded.then(|| format!("{trials} failed, more than failures.maxFailedTrials ({limit}) allows"))?
    } else {
        let enough = u64::from(HOPELESS_START.max(view.spec().parallelism));
        let hopeless = failures >= enough && !view.notable_trials().any(|trial| trial.shows_life());
        hopeless.then(|| format!("the first {trials} all failed (set failures.maxFailedTrials to go on regardless)"))?
    };
    Some(Obstacle::new("TooManyFailures", format!("{headline}; {}", first_failure(view))))
}
