//! Takes what a run has reported into its Trial's status.

use cultivar_api::{BestResult, Entry, Trial, TrialPhase, TrialStatus};
use cultivar_model::{
    CheckpointId, CheckpointRef, Ending, Progress, Revision, RevisionSpan, RunState, TrialReport, revision_at,
    summarize_metrics,
};

use super::{
    failure_policy::{abandon_clone, disrupt, fail, lose},
    losses,
    scheduling::barrier,
    step::Edit,
    transitions::{finish, pause, stop},
    usage,
};
use crate::{
    text::{MESSAGE_LIMIT, clip, count},
    view::{Group, PodExt, PodLoss, TrialExt, View},
};

/// Takes in a report of the trial's current run.
pub fn absorb(view: &View, edit: &mut Edit, report: &TrialReport, group: Option<&Group>) {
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
            barrier::enter(view, &mut edit.trial, entry, report.progress.as_ref().is_some_and(|it| it.can_pause));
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
    losses::mention(edit.trial.state_mut());
}

fn advance(view: &View, trial: &mut Trial, progress: &Progress) {
    let name = trial.name().to_owned();
    let status = trial.state_mut();
    status.restart = None;
    status.assessment.clone_from(&progress.assessment);
    if let Some(elapsed) = progress.elapsed_ms {
        usage::charge(status, elapsed);
    }
    status.iteration = progress.iteration;
    status.stall.take_if(|stall| progress.iteration > stall.iteration);
    // An agent of version 1 sends them all.
    status.metrics = summarize_metrics(&progress.metrics, view.spec().objective.as_ref().map(|it| it.metric.as_str()));
    status.checksums.note(&status.metrics);
    status.checkpoint = progress.latest.and_then(|id| folder(view, &name, id));
    // Before the spans of work that is rolled back are dropped: a checkpoint can outlive its row.
    let saved_by = progress.best.as_ref().and_then(|best| {
        let id = best.checkpoint?;
        revision_of(status, id, folder(view, &name, id).as_ref())
    });
    if let Some(from) = progress.from {
        begin_span(status, from, progress.from_run);
    }
    // An agent of version 1 knows no constraints.
    let is_judged = progress.elapsed_ms.is_some() || view.compiled.criteria.constraints.is_empty();
    status.best = progress.best.as_ref().filter(|_| is_judged).map(|best| BestResult {
        value: best.score,
        others: progress.best_others.clone(),
        reused_from: None,
        iteration: best.iteration,
        parameters: best.params.clone(),
        revision: match best.checkpoint {
            Some(_) => saved_by,
            None => revision_at(&status.revisions, best.iteration).cloned(),
        },
        checkpoint: best.checkpoint.and_then(|id| folder(view, &name, id)),
    });
}

/// The run's revision has trained everything after `from`, and the rows that earlier ones made there are dropped.
fn begin_span(status: &mut TrialStatus, from: u64, from_run: Option<u32>) {
    let Some(mut span) = status.revisions.pop() else { return };
    // A run that was lost before it reported left a span that is only a guess. What it restored shows whose work stands.
    let has_no_work = |span: &RevisionSpan| span.run == status.run || from_run.is_some_and(|run| run < span.run);
    span.after = if has_no_work(&span) { from } else { span.after.min(from) };
    status.revisions.retain(|earlier| earlier.after < span.after && !has_no_work(earlier));
    if status.revisions.last().is_none_or(|earlier| earlier.revision != span.revision) {
        status.revisions.push(span);
    }
}

/// The code of the run that saved a checkpoint.
fn revision_of(status: &TrialStatus, id: CheckpointId, folder: Option<&String>) -> Option<Revision> {
    match &status.best {
        Some(known) if folder.is_some() && known.checkpoint.as_ref() == folder => known.revision.clone(),
        _ => status.revisions.iter().rfind(|span| span.run <= id.run.number).map(|span| span.revision.clone()),
    }
}

fn folder(view: &View, trial: &str, id: CheckpointId) -> Option<String> {
    Some(CheckpointRef { trial: trial.to_owned(), id }.folder(view.status().folder.as_ref()?))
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
            // A pod that the lead has lost may have been sending its files.
            edit.trial.state_mut().cut_off = view.status().folder.is_some();
            // The API knows more than the lead about why a pod went.
            let known = group.and_then(|group| {
                group
                    .first_loss()
                    .or_else(|| group.pods.iter().find_map(|pod| pod.disruption()).map(PodLoss::Disrupted))
            });
            match known {
                None | Some(PodLoss::Disrupted(_)) if view.spec().suspend || view.is_deleted() => {
                    pause(&mut edit.trial);
                }
                Some(loss) => lose(view, edit, &loss),
                None => disrupt(view, edit, cause),
            }
        }
        Ending::Failed(failure) => fail(view, edit, failure),
        Ending::CloneUnusable { cause } => abandon_clone(edit, cause),
    }
}
