//! Which Trials exist, and which of the ended ones keep their checkpoints.

use cultivar_api::{EXPERIMENT_LABEL, Trial, TrialSpec};
use kube::{Resource, ResourceExt};

use super::{Edit, Step, Write, halt, summary};
use crate::{
    names,
    view::{TrialExt, View},
};

/// A large population is made over several passes, so that reports are not kept waiting.
const CREATES_PER_PASS: usize = 64;

pub fn new_trial(view: &View, name: &str, spec: TrialSpec) -> Trial {
    let mut trial = Trial::new(name, spec);
    trial.metadata.namespace = view.experiment.namespace();
    trial.labels_mut().insert(EXPERIMENT_LABEL.to_owned(), view.label.clone());
    trial.owner_references_mut().extend(view.experiment.controller_owner_ref(&()));
    trial
}

/// Takes in Trials that a person applied. Parameters that they left out are drawn.
pub fn adopt_strays(view: &View) -> Vec<Step> {
    let Some(search) = view.search().filter(|_| view.is_open() && !view.is_deleted()) else { return Vec::new() };
    let adopt = |stray| {
        let mut edit = Edit::of(stray);
        edit.trial.owner_references_mut().extend(view.experiment.controller_owner_ref(&()));
        for (name, value) in search.suggest(view.seed(), view.ordinal(stray) % search.total()) {
            edit.trial.spec.parameters.entry(name).or_insert(value);
        }
        edit.into_step()
    };
    view.strays.iter().filter_map(adopt).collect()
}

pub fn create_trials(view: &View) -> Vec<Step> {
    let Some(search) = view.search().filter(|_| view.is_open() && halt::is_active(view)) else { return Vec::new() };
    // A population exists all at once, because its members are compared with each other.
    let room = match view.spec().pbt() {
        Some(_) => CREATES_PER_PASS,
        None => view.parallelism().saturating_sub(view.live_trials().count()).min(CREATES_PER_PASS),
    };
    if room == 0 {
        return Vec::new();
    }
    let create = |index| {
        let spec = TrialSpec { parameters: search.suggest(view.seed(), index), ..TrialSpec::default() };
        Write::CreateTrial(Box::new(new_trial(view, &names::trial(&view.experiment.name_any(), index), spec))).into()
    };
    view.uncreated().take(room).map(create).collect()
}

/// Applies `checkpoints.keepTrials`. Status stops naming the checkpoints here, and a settlement deletes them later.
pub fn discard_losers(view: &View) -> Vec<Step> {
    let Some(keep) = view.spec().checkpoints.keep_trials.filter(|_| view.is_open()) else { return Vec::new() };
    let mut keepers: Vec<_> =
        view.trials.iter().filter(|trial| trial.has_ended() && trial.named_checkpoints().next().is_some()).collect();
    keepers.sort_by(|a, b| summary::compare(view, b, a));
    let discard = |trial| {
        let mut edit = Edit::of(trial);
        let status = edit.trial.state_mut();
        status.checkpoint = None;
        if let Some(best) = &mut status.best {
            best.checkpoint = None;
        }
        let end = status.end.as_mut()?;
        (end.discarded, end.unsettled) = (true, true);
        edit.into_step()
    };
    keepers.into_iter().skip(keep as usize).filter_map(discard).collect()
}
