//! Records in Trials what their runs have done, and what became of their pods.

use std::collections::{BTreeMap, HashMap};

use cultivar_api::{BestResult, Entry, Trial, TrialPhase, Values};
use cultivar_model::{CheckpointId, CheckpointRef, Ending, Metrics, Progress, RunState, TrialReport};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use super::{
    failure_policy::{abandon_clone, fail, fail_clone, lose},
    scheduling::barrier,
    step::{Edit, Event, Step},
    time::BRIEF,
    transitions::{finish, pause, stop},
};
use crate::{
    text::{MESSAGE_LIMIT, clip, count, json_size},
    view::{Group, PodExt, PodLoss, TrialExt, View, head_start},
};

/// Status is a summary. The result files have every metric in full.
const METRICS_LIMIT: usize = 64;
const METRIC_TEXT_LIMIT: usize = 256;
const METRICS_BYTES_LIMIT: usize = 16 << 10;

pub fn record(view: &View) -> Vec<Step> {
    let groups = view.groups();
    let by_lead: HashMap<_, _> = groups.iter().filter_map(|group| Some((group.lead()?.id(), group))).collect();
    let (mut steps, mut departed) = (Vec::new(), BTreeMap::new());
    for trial in &view.trials {
        let Some(worker) = trial.worker() else { continue };
        let group = by_lead.get(worker.lead_uid.as_str()).copied();
        // A lead's last report may arrive with, or after, the news that its pod has gone.
        let link = view.links.get(&worker.lead_uid);
        let news = match group {
            Some(group) => group.news(),
            None => link.and_then(|link| link.report.as_deref().filter(|report| report.sequence > link.recorded)),
        };
        if group.is_none() {
            departed.extend(news.map(|news| (&worker.lead_uid, news)));
        }
        let current = |run: &&TrialReport| {
            Some(&run.uid) == trial.metadata.uid.as_ref() && run.run == view.run(trial.state().run)
        };
        let report = news.and_then(|news| news.trials.iter().find(current));
        let loss = match group {
            // A lead that has lost a follower never starts the run, and so never says how it ended.
            Some(group) if group.is_in_touch() && !group.is_mid_run(trial) => group.first_loss(),
            Some(group) => group.lead().and_then(|lead| group.loss(lead)).and_then(|_| group.first_loss()),
            None => Some(PodLoss::Disrupted(format!("the pods of {} were deleted", worker.group))),
        };
        let is_old = |created: &Time| view.now.duration_since(created.0) >= BRIEF;
        let unconfirmed = trial.state().start_time.is_none() && trial.metadata.creation_timestamp.iter().any(is_old);
        if report.is_none() && loss.is_none() && !unconfirmed {
            continue;
        }
        let mut edit = Edit::of(trial);
        head_start::confirm(&mut edit.trial);
        if let Some(report) = report {
            absorb(view, &mut edit, report, group);
        }
        if let Some(loss) = loss.filter(|_| edit.trial.worker().is_some()) {
            lose(view, &mut edit, &loss);
        }
        steps.extend(edit.into_step());
    }
    let notices = groups.iter().filter_map(Group::news).chain(departed.into_values()).flat_map(|news| &news.notices);
    let events: Vec<_> =
        notices.flat_map(|notice| Event::warning(&notice.reason, &notice.message).on_both(&notice.trial)).collect();
    steps.extend((!events.is_empty()).then_some(Step { write: None, events }));
    steps
}

/// Takes in a report of the trial's current run.
pub(super) fn absorb(view: &View, edit: &mut Edit, report: &TrialReport, group: Option<&Group>) {
    if let Some(progress) = &report.progress {
        advance(view, &mut edit.trial, progress);
    }
    let barrier = edit.trial.decisions() + 1;
    let status = edit.trial.state_mut();
    if let Some(record) = status.scheduler.as_mut().filter(|_| report.clone_saved) {
        record.unsaved_clone = None;
    }
    status.message = report.problem.clone().or_else(|| report.setback.clone()).unwrap_or_default();
    match &report.state {
        // The lead repeats its arrival until it hears that the barrier has moved on.
        RunState::Waiting(arrival) if arrival.barrier == barrier => {
            let checkpoint = arrival.checkpoint.and_then(|id| folder(view, &report.trial, id));
            let entry = Entry { iteration: arrival.iteration, score: arrival.score, checkpoint };
            barrier::enter(view, &mut edit.trial, entry);
        }
        RunState::Running | RunState::Waiting(_) | RunState::Finishing => {}
        RunState::Ended { ending, surplus } => {
            end_run(view, edit, ending, group);
            let status = edit.trial.state_mut();
            if let Some(end) = &mut status.end {
                end.unsettled |= surplus;
            }
            if let Some(setback) = report.setback.as_ref().filter(|_| *ending == Ending::Completed) {
                status.message = format!("{}; {setback}", status.message);
            }
        }
    }
}

