//! Which checkpoints stay.

use std::{cmp::Ordering, collections::BTreeSet};

use cultivar_model::{Mode, Objective, Score, is_rankable};

/// A committed checkpoint. A newer one has a greater id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate<Id> {
    pub id: Id,
    pub score: Option<f64>,
}

/// The `best` best and the `latest` newest together, and the newest in any case if the trial can resume.
///
/// With no `mode`, the best are the newest. A checkpoint without a finite score is never among the best, but if none
/// has one, the newest stays in their place.
pub fn kept<Id: Clone + Ord>(
    candidates: &[Candidate<Id>],
    mode: Option<Mode>,
    best: u32,
    latest: u32,
    resumable: bool,
) -> BTreeSet<Id> {
    let mut by_merit = Vec::new();
    let mut newest = latest.max(resumable.into());
    if let Some(mode) = mode {
        by_merit.extend(scored(candidates));
        by_merit.sort_by(|a, b| compare(mode, b, a));
        if by_merit.is_empty() {
            newest = newest.max(best.min(1));
        }
    } else {
        newest = newest.max(best);
    }
    let by_age: BTreeSet<_> = candidates.iter().map(|candidate| &candidate.id).collect();
    let best = by_merit.into_iter().take(best as usize).map(|candidate| &candidate.id);
    best.chain(by_age.into_iter().rev().take(newest as usize)).cloned().collect()
}

/// The checkpoint with the best finite score, and the newest of those that tie.
pub fn best<Id: Ord>(candidates: &[Candidate<Id>], mode: Mode) -> Option<&Candidate<Id>> {
    scored(candidates).max_by(|a, b| compare(mode, a, b))
}

/// The one that stands for its trial, of candidates that come oldest first. Its objective may be no score, as NaN is not.
pub fn standing<'a, Id: Ord>(
    candidates: &'a [Candidate<Id>],
    objective: &Objective,
    has_objective: impl Fn(&Id) -> bool,
) -> Option<&'a Candidate<Id>> {
    match objective.score {
        Score::Best => best(candidates, objective.mode),
        Score::Last => candidates.iter().rfind(|candidate| has_objective(&candidate.id)),
    }
}

fn scored<Id>(candidates: &[Candidate<Id>]) -> impl Iterator<Item = &Candidate<Id>> {
    candidates.iter().filter(|candidate| is_rankable(candidate.score))
}

fn compare<Id: Ord>(mode: Mode, a: &Candidate<Id>, b: &Candidate<Id>) -> Ordering {
    mode.compare(a.score, b.score).then_with(|| a.id.cmp(&b.id))
}
