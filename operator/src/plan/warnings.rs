//! Keeps `status.warnings`: whatever may make the results other than they seem. Each draws one Event, as it is added,
//! however many trials have it. Those about results are written to the folder, for a resume and for `--store`.

use cultivar_api::{Entry, ExperimentStatus, StoreStatus, Trial, Warning};
use cultivar_model::same_parameters;
use cultivar_protocol::{
    control::Notice,
    store_task::{Outcome, StoreTask},
};

use super::{
    audit, claim,
    step::{Event, Step, Write},
};
use crate::{
    text::{clip, count, rounded},
    view::{TrialExt, View, evidence},
};

const OF_THE_SPEC: &str = "DoubtfulSpec";
/// What the operator itself looks for, each with its reason.
const CHECKS: [(&str, Check); 7] = [
    (Notice::FILES_NOT_TAKEN, no_files),
    (Notice::CLONE_UNCHANGED, twin_clones),
    ("CannotPause", cannot_pause),
    ("RungMisleads", misleading_rung),
    ("StopRuleAsLimit", stop_rule_as_limit),
    ("SourceCut", cut_source),
    ("InputChanged", changed_input),
];
type Check = fn(&View) -> Option<String>;
const MOST_OF_THE_SPEC: usize = 8;
const WARNING_LIMIT: usize = 768;

pub fn record(view: &View) -> Vec<Step> {
    let old = view.status();
    let warning =
        |reason: &str, text: &str| Warning { reason: reason.into(), message: clip(text, WARNING_LIMIT).into() };
    let mut warnings = lasting(view);
    let noticed = Notice::WARNINGS.into_iter().filter_map(|reason| {
        let Notice { trial, message, .. } = audit::notices(view, reason).next()?;
        Some(warning(reason, &format!("{trial}: {message}")))
    });
    let found = CHECKS.into_iter().filter_map(|(reason, check)| Some(warning(reason, &check(view)?)));
    for new in noticed.chain(found) {
        if warnings.iter().all(|known| known.reason != new.reason) {
            warnings.push(new);
        }
    }
    warnings.extend(view.compiled.doubts.iter().take(MOST_OF_THE_SPEC).map(|doubt| warning(OF_THE_SPEC, doubt)));
    if warnings == old.warnings || view.is_deleted() {
        return Vec::new();
    }
    let news = warnings.iter().filter(|warning| !old.warnings.contains(warning));
    let events = news.map(|Warning { reason, message }| Event::warning(reason, message)).collect();
    vec![Step { write: Some(Write::SetStatus(Box::new(ExperimentStatus { warnings, ..old.clone() }))), events }]
}

/// What a program has done stays true of its results. A doubt about the spec goes when that is mended.
fn lasting(view: &View) -> Vec<Warning> {
    view.status().warnings.iter().filter(|it| it.reason != OF_THE_SPEC).cloned().collect()
}

pub fn task(view: &View) -> Option<StoreTask> {
    let (status, warnings) = (view.status(), lasting(view));
    // They are only ever added to, so their number tells whether the folder is behind.
    let is_behind = status.folder.is_some() && warnings.len() as u64 > status.store.recorded_warnings.unwrap_or(0);
    (is_behind && view.spec_error().is_none() && !claim::has_only_old_leads(view))
        .then(|| StoreTask::RecordWarnings { owner: view.uid().to_owned(), warnings })
}

pub fn note_recorded(view: &View) -> Vec<Step> {
    if task(view).is_none_or(|task| view.outcome_of(&task) != Some(&Outcome::Done)) {
        return Vec::new();
    }
    let store = StoreStatus { recorded_warnings: Some(lasting(view).len() as u64), ..view.status().store.clone() };
    vec![Write::SetStatus(Box::new(ExperimentStatus { store, ..view.status().clone() })).into()]
}