fn advance(view: &View, trial: &mut Trial, progress: &Progress) {
    let name = trial.name().to_owned();
    let status = trial.state_mut();
    status.restart = None;
    status.iteration = progress.iteration;
    status.metrics = summary_of(view, &progress.metrics);
    status.checkpoint = progress.latest.and_then(|id| folder(view, &name, id));
    status.best = progress.best.as_ref().map(|best| BestResult {
        value: best.score,
        iteration: best.iteration,
        parameters: best.params.clone(),
        checkpoint: best.checkpoint.and_then(|id| folder(view, &name, id)),
    });
}

fn folder(view: &View, trial: &str, id: CheckpointId) -> Option<String> {
    Some(CheckpointRef { trial: trial.to_owned(), id }.folder(view.status().folder.as_ref()?))
}

fn summary_of(view: &View, metrics: &Metrics) -> Values {
    let objective = view.spec().objective.as_ref().and_then(|objective| metrics.get_key_value(&objective.metric));
    let small = |value: &Value| match value {
        Value::String(text) => clip(text, METRIC_TEXT_LIMIT).into(),
        Value::Array(_) | Value::Object(_) => clip(&value.to_string(), METRIC_TEXT_LIMIT).into(),
        _ => value.clone(),
    };
    let shown = metrics.iter().filter(|(name, _)| name.len() <= METRIC_TEXT_LIMIT).take(METRICS_LIMIT);
    let summarize = |(name, value): (&String, &Value)| (name.clone(), small(value));
    let mut bytes = 0;
    let fits = |metric: &(String, Value)| {
        bytes += json_size(metric);
        bytes <= METRICS_BYTES_LIMIT
    };
    shown.map(summarize).take_while(fits).chain(objective.map(summarize)).collect()
}

fn end_run(view: &View, edit: &mut Edit, ending: &Ending, group: Option<&Group>) {
    match ending {
        Ending::Completed => {
            let iteration = edit.trial.state().iteration;
            // The limit that the run knew counts too, since the spec's may have been raised in the meantime.
            let limits = [view.spec().iteration_limit(), edit.trial.worker().and_then(|worker| worker.iteration_limit)];
            let message = format!("completed {}", count(iteration, "iteration"));
            finish(view, &mut edit.trial, TrialPhase::Succeeded, message).at_limit =
                limits.into_iter().flatten().any(|limit| iteration >= limit);
        }
        Ending::Stopped { reason } => {
            edit.trial.state_mut().stop_reason = Some(clip(reason, MESSAGE_LIMIT).into_owned());
            stop(view, edit);
        }
        Ending::Left => pause(&mut edit.trial),
        Ending::Disrupted { cause } => {
            // The API knows more than the lead about why a pod went.
            let known = group.and_then(|group| {
                group
                    .first_loss()
                    .or_else(|| group.pods.iter().find_map(|pod| pod.disruption()).map(PodLoss::Disrupted))
            });
            match known.unwrap_or_else(|| PodLoss::Disrupted(cause.clone())) {
                PodLoss::Disrupted(_) if view.spec().suspend => pause(&mut edit.trial),
                loss => lose(view, edit, &loss),
            }
        }
        Ending::Failed(failure) if failure.loading_clone && edit.trial.unsaved_clone().is_some() => {
            fail_clone(edit, failure);
        }
        Ending::Failed(failure) => fail(view, edit, &failure.cause, &failure.output),
        Ending::CloneUnusable { cause } => abandon_clone(edit, cause),
    }
}
