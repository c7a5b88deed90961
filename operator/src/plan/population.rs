//! Which Trials exist, and which of the ended ones keep their checkpoints.

use std::{collections::BTreeSet, sync::Arc};

use cultivar_api::{EXPERIMENT_LABEL, Trial, TrialSpec};
use cultivar_tuning::{Observation, Outcome, Params, Rated, Search, scheduler::Scheduler};
use kube::{Resource, ResourceExt};

use super::{
    budget::Budget,
    halt, parameters,
    placement::{self, Vacancies},
    queueing::Places,
    sources,
    step::{Edit, Step, Write},
    time::BRIEF,
};
use crate::{
    names,
    view::{TrialExt, View, evidence, head_start},
};

/// A large population is made over several passes, so that reports are not kept waiting.
const CREATES_PER_PASS: usize = 64;
/// The same for suggestions that fit a model.
const SUGGESTIONS_PER_PASS: usize = 4;

pub fn new_trial(view: &View, name: &str, spec: TrialSpec) -> Trial {
    let mut trial = Trial::new(name, spec);
    trial.metadata.namespace = view.experiment.namespace();
    trial.labels_mut().insert(EXPERIMENT_LABEL.to_owned(), view.compiled.label.clone());
    trial.owner_references_mut().extend(view.experiment.controller_owner_ref(&()));
    trial
}

/// Takes in Trials that a person applied. Parameters that they left out are drawn.
pub fn adopt_strays(view: &View) -> Vec<Step> {
    let Some(search) = view.search().filter(|_| view.is_open() && !view.is_deleted()) else { return Vec::new() };
    let adopt = |stray| {
        let mut edit = Edit::of(stray);
        edit.trial.owner_references_mut().extend(view.experiment.controller_owner_ref(&()));
        edit.trial.spec.parameters = search.complete(view.seed(), view.ordinal(stray), &stray.spec.parameters);
        if let Some(flaw) = parameters::excess(&edit.trial.spec.parameters) {
            edit.trial.state_mut().stop_reason = Some(flaw);
        }
        edit.into_step()
    };
    view.strays.iter().filter_map(adopt).collect()
}

/// How many more Trials the search will make.
pub fn still_to_create(view: &View) -> u64 {
    if end_of_search(view).is_some() { 0 } else { view.uncreated_count() }
}

/// Why it will make none, whatever `samples` says.
pub fn end_of_search(view: &View) -> Option<String> {
    halt::early_end(view).or_else(|| Budget::of(view).filter(|_| view.uncreated_count() > 0)?.closure())
}

/// How many of them the budget allows now.
pub fn affordable(view: &View) -> usize {
    let most = still_to_create(view).min(Budget::of(view).map_or(u64::MAX, |budget| budget.new_trials()));
    usize::try_from(most).unwrap_or(usize::MAX)
}

pub fn create_trials(view: &View) -> Vec<Step> {
    // A population exists all at once, because its members are compared with each other.
    let room = match view.scheduler() {
        Some(Scheduler::Population(_)) => CREATES_PER_PASS,
        _ => view.parallelism().saturating_sub(view.active_trials().count() - view.queued().len()),
    };
    let mut starts = deserves_head_start(view).then(|| (Vacancies::of(view), Places::of(view)));
    let most =
        (room + starts.as_ref().map_or(0, |(_, places)| places.count())).min(CREATES_PER_PASS).min(affordable(view));
    let due = most > 0 && view.is_open() && halt::is_active(view) && sources::unread(view).is_none();
    let Some(search) = view.search().filter(|_| due) else { return Vec::new() };
    let create = |(position, (index, parameters))| {
        let spec = TrialSpec { parameters, ..TrialSpec::default() };
        let mut trial = new_trial(view, &names::trial(&view.compiled.label, index), spec);
        let start = match &mut starts {
            Some((vacancies, _)) if position < room => vacancies.fill(&trial),
            Some((vacancies, places)) => Some(places.take(&trial, |group| vacancies.is_full(group))?),
            None => None,
        };
        if let Some(start) = start {
            head_start::give(&mut trial, &start);
        }
        Some(Write::CreateTrial(Box::new(trial)).into())
    };
    suggestions(view, search, view.uncreated().take(most)).into_iter().enumerate().map_while(create).collect()
}

/// A trial with a head start shows no status for a moment, which is worth it only where trials are over as quickly.
fn deserves_head_start(view: &View) -> bool {
    let lasted = |trial: &Arc<Trial>| Some(trial.end()?.time.0.duration_since(trial.state().start_time.as_ref()?.0));
    // A member may have to be enrolled in a round before it starts.
    !matches!(view.scheduler(), Some(Scheduler::Population(_)))
        && !view.spec().reuses_results()
        && view.trials.iter().filter_map(lasted).any(|lasted| lasted < BRIEF)
        && placement::unplaced(view).is_empty()
}

fn suggestions(view: &View, search: &Search, indexes: impl Iterator<Item = u64>) -> Vec<(u64, Params)> {
    let Some(mode) = view.mode().filter(|_| search.is_adaptive()) else {
        return indexes.map(|index| (index, search.suggest(view.seed(), index))).collect();
    };
    let informed = (!view.spec().search.from.is_empty()).then(|| sources::informed(view, search).0);
    let search = informed.as_ref().unwrap_or(search);
    let known: Vec<_> = view.trials.iter().map(|trial| evidence::of(&view.compiled, trial)).collect();
    let mut planned: Vec<(u64, Params)> = Vec::new();
    for index in indexes.take(SUGGESTIONS_PER_PASS) {
        let earlier =
            planned.iter().map(|(index, params)| Observation { index: *index, params, outcome: Outcome::Running });
        let others: Vec<_> = known.iter().cloned().chain(earlier.map(Rated::from)).collect();
        planned.push((index, search.suggest_rated(view.seed(), index, mode, view.history(), &others)));
    }
    planned
}

/// Applies `checkpoints.keepTrials` or, without it, keeps the best of the trials that promotion has dropped. The front is
/// exempt. Status stops naming the checkpoints here, and a settlement deletes them later.
pub fn discard_losers(view: &View) -> Vec<Step> {
    let keep = view.spec().checkpoints.keep_trials.unwrap_or(1) as usize;
    let mut keepers: Vec<_> = view.trials.iter().filter(|trial| view.compiled.may_discard(trial)).collect();
    if !view.is_open() || keepers.len() <= keep {
        return Vec::new();
    }
    // A live trial's score may yet move, and let one back on that it keeps off now.
    let front = view.front(Trial::has_ended);
    let front: BTreeSet<_> = front.members().map(|trial| trial.name()).collect();
    keepers.sort_by(|a, b| view.compiled.compare(b, a));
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
    keepers.into_iter().skip(keep).filter(|trial| !front.contains(trial.name())).filter_map(discard).collect()
}