/// The agent can't tell a wrong glob from a rare save in a trial that is short.
fn no_files(view: &View) -> Option<String> {
    let policy = &view.spec().checkpoints;
    let wants_one = !policy.files.is_empty() && policy.keep_best > 0 && view.status().folder.is_some();
    let has_none = |trial: &Trial| {
        trial.end().is_some_and(|end| end.at_limit && !end.discarded) && trial.named_checkpoints().next().is_none()
    };
    let trial = view.notable_trials().find(|trial| wants_one && has_none(trial))?;
    Some(format!(
        "{} has reached stop.iterations without a checkpoint. See that checkpoints.files matches what the program \
         saves, and that it saves at its last iteration",
        trial.name()
    ))
}

fn cannot_pause(view: &View) -> Option<String> {
    // Without storage, the spec is in doubt already.
    let trial = view.live_trials().find(|trial| trial.record().cannot_pause && view.status().folder.is_some())?;
    Some(format!(
        "{} offered no checkpoint with its score at iteration {}, so it can't pause at that rung. Such trials are stopped \
         or passed at once, as without asha.promote. A script that only prints needs checkpoints.files",
        trial.name(),
        trial.entry()?.iteration
    ))
}

fn misleading_rung(view: &View) -> Option<String> {
    view.live_trials().find(|trial| trial.entry().is_some() && !view.spec().has_population())?;
    view.contest(&evidence::entrants(view))?.misleading_rung()
}

/// A rule that holds at a trial's first report, whatever its score, was probably meant to rule that trial out.
fn stop_rule_as_limit(view: &View) -> Option<String> {
    let (best, objective) = (view.status().best.as_ref()?, view.spec().objective.as_ref()?);
    let status = view.trial(&best.trial).filter(|_| !view.spec().stop.when.is_empty())?.state();
    let reason = status.stop_reason.as_ref().filter(|_| status.iteration == 1)?;
    let rule = view.spec().stop.when.iter().find(|rule| reason.starts_with(&format!("`{rule}`")))?;
    (!rule.contains(&objective.metric) && !rule.contains("iteration")).then(|| {
        format!(
            "{} was ranked best though {reason}. stop.when ends a trial, and its results still count; to rule results \
             out, use objective.constraints",
            best.trial
        )
    })
}

fn changed_input(view: &View) -> Option<String> {
    let advice = "To start afresh, delete the Experiment and apply it with storage.resume: Never, and reuse no results";
    Some(format!("{}. {advice}", view.changed_input()?))
}

fn cut_source(view: &View) -> Option<String> {
    let (read, omitted) = view.status().sources.iter().find_map(|read| Some((read, read.omitted?)))?;
    let (source, kept) = (&read.source, count(read.results.len() as u64, "result"));
    Some(format!("search.from has room for the best {kept} of {source}, so the other {omitted} may be trained again"))
}

/// Only the first round's clones are compared, or a coarse score would sooner or later be equal by chance.
fn twin_clones(view: &View) -> Option<String> {
    if !view.spec().has_population() {
        return None;
    }
    let mut message = None;
    for trial in view.live_trials().filter(|trial| trial.decisions() == 1) {
        let Some(clone) = trial.spec.clone.as_ref().filter(|it| it.round == 1 && it.abandoned.is_none()) else {
            continue;
        };
        if same_parameters(trial.parameters(), &clone.donor_parameters) {
            continue;
        }
        let (own, donors) = (trial.entry()?, standing(view.trial(&clone.donor)?)?);
        let score = own.score.filter(|_| (own.iteration, own.score) == (donors.iteration, donors.score));
        let score = rounded(score.filter(|_| own.score != clone.donor_score)?);
        message = Some(format!(
            "{} scored exactly as its donor {} did, {score} at iteration {}, though its parameters differ. If loading \
             the checkpoint brings the donor's values back, apply the parameters after it",
            trial.name(),
            clone.donor,
            own.iteration
        ));
    }
    message
}

fn standing(trial: &Trial) -> Option<&Entry> {
    trial.entry().or(trial.record().last.as_ref())
}
