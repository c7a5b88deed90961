//! Makes a Trial of what the store knows: at a resume, and when a Trial turns out to have had a life before.

use std::sync::Arc;

use cultivar_api::{Entry, Restart, Trial, TrialPhase, TrialSpec, TrialStatus};
use cultivar_model::{Cause, CauseKind, Ending, Failure, Revision, RevisionSpan, RunState, StoredTrial, TrialReport};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::Deserialize;

use super::{
    failure_policy::fail,
    losses, population,
    run_report::absorb,
    step::{Edit, Event},
    transitions::{pause, release_hold, requeue},
};
use crate::{
    text::describe_changes,
    view::{TrialExt, View, stored::Record},
};

/// The stored record, brought up to date with what its last run did.
pub fn restored(view: &View, stored: &StoredTrial) -> Option<Trial> {
    let Record { spec, mut status } = Record::deserialize(&stored.record).ok()?;
    infer_revision(view, &mut status);
    // Nothing tells which agents have written its folder.
    if stored.typed_record().is_ok_and(|record| record.salvaged) {
        status.protocol_version = Some(cultivar_protocol::control::VERSION);
    }
    let trial = Trial { status: Some(status), ..population::new_trial(view, &stored.trial, spec) };
    let mut edit = Edit::of(&Arc::new(trial));
    let ended_run = stored.report.as_ref().filter(|report| matches!(report.state, RunState::Ended { .. }));
    match ended_run {
        // It was told to go before it had even restored, so the next run has nothing to make up for.
        Some(TrialReport {
            state: RunState::Ended { ending: Ending::Disrupted { .. }, .. }, progress: None, ..
        }) => {
            pause(&mut edit.trial);
        }
        Some(report) => absorb(view, &mut edit, report, None),
        None => {}
    }
    let is_cloned = edit.trial.written_clone().is_some();
    let status = edit.trial.state_mut();
    if let Some(end) = &mut status.end {
        let ended_at = ended_run
            .and_then(|report| Timestamp::from_millisecond(report.progress.as_ref()?.at_ms?.try_into().ok()?).ok());
        end.time = ended_at.map_or(end.time.clone(), Time);
        // Its pods may have gone before they had collected everything.
        end.unsettled |= ended_run.is_some() && status.checkpoint.is_some();
        return Some(edit.trial);
    }
    if status.worker.take().is_some() {
        // The run never ended, so it may have collected what the record names. The next run finds what is there.
        (status.checkpoint, status.best, status.stop_reason) = (None, None, None);
        status.cut_off = true;
        release_hold(status);
        status.restart = Some(Restart { cause: "its pods were lost without a save".to_owned(), not_before: None });
    }
    // The next run arrives again, with the checkpoint that it finds.
    if let Some(record) = &mut status.scheduler {
        // A clone stays where it is until its round is released: a run before that would save the old weights as its own.
        let kept = record.entry.take().filter(|_| is_cloned).map(|entry| Entry { checkpoint: None, ..entry });
        // A run that recorded its ending has kept what its record names, so an asynchronous round can still choose that.
        let last = record.last.clone().filter(|_| ended_run.is_some());
        record.withdraw();
        (record.entry, record.last) = (kept, last.or(record.last.take()));
    }
    status.phase = TrialPhase::Paused;
    status.message = match &status.restart {
        Some(restart) => format!("found in the store; {}, so it goes on from its latest checkpoint", restart.cause),
        None => "found in the store, and waiting to go on".to_owned(),
    };
    losses::mention(status);
    Some(edit.trial)
}

/// 0.1.0 recorded no revision, but the digest of a run's setup tells whether its template was the present one.
/// If it wasn't, that digest stands for it.
fn infer_revision(view: &View, status: &mut TrialStatus) {
    let Some(worker) = status.worker.as_ref().filter(|_| status.revisions.is_empty()) else { return };
    let template = if worker.setup == view.compiled.setup { &view.compiled.template } else { &worker.setup };
    let revision = Revision::of_template(template);
    if let Some(best) = &mut status.best {
        best.revision = Some(revision.clone());
    }
    status.revisions.push(RevisionSpan { after: 0, run: 0, revision });
}

/// What the user must know of a trial that is brought back.
pub fn warning(stored: &StoredTrial, trial: &Trial) -> Option<Event> {
    if stored.typed_record().is_ok_and(|record| record.salvaged) {
        let note =
            "its trial.json is missing or damaged, so its parameters are those of its latest checkpoint or result";
        return Some(Event::warning("RecordDamaged", note));
    }
    // That is how deleting the Experiment ends a run. If it could not save, the next run counts what was lost.
    let state = stored.report.as_ref().map(|report| &report.state);
    if matches!(state, Some(RunState::Ended { ending: Ending::Left | Ending::Disrupted { .. }, .. })) {
        return None;
    }
    // Iterations since the last commit left no trace in the store, so no later Event could count them.
    trial.state().restart.as_ref().map(|_| Event::warning("Disrupted", &trial.state().message))
}

/// The folder holds a trial of this name, whose Trial was deleted. Its results are true only of its own parameters, so
/// this Trial becomes that one.
pub fn take_over(view: &View, edit: &mut Edit, stored: &StoredTrial) {
    // What was found is out of date as soon as that run has saved.
    if view.departing().contains(stored.trial.as_str()) {
        return requeue(&mut edit.trial, "waiting for a deleted Trial of this name to save".to_owned(), None);
    }
    let Some(mut known) = restored(view, stored) else {
        let detail = format!("{0}/trial.json in the store can't be read; delete it, and retry {0}", stored.trial);
        return fail(view, edit, &Failure::new(Cause::new(CauseKind::Store, detail), String::new()));
    };
    let changes = describe_changes(&view.typed(edit.trial.parameters()), &view.typed(known.parameters()));
    let note = format!("the store already has this trial, so it takes up that one's progress, with {changes}");
    edit.announce(Event::normal("Recalled", note));
    if let Some(warning) = warning(stored, &known) {
        edit.announce(warning);
    }
    let status = known.state_mut();
    // A lead starts each run of a Trial only once.
    status.run = status.run.max(edit.trial.state().run);
    status.protocol_version = status.protocol_version.max(edit.trial.state().protocol_version);
    // Deleting a failed Trial is a way to ask for another try.
    if let Some(end) = status.end.as_mut().filter(|_| status.phase == TrialPhase::Failed) {
        (status.failures, end.no_retry) = (0, None);
    }
    let TrialSpec { stop, retries, .. } = edit.trial.spec;
    (edit.trial.spec, edit.trial.status) = (TrialSpec { stop, retries, ..known.spec }, known.status);
}
