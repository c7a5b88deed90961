//! Records in Trials what their runs have done, and what became of their pods.

use std::collections::{BTreeMap, HashMap};

use cultivar_api::{BestResult, Entry, Restart, Trial, TrialEnd, TrialPhase, Values};
use cultivar_protocol::{
    CheckpointId, CheckpointRef, Metrics,
    control::{Ending, Failure, Progress, RunState, TrialReport},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::SignedDuration};
use serde_json::Value;

use super::{BRIEF, Edit, Event, Step, scheduling};
use crate::{
    text::{clip, count, json_size},
    view::{Group, PodExt, PodLoss, TrialExt, View, head_start},
};

const MAX_BACKOFF_SECONDS: i64 = 60;
const MESSAGE_LIMIT: usize = 4096;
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
            scheduling::enter(view, &mut edit.trial, entry);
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

fn lose(view: &View, edit: &mut Edit, loss: &PodLoss) {
    match loss {
        PodLoss::Disrupted(cause) => {
            let message = format!("{cause}; the trial goes on from its latest checkpoint, and no retry is spent");
            edit.announce(Event::warning("Disrupted", &message));
            requeue(&mut edit.trial, message, Some(Restart { cause: cause.clone(), not_before: None }));
        }
        PodLoss::Crashed(cause) => fail(view, edit, cause, ""),
    }
}

fn pause(trial: &mut Trial) {
    let message = match trial.entry() {
        Some(entry) => format!("waiting at iteration {} for the other members", entry.iteration),
        None => format!("paused at iteration {}", trial.state().iteration),
    };
    let status = trial.state_mut();
    (status.phase, status.message, status.worker) = (TrialPhase::Paused, message, None);
}

fn requeue(trial: &mut Trial, message: String, restart: Option<Restart>) {
    let status = trial.state_mut();
    (status.phase, status.message, status.restart, status.worker) = (TrialPhase::Pending, message, restart, None);
    // The state that it was to stop at may be unsaved, so it goes back to its barrier and is judged again.
    status.stop_reason = None;
}

fn with_output(headline: &str, output: &str) -> String {
    let text = match output.trim_end() {
        "" => headline.to_owned(),
        output => format!("{headline}. Its output ends:\n{output}"),
    };
    clip(&text, MESSAGE_LIMIT).into_owned()
}

fn fail(view: &View, edit: &mut Edit, cause: &str, output: &str) {
    let retries = view.compiled.retries(&edit.trial);
    let status = edit.trial.state_mut();
    status.failures += 1;
    let failures = status.failures;
    if failures > retries {
        let setup = status.worker.as_ref().map(|worker| worker.setup.clone());
        let message = with_output(cause, output);
        edit.announce(Event::warning("Failed", &message));
        finish(view, &mut edit.trial, TrialPhase::Failed, message).failed_setup = setup;
        return;
    }
    let backoff = SignedDuration::from_secs(2_i64.saturating_pow(failures - 1).min(MAX_BACKOFF_SECONDS));
    let restart =
        Restart { cause: clip(cause, MESSAGE_LIMIT).into_owned(), not_before: Some(Time(view.now + backoff)) };
    let message = with_output(&format!("retry {failures} of {retries}: {cause}"), output);
    edit.announce(Event::warning("Retrying", &message));
    requeue(&mut edit.trial, message, Some(restart));
}

/// One failure may be chance. A second shows that the program can't load the donor's checkpoint. Neither is the
/// trial's fault, so neither spends a retry.
fn fail_clone(edit: &mut Edit, failure: &Failure) {
    let Some(clone) = edit.trial.record_mut().unsaved_clone.as_mut() else { return };
    if std::mem::replace(&mut clone.failed_once, true) {
        let advice = "if a mutated parameter changes the model's shape, give it `mutable: false`";
        let headline = format!("the program failed twice on the donor's checkpoint ({advice}): {}", failure.cause);
        return abandon_clone(edit, &with_output(&headline, &failure.output));
    }
    let message = with_output(&format!("trying the donor's checkpoint again: {}", failure.cause), &failure.output);
    edit.announce(Event::warning("Retrying", &message));
    requeue(&mut edit.trial, message, Some(Restart { cause: failure.cause.clone(), not_before: None }));
}

fn abandon_clone(edit: &mut Edit, cause: &str) {
    let trial = &mut edit.trial;
    if let Some(clone) = &mut trial.spec.clone {
        clone.abandoned = Some(cause.to_owned());
        trial.spec.parameters.clone_from(&clone.previous_parameters);
        let own = Entry { iteration: clone.iteration, score: clone.score, checkpoint: None };
        trial.state_mut().iteration = own.iteration;
        trial.record_mut().last = Some(own);
    }
    trial.record_mut().unsaved_clone = None;
    let message = format!("going back to its own checkpoint and parameters: {cause}");
    edit.announce(Event::warning("CloneAbandoned", &message));
    requeue(&mut edit.trial, message, None);
}

/// Ends a trial that [is to stop](TrialExt::is_to_stop).
pub(super) fn stop(view: &View, edit: &mut Edit) {
    let status = edit.trial.state();
    let reason = status.stop_reason.as_deref().unwrap_or("spec.stop is set");
    let message = format!("stopped at iteration {}: {reason}", status.iteration);
    edit.announce_on_trial(Event::normal("Stopped", &message));
    finish(view, &mut edit.trial, TrialPhase::Stopped, message);
}

fn finish<'a>(view: &View, trial: &'a mut Trial, phase: TrialPhase, message: String) -> &'a mut TrialEnd {
    let status = trial.state_mut();
    (status.phase, status.message, status.worker, status.restart) = (phase, message, None, None);
    if let Some(record) = &mut status.scheduler {
        record.withdraw();
    }
    status.end.insert(TrialEnd {
        time: Time(view.now),
        at_limit: false,
        failed_setup: None,
        discarded: false,
        // A lead records a success itself. The other endings are decided here, and the store has yet to learn of them.
        // And the pod of an earlier attempt may have finished an upload that no run has seen.
        unsettled: (phase != TrialPhase::Succeeded || status.attempts > 1) && view.status().folder.is_some(),
    })
}
