//! What follows a run that broke off: another try, a clone given up, or the trial's failure.

use cultivar_api::{Entry, Restart, TrialPhase};
use cultivar_model::Failure;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::SignedDuration};

use super::{
    step::{Edit, Event},
    transitions::{finish, requeue},
};
use crate::{
    text::{MESSAGE_LIMIT, clip},
    view::{PodLoss, TrialExt, View},
};

const MAX_BACKOFF_SECONDS: i64 = 60;

pub fn lose(view: &View, edit: &mut Edit, loss: &PodLoss) {
    match loss {
        PodLoss::Disrupted(cause) => {
            let message = format!("{cause}; the trial goes on from its latest checkpoint, and no retry is spent");
            edit.announce(Event::warning("Disrupted", &message));
            requeue(&mut edit.trial, message, Some(Restart { cause: cause.clone(), not_before: None }));
        }
        PodLoss::Crashed(cause) => fail(view, edit, cause, ""),
    }
}

fn with_output(headline: &str, output: &str) -> String {
    let text = match output.trim_end() {
        "" => headline.to_owned(),
        output => format!("{headline}. Its output ends:\n{output}"),
    };
    clip(&text, MESSAGE_LIMIT).into_owned()
}

pub fn fail(view: &View, edit: &mut Edit, cause: &str, output: &str) {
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
pub fn fail_clone(edit: &mut Edit, failure: &Failure) {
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

pub fn abandon_clone(edit: &mut Edit, cause: &str) {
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
