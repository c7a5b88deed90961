//! When an Experiment must not go on. Each cause is derived afresh, so correcting the spec lifts it.

use cultivar_api::{Trial, TrialPhase};

use super::opening;
use crate::{
    text::{count, rounded},
    view::{Obstacle, TrialExt, View},
};

/// With no `failures.maxFailedTrials`: this many failures before any sign of life end the Experiment.
const HOPELESS_START: usize = 5;

pub fn cause(view: &View) -> Option<Obstacle> {
    if let Some(error) = view.spec_error() {
        return Some(Obstacle::new("InvalidSpec", error));
    }
    opening::conflict(view).or_else(|| too_many_failures(view))
}

/// Why the Experiment needs no more training, though it has not failed.
pub fn early_end(view: &View) -> Option<String> {
    if view.spec().stop.experiment_time().is_some_and(|limit| view.active_time() >= limit) {
        return Some("stop.experimentTime has passed".to_owned());
    }
    let objective = view.spec().objective.as_ref()?;
    let goal = objective.goal?;
    let reaches = |trial: &Trial| trial.state().best.as_ref().is_some_and(|best| objective.is_reached_by(best.value));
    let winner = view.trials.iter().find(|trial| reaches(trial))?;
    Some(format!("{} reached the goal of {}", winner.name(), rounded(goal)))
}

/// Trials may be made and started.
pub fn is_active(view: &View) -> bool {
    !view.spec().suspend && !view.is_deleted() && cause(view).is_none()
}

fn failed(view: &View) -> impl Iterator<Item = &Trial> {
    view.trials.iter().map(|trial| &**trial).filter(|trial| trial.state().phase == TrialPhase::Failed)
}

/// The earliest failure, in a form that can follow a headline.
pub fn first_failure(view: &View) -> String {
    let first = failed(view).min_by_key(|trial| (trial.end().map(|end| end.time.0), view.ordinal(trial)));
    first.map(|trial| format!("{}: {}", trial.name(), trial.state().message)).unwrap_or_default()
}

fn too_many_failures(view: &View) -> Option<Obstacle> {
    let failures = failed(view).count();
    let trials = count(failures as u64, "trial");
    let headline = if let Some(limit) = view.spec().failures.max_failed_trials {
        let exceeded = failures as u64 > u64::from(limit);
        exceeded.then(|| format!("{trials} failed, more than failures.maxFailedTrials ({limit}) allows"))?
    } else {
        let shows_life = |trial: &Trial| match trial.state().phase {
            TrialPhase::Failed => false,
            TrialPhase::Succeeded => true,
            _ => trial.state().iteration > 0,
        };
        let hopeless =
            failures >= HOPELESS_START.max(view.parallelism()) && !view.trials.iter().any(|trial| shows_life(trial));
        hopeless.then(|| format!("the first {trials} all failed (set failures.maxFailedTrials to go on regardless)"))?
    };
    Some(Obstacle::new("TooManyFailures", format!("{headline}; {}", first_failure(view))))
}
