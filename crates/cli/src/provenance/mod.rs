//! Which parameters and which code made a result. Every verb asks here before it shows them side by side.
//!
//! A Trial's status has two results, its score and its latest report, and a clone, an edit or a change of code may
//! lie between them. The spec says what is wanted, which may be something that no run has trained with.

pub mod criteria;

use std::sync::LazyLock;

use cultivar_api::{BestTrial, Experiment, Trial, TrialStatus};
use cultivar_model::{CheckpointRef, CloneEntry, Metrics, Params, Revision, revision_at, same_parameters};
use serde_json::{Value, json};

/// The status, which for a Trial that has none yet is a pending one's.
pub fn state(trial: &Trial) -> &TrialStatus {
    static PENDING: LazyLock<TrialStatus> = LazyLock::new(TrialStatus::default);
    trial.status.as_ref().unwrap_or(&PENDING)
}

/// It has ended, and the store has learnt of that.
pub fn is_settled(trial: &Trial) -> bool {
    state(trial).end.as_ref().is_some_and(|end| !end.unsettled)
}

/// Some results are of other code than the present. Only then are revisions shown.
pub fn is_mixed(experiment: &Experiment) -> bool {
    experiment.status.as_ref().is_some_and(|status| !status.other_revisions.is_empty())
}

pub fn revision_name(revision: Option<&Revision>) -> String {
    revision.map_or_else(|| Revision::unrecorded().to_string(), Revision::to_string)
}

/// What stands beside a result of this revision, if anything does.
pub fn shown_revision(experiment: &Experiment, revision: Option<&Revision>) -> Option<String> {
    is_mixed(experiment).then(|| revision_name(revision))
}

/// The present revision and the others, if results are mixed.
pub fn mixed_revisions(experiment: &Experiment) -> Option<(String, Vec<String>)> {
    let status = experiment.status.as_ref().filter(|_| is_mixed(experiment))?;
    Some((revision_name(status.revision.as_ref()), status.other_revisions.iter().map(Revision::to_string).collect()))
}

/// For JSON and YAML.
pub fn best_document(experiment: &Experiment, best: &BestTrial) -> Value {
    let mut unnamed = best.clone();
    let revision = unnamed.result.revision.take();
    let mut document = json!(unnamed);
    if let Some(revision) = shown_revision(experiment, revision.as_ref()) {
        document["revision"] = revision.into();
    }
    document
}

/// What the trial's latest run trains with, or its first will.
pub fn parameters(trial: &Trial) -> &Params {
    state(trial).parameters.as_ref().unwrap_or(&trial.spec.parameters)
}

/// What the latest report was trained with. From a clone or an edit until the next report, that may be unknown.
pub fn reported_with(trial: &Trial) -> Option<&Params> {
    let status = state(trial);
    // Until a clone reports, its status has its own last report and then its donor's.
    if trial
        .spec
        .clone
        .as_ref()
        .is_some_and(|clone| clone.abandoned.is_none() && status.iteration == clone.donor_iteration)
    {
        return None;
    }
    let Some(edit) = status.edit else { return Some(parameters(trial)) };
    // A run that goes back repeats the report of the checkpoint that it restores.
    let checkpoint = status.checkpoint.as_deref().and_then(CheckpointRef::from_folder);
    let has_left_the_past = checkpoint.is_none_or(|checkpoint| checkpoint.id.run.number > edit.run);
    if status.iteration > edit.iteration || (status.iteration < edit.iteration && has_left_the_past) {
        return Some(parameters(trial));
    }
    status.best.as_ref().filter(|best| best.iteration == status.iteration).map(|best| &best.parameters)
}

/// Parameters and code, and the latest report if they made it.
#[derive(Debug)]
pub struct Setting<'a> {
    pub parameters: &'a Params,
    /// Absent unless results are mixed and the trial has one.
    pub revision: Option<String>,
    pub metrics: &'a Metrics,
}

/// A trial's score and its latest report, each with what made it.
pub struct Standing<'a> {
    /// What may stand beside the score.
    pub scored: Setting<'a>,
    /// Present if the trial has gone on with other parameters or code.
    pub latest: Option<Setting<'a>>,
}

impl<'a> Standing<'a> {
    pub fn of(experiment: &Experiment, trial: &'a Trial) -> Self {
        static NONE: Metrics = Metrics::new();
        let (status, known) = (state(trial), reported_with(trial));
        let revision = revision_at(&status.revisions, status.iteration);
        let latest = Setting {
            parameters: known.unwrap_or_else(|| parameters(trial)),
            revision: shown_revision(experiment, revision).filter(|_| status.iteration > 0),
            metrics: if known.is_some() { &status.metrics } else { &NONE },
        };
        let Some(best) = &status.best else {
            return Self { scored: latest, latest: None };
        };
        let revision = shown_revision(experiment, best.revision.as_ref());
        let is_same_code = latest.revision.is_none() || latest.revision == revision;
        if is_same_code && same_parameters(&best.parameters, latest.parameters) {
            return Self { scored: Setting { revision, ..latest }, latest: None };
        }
        Self { scored: Setting { parameters: &best.parameters, revision, metrics: &NONE }, latest: Some(latest) }
    }
}

/// The records in a trial's `clones/`, each kind oldest first.
#[derive(Default)]
pub struct Records<'a> {
    /// Abandoned ones too.
    pub clones: Vec<&'a CloneEntry>,
    /// The trial went on from its own checkpoint with other parameters, after an edit or in a replay.
    pub changes: Vec<&'a CloneEntry>,
}

impl<'a> Records<'a> {
    pub fn of(trial: &str, entries: &'a [CloneEntry]) -> Self {
        let mut entries: Vec<_> = entries.iter().collect();
        entries.sort_by_key(|entry| entry.after);
        let (own, clones): (Vec<_>, _) = entries.into_iter().partition(|entry| entry.donor.trial == trial);
        // Each run that starts from a checkpoint writes a record, and drops what the run before it trained.
        let lasting = own.chunk_by(|a, b| a.donor == b.donor).filter_map(|runs| runs.last().copied());
        let is_change = |it: &&CloneEntry| !same_parameters(&it.donor_parameters, &it.parameters);
        Self { clones, changes: lasting.filter(is_change).collect() }
    }
}

#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;
