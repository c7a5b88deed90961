//! What follows a run that broke off: another try, a clone given up, or the trial's failure.

use cultivar_api::{Entry, NoRetry, Restart, Stall, TrialFailure, TrialPhase};
use cultivar_model::{Cause, CauseKind, CheckpointRef, Failure};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::SignedDuration};

use super::{
    step::{Edit, Event},
    transitions::{finish, requeue},
};
use crate::{
    text::{MESSAGE_LIMIT, clip, count},
    view::{PodLoss, TrialExt, View},
};

const MAX_BACKOFF_SECONDS: i64 = 60;
const CAUSE_LIMIT: usize = 1024;
/// Short enough to stay in the part of a long message that an Event keeps.
const EXCEPTION_LIMIT: usize = 240;
/// Disruptions in a row that spend no retry, though the trial gets no further.
const FREE_DISRUPTIONS: u32 = 10;
/// The same, while the cluster takes the pods and the trial saves each time. One iteration may outlast many nodes.
const FREE_DISRUPTIONS_WITH_SAVES: u32 = 100;

/// The API shows what became of a pod of the trial's group.
pub fn lose(view: &View, edit: &mut Edit, loss: &PodLoss) {
    match loss {
        PodLoss::Disrupted(cause) => {
            let status = edit.trial.state();
            let latest = status.checkpoint.as_deref().and_then(CheckpointRef::from_folder);
            let saved = latest.is_some_and(|latest| latest.id.run == view.run(status.run));
            count_disruption(view, edit, cause, if saved { FREE_DISRUPTIONS_WITH_SAVES } else { FREE_DISRUPTIONS });
        }
        PodLoss::Crashed(cause) => {
            let cause = Cause::new(CauseKind::Pod, clip(cause, MESSAGE_LIMIT / 2));
            spend_retry(view, edit, &Failure::new(cause, String::new()));
        }
    }
}

/// Only the lead tells of it.
pub fn disrupt(view: &View, edit: &mut Edit, cause: &str) {
    count_disruption(view, edit, cause, FREE_DISRUPTIONS);
}

/// Whatever looks like bad luck may be the trial's own doing, and would then go on for ever.
fn count_disruption(view: &View, edit: &mut Edit, cause: &str, free: u32) {
    let status = edit.trial.state_mut();
    let stall = status.stall.get_or_insert(Stall { iteration: status.iteration, disruptions: 0 });
    stall.disruptions += 1;
    let Stall { iteration, disruptions } = *stall;
    if disruptions > free {
        let detail = format!("disrupted {disruptions} times without getting past iteration {iteration}: {cause}");
        return spend_retry(view, edit, &Failure::new(Cause::new(CauseKind::NoProgress, detail), String::new()));
    }
    let message = format!("{cause}; the trial goes on from its latest checkpoint if it has one, and no retry is spent");
    edit.announce(Event::warning("Disrupted", &message));
    requeue(&mut edit.trial, message, Some(Restart { cause: cause.to_owned(), not_before: None }));
}

pub fn fail(view: &View, edit: &mut Edit, failure: &Failure) {
    if failure.loading_clone && edit.trial.unsaved_clone().is_some() {
        fail_clone(view, edit, failure);
    } else {
        spend_retry(view, edit, failure);
    }
}

/// Its summary is one line, because that is all that a table shows.
fn describe(failure: &Failure) -> TrialFailure {
    let exception = failure.exception().map(|line| clip(line, EXCEPTION_LIMIT).into_owned());
    let cause = clip(&failure.cause, CAUSE_LIMIT).replace('\n', " ");
    let summary = exception.as_ref().map_or_else(|| cause.clone(), |exception| format!("{cause}: {exception}"));
    TrialFailure { summary, cause: failure.reason.as_deref().cloned(), exception }
}

fn with_output(headline: &str, output: &str) -> String {
    let text = match output.trim_end() {
        "" => headline.to_owned(),
        output => format!("{headline}\nIts output ends:\n{output}"),
    };
    clip(&text, MESSAGE_LIMIT).into_owned()
}

fn spend_retry(view: &View, edit: &mut Edit, failure: &Failure) {
    let (retries, own_retries) = (view.compiled.retries(&edit.trial), edit.trial.spec.retries);
    let (described, forbidden) = (describe(failure), view.compiled.forbids_retry(failure.reason.as_deref()));
    let summary = described.summary.clone();
    let status = edit.trial.state_mut();
    status.failures += 1;
    status.failure = Some(described);
    let failures = status.failures;
    if failures > retries || forbidden {
        let setup = status.worker.as_ref().map(|worker| worker.setup.clone());
        let headline = if failures > retries { summary } else { format!("{summary} (in failures.noRetryExitCodes)") };
        let message = with_output(&headline, &failure.output);
        edit.announce(Event::warning("Failed", &message));
        let end = finish(view, &mut edit.trial, TrialPhase::Failed, message);
        (end.failed_setup, end.no_retry) = (setup, forbidden.then_some(NoRetry { retries: own_retries }));
        return;
    }
    let backoff = SignedDuration::from_secs(2_i64.saturating_pow(failures - 1).min(MAX_BACKOFF_SECONDS));
    let message = with_output(&format!("retry {failures} of {retries}: {summary}"), &failure.output);
    edit.announce(Event::warning("Retrying", &message));
    requeue(&mut edit.trial, message, Some(Restart { cause: summary, not_before: Some(Time(view.now + backoff)) }));
}

/// One failure may be chance. A second shows that the program can't load the donor's checkpoint. Neither is the
/// trial's fault, so neither spends a retry.
fn fail_clone(view: &View, edit: &mut Edit, failure: &Failure) {
    let Some(clone) = edit.trial.record_mut().unsaved_clone.as_mut() else { return };
    let (summary, twice) = (describe(failure).summary, std::mem::replace(&mut clone.failed_once, true));
    if twice || view.compiled.forbids_retry(failure.reason.as_deref()) {
        let advice = "if a mutated parameter changes the model's shape, give it `mutable: false`";
        let failed = if twice { "failed twice" } else { "failed" };
        let headline = format!("the program {failed} on the donor's checkpoint ({advice}): {summary}");
        return abandon_clone(edit, &with_output(&headline, &failure.output));
    }
    let message = with_output(&format!("trying the donor's checkpoint again: {summary}"), &failure.output);
    edit.announce(Event::warning("Retrying", &message));
    requeue(&mut edit.trial, message, Some(Restart { cause: summary, not_before: None }));
}

pub fn abandon_clone(edit: &mut Edit, cause: &str) {
    if let Some(clone) = &edit.trial.spec.clone {
        edit.set_parameters(clone.previous_parameters.clone());
    }
    let (trial, mut loss) = (&mut edit.trial, String::new());
    if let Some(clone) = &mut trial.spec.clone {
        clone.abandoned = Some(cause.to_owned());

        let own = Entry { iteration: clone.iteration, score: clone.score, checkpoint: None };
        let status = trial.status.get_or_insert_default();
        if status.iteration > own.iteration {
            loss = format!(", losing the donor's lead of {}", count(status.iteration - own.iteration, "iteration"));
        }
        (status.iteration, status.parameters) = (own.iteration, Some(clone.previous_parameters.clone()));
        trial.record_mut().last = Some(own);
    }
    trial.record_mut().unsaved_clone = None;
    let message = format!("going back to its own checkpoint and parameters{loss}: {cause}");
    edit.announce(Event::warning("CloneAbandoned", &message));
    requeue(&mut edit.trial, message, None);
}
