//! `tracking.mlflow`: which lead copies what to the server, and the record of what has arrived.
//!
//! No other decision waits for it. What is left when the Experiment comes to rest is done by a helper pod.

use std::sync::Arc;

use cultivar_api::{ExperimentPhase, ExperimentStatus, TrackingStatus, Trial, TrialPhase, TrialStatus};
use cultivar_model::Params;
use cultivar_protocol::tracking::{End, Entry, Order, Report, State};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::SignedDuration};

use super::step::{Edit, Event, Step, Write};
use crate::{
    names,
    text::clip,
    view::{Group, PodExt, TrialExt, View},
};

const ENDED_AT_ONCE: usize = 32;
const MESSAGE_LIMIT: usize = 1024;
/// For how long a helper pod is kept for a server that takes nothing.
const PATIENCE: SignedDuration = SignedDuration::from_hours(24);

/// Only pods of the present spec know the server.
pub fn group<'a, 'v>(view: &View, groups: &'a [Group<'v>]) -> Option<&'a Group<'v>> {
    view.spec().mlflow()?;
    // The workers of a deleted Experiment are on their way out, and one must mark its runs as no longer running.
    let is_last_worker = |group: &Group| group.is_in_touch() && group.is_current() && !group.is_helper();
    groups.iter().find(|group| if view.is_deleted() { is_last_worker(group) } else { group.is_reachable() })
}

pub fn order(view: &View) -> Option<Order> {
    let (destination, status) = (view.compiled.mlflow.as_ref()?, view.status());
    if !view.is_open() || view.spec_error().is_some() || status.store.displaced_by.is_some() {
        return None;
    }
    // A trial's first start makes its run. The two would race, and one would have to delete its own.
    let is_starting = |it: &TrialStatus| (it.phase, it.attempts, it.iteration) == (TrialPhase::Running, 1, 0);
    let begun = view.live_trials().filter(|trial| trial.state().attempts > 0 && !is_starting(trial.state()));
    let mut trials: Vec<_> = begun.map(|trial| entry(trial)).collect();
    let live = trials.len();
    trials.extend(untracked(view).take(ENDED_AT_ONCE).map(|trial| entry(trial)));
    let experiment = experiment_entry(view);
    // A worker that is on its way out may yet make a run.
    let has_workers = || {
        let mut pods = view.groups().into_iter().filter(|group| !group.is_helper()).flat_map(|group| group.pods);
        pods.any(|pod| !pod.is_past_its_grace(view.now))
    };
    let is_last = !view.is_under_way() && trials.len() == live && !has_workers();
    Some(Order {
        folder: status.folder.clone()?,
        metric: view.spec().objective.as_ref().map(|objective| objective.metric.clone()),
        mutates: view.spec().mutates(),
        last: is_last.then(|| names::digest(&(destination, &experiment, &trials))),
        experiment,
        trials,
    })
}

/// Until a trial is settled, its history may not be whole.
fn untracked(view: &View) -> impl Iterator<Item = &Arc<Trial>> {
    view.trials.iter().filter(|trial| view.compiled.is_untracked(trial) && !trial.is_unsettled())
}

fn entry(trial: &Trial) -> Entry {
    let (status, best) = (trial.state(), trial.state().best.as_ref());
    let state = match status.phase {
        TrialPhase::Pending | TrialPhase::Paused => State::Scheduled,
        TrialPhase::Running => State::Running,
        TrialPhase::Succeeded => State::Finished,
        TrialPhase::Stopped => State::Killed,
        TrialPhase::Failed => State::Failed,
    };
    let end = trial.end().map(|end| End {
        at_ms: millis(&end.time),
        message: clip(&status.message, MESSAGE_LIMIT).into(),
        score: best.map(|best| best.value),
        params: best.map_or(trial.parameters(), |best| &best.parameters).clone(),
    });
    Entry {
        name: trial.name().to_owned(),
        state,
        run: status.run,
        start_ms: status.start_time.as_ref().map(millis),
        end,
    }
}

