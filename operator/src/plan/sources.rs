//! `search.from`: which source is yet to be read, and what it gives.

use std::sync::Arc;

use cultivar_api::{BestTrial, ExperimentPhase, Objective, Source, Trial};
use cultivar_model::{EarlierResult, EarlierSearch};
use cultivar_protocol::store_task::{Outcome, StoreTask};
use cultivar_tuning::{Earlier, Search};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;

use super::claim;
use crate::{
    text::rounded,
    view::{Neighbour, Obstacle, TrialExt, View},
};

const UNUSABLE: &str = "SourceUnusable";

/// No trial is made until there is none.
pub fn unread(view: &View) -> Option<&Source> {
    view.experiment.unread_sources().next().filter(|_| view.uncreated_count() > 0)
}

fn neighbour<'a>(view: &'a View, source: &Source) -> Option<&'a Neighbour> {
    view.neighbours.iter().find(|it| it.experiment.metadata.name == source.experiment)
}

/// The next source is an Experiment that is still at work.
pub fn delay(view: &View) -> Option<Obstacle> {
    let source = unread(view)?;
    let phase = neighbour(view, source)?.experiment.status.as_ref().and_then(|status| status.phase);
    matches!(phase, None | Some(ExperimentPhase::Pending | ExperimentPhase::Running)).then(|| {
        let message = format!("search.from waits for {source} to end; suspend that one to go by its results so far");
        Obstacle::new("SourceRunning", message)
    })
}

pub fn task(view: &View) -> Option<StoreTask> {
    let source = unread(view).filter(|source| neighbour(view, source).is_none())?;
    if !view.is_open()
        || view.status().folder.is_none()
        || claim::has_only_old_leads(view)
        || known_refusal(view).is_some()
    {
        return None;
    }
    let owner =
        source.experiment.as_ref().map(|name| format!("{}/{name}", view.experiment.namespace().unwrap_or_default()));
    Some(StoreTask::ReadResults { folder: source.folder().or_else(|| owner.clone())?, owner })
}

/// What the next source has, or why it is of no use. Nothing until that is known.
pub fn reading(view: &View) -> Option<(&Source, Result<EarlierSearch, String>)> {
    let source = unread(view).filter(|_| view.is_open() && delay(view).is_none())?;
    let found = match neighbour(view, source) {
        Some(neighbour) => Ok(results_of(neighbour)),
        None if view.status().folder.is_none() => Err("there is none of that name in this namespace".to_owned()),
        None => match view.outcome_of(&task(view)?)? {
            Outcome::Results(search) => Ok(search.clone()),
            Outcome::Refused(cause) if source.path.is_some() => {
                Err(format!("{cause} (a path is relative to the claim, the bucket or --store, as status.folder is)"))
            }
            Outcome::Refused(cause) => Err(format!("there is no other of that name in this namespace, and {cause}")),
            _ => return None,
        },
    };
    Some((source, found.and_then(|search| flaw(view, source, &search).map_or(Ok(search), Err))))
}

pub fn refusal(view: &View) -> Option<Obstacle> {
    unread(view)?;
    if let Some(message) = known_refusal(view) {
        return Some(Obstacle::new(UNUSABLE, message));
    }
    let (source, found) = reading(view)?;
    Some(Obstacle::new(
        UNUSABLE,
        format!("search.from names {source}, but {}; correct or remove that entry", found.err()?),
    ))
}

/// The pods that found it have gone since, so the condition is the memory, until the spec changes.
fn known_refusal(view: &View) -> Option<&str> {
    view.remembered(UNUSABLE)
}

/// A reused source's best, if the search has ended without it: it is outside the space, or its turn never came.
pub fn better_result(view: &View, best: Option<&BestTrial>) -> Option<String> {
    let (mode, own) = (view.mode()?, best.map(|best| best.result.value));
    let reused =
        view.status().sources.iter().filter(|it| it.source.reuse && view.spec().search.from.contains(&it.source));
    let top = reused.filter_map(|it| it.results.first()).max_by(|a, b| mode.compare(Some(a.value), Some(b.value)))?;
    mode.beats(top.value, own).then(|| format!("search.from has the better {} from {}", rounded(top.value), top.trial))
}

fn flaw(view: &View, source: &Source, search: &EarlierSearch) -> Option<String> {
    let Ok(theirs) = Objective::deserialize(&search.objective) else { return Some("it has no objective".to_owned()) };
    let is_same = view.spec().objective.as_ref().is_some_and(|own| *own == Objective { goal: own.goal, ..theirs });
    let is_known = |name: &String| view.spec().parameters.iter().any(|parameter| parameter.name == *name);
    let flaw = if search.results.is_empty() {
        "none of its trials has a score"
    } else if source.reuse && !is_same {
        "its objective differs in metric, mode, score, others or constraints, so it is of use only without reuse"
    } else if !search.results.iter().any(|result| result.parameters.keys().any(is_known)) {
        "it has no parameter in common with this Experiment"
    } else {
        return None;
    };
    Some(flaw.to_owned())
}

fn results_of(Neighbour { experiment, trials }: &Neighbour) -> EarlierSearch {
    let is_replay = experiment.spec.scheduler.as_ref().is_some_and(|scheduler| scheduler.replay.is_some());
    let result_of = |trial: &Arc<Trial>| {
        let (status, best) = (trial.state(), trial.state().best.clone()?);
        let kept_its_values = status.clones == 0 && status.edit.is_none() && !is_replay;
        Some(EarlierResult {
            trial: best.reused_from.unwrap_or_else(|| trial.name().to_owned()),
            checksums: status.checksums.clone(),
            value: best.value,
            iteration: best.iteration,
            parameters: best.parameters,
            others: best.others,
            revision: best.revision,
            reusable: trial.has_ended() && !trial.has_failed() && kept_its_values,
        })
    };
    let mut search = EarlierSearch::new(json!(experiment.spec.objective));
    if let Some(objective) = &experiment.spec.objective {
        search.extend(objective.mode, trials.iter().filter_map(result_of));
    }
    search
}

/// The search, told of the sources' results, and those in the order in which it was given them: each source's best, then
/// each one's second best, and so on.
pub fn informed<'a>(view: &'a View, search: &Search) -> (Search, Vec<&'a EarlierResult>) {
    let read = |source: &Source| view.status().sources.iter().find(|read| read.source == *source);
    let mut all: Vec<(usize, bool, &EarlierResult)> = Vec::new();
    for read in view.spec().search.from.iter().filter_map(read) {
        all.extend(read.results.iter().enumerate().map(|(rank, result)| (rank, read.source.reuse, result)));
    }
    all.sort_by_key(|(rank, ..)| *rank);
    let earlier = |&(_, reuse, result): &(usize, bool, &EarlierResult)| {
        let rate = |mode| view.compiled.criteria.rate(mode, result.value, &result.others, Vec::new());
        Earlier {
            params: result.parameters.clone(),
            rating: view.mode().filter(|_| reuse && result.reusable).map(rate),
        }
    };
    (
        search.clone().with_earlier(all.iter().map(earlier).collect()),
        all.into_iter().map(|(.., result)| result).collect(),
    )
}