fn experiment_entry(view: &View) -> Entry {
    let status = view.status();
    let state = match status.phase {
        None | Some(ExperimentPhase::Pending | ExperimentPhase::Running) => State::Running,
        Some(ExperimentPhase::Suspended) => State::Scheduled,
        Some(ExperimentPhase::Succeeded) => State::Finished,
        Some(ExperimentPhase::Failed) => State::Failed,
    };
    let end = status.completion_time.as_ref().map(|time| End {
        at_ms: millis(time),
        // Not the status's own, which tells of this very work.
        message: status.best.as_ref().map(|best| format!("the best trial is {}", best.trial)).unwrap_or_default(),
        score: status.best.as_ref().map(|best| best.result.value),
        params: Params::new(),
    });
    Entry {
        name: view.experiment.metadata.name.clone().unwrap_or_default(),
        state,
        run: 0,
        start_ms: status.start_time.as_ref().map(millis),
        end,
    }
}

/// In whole seconds, as the API server keeps it.
fn millis(time: &Time) -> i64 {
    time.0.as_second() * 1000
}

fn is_behind(view: &View, order: &Order) -> bool {
    let caught_up = view.status().tracking.as_ref().and_then(|tracking| tracking.caught_up.as_ref());
    !view.is_under_way() && (order.last.is_none() || order.last.as_ref() != caught_up)
}

/// The workers have gone, and the server lacks something.
pub fn needs_pod(view: &View) -> bool {
    let since = view.status().tracking.as_ref().and_then(|tracking| tracking.waiting_since.as_ref());
    let patience = view.installation.tracking_patience.unwrap_or(PATIENCE);
    !view.is_under_way()
        && !view.is_deleted()
        && order(view).is_some_and(|order| is_behind(view, &order))
        && since.is_none_or(|since| view.now.duration_since(since.0) < patience)
}

fn report(view: &View) -> Option<&Report> {
    view.spec().mlflow()?;
    group(view, &view.groups())?.report()?.tracking.as_ref()
}

pub fn record(view: &View) -> Vec<Step> {
    let (old, report) = (view.status(), report(view));
    let Some(order) = order(view).filter(|_| !view.is_deleted()) else {
        let is_outdated = old.tracking.is_some() && view.spec().mlflow().is_none() && !view.is_deleted();
        return Vec::from_iter(is_outdated.then(|| set_status(view, None, None)));
    };
    let mark = |trial: &Arc<Trial>| {
        let mut edit = Edit::of(trial);
        edit.trial.state_mut().end.as_mut()?.tracked.clone_from(&view.compiled.mlflow);
        edit.into_step()
    };
    let has_arrived = |trial: &&Arc<Trial>| report.is_some_and(|report| report.ended.contains(&entry(trial)));
    let mut steps: Vec<_> = untracked(view).take(ENDED_AT_ONCE).filter(has_arrived).filter_map(mark).collect();

    let known = old.tracking.clone().unwrap_or_default();
    let has_all =
        |last: &String| [known.caught_up.as_ref(), report.and_then(|it| it.last.as_ref())].contains(&Some(last));
    let caught_up = order.last.clone().filter(has_all);
    // An edit is a reason to try again.
    let is_stuck = steps.is_empty() && Some(old.observed_generation) == view.experiment.metadata.generation;
    let since = || known.waiting_since.clone().filter(|_| is_stuck).unwrap_or(Time(view.now));
    let new = TrackingStatus {
        run_id: report.and_then(|report| report.run_id.clone()).or(known.run_id.clone()),
        problem: report
            .map_or(known.problem.clone(), |it| it.problem.as_ref().map(|it| clip(it, MESSAGE_LIMIT).into())),
        waiting_since: (!view.is_under_way() && caught_up.is_none()).then(since),
        caught_up,
    };
    if new != known {
        let news = new.problem.as_ref().filter(|_| known.problem.is_none());
        let event = news.map(|problem| Event::warning("TrackingBehind", format!("{problem}; training goes on")));
        steps.push(set_status(view, Some(new), event));
    }
    steps
}

/// For the Experiment's message.
pub fn warning(view: &View) -> Option<String> {
    let tracking = view.status().tracking.as_ref()?;
    let has_given_up = tracking.waiting_since.is_some() && !needs_pod(view);
    let problem = tracking.problem.as_deref().or(has_given_up.then_some("no pod could be run to send the rest"))?;
    Some(format!("MLflow is behind{}: {problem}", if has_given_up { ", and is no longer tried" } else { "" }))
}

fn set_status(view: &View, tracking: Option<TrackingStatus>, event: Option<Event>) -> Step {
    let status = ExperimentStatus { tracking, ..view.status().clone() };
    Step { write: Some(Write::SetStatus(Box::new(status))), events: event.into_iter().collect() }
}
