//! Ended trials, summed up as they come, so that a suggestion costs the same however many there are.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_model::Rating;

use super::{
    Observation, Rated, Search,
    adaptive::Evidence,
    frame::{Coordinates, Frame},
};
use crate::{Mode, Params, ordered::Ordered};

/// No model asks for more of the best trials than this.
pub(super) const BEST_KEPT: usize = 64;
/// Nor for more of the latest, beside those.
pub(super) const LATEST_KEPT: usize = 2000;

/// A trial's index, and a number that keeps apart two of one index.
type Key = (u64, usize);

/// What [`Search::suggest_after`] needs to know of trials that won't change. The order of adding them plays no part.
#[derive(Clone, Debug, Default)]
pub struct History {
    len: usize,
    tried: BTreeSet<Vec<Ordered>>,

    best: BTreeMap<(Ordered, Key), Entry>,
    latest: BTreeMap<Key, Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    at: Coordinates,
    loss: Option<f64>,
    rating: Option<Rating>,
}

impl Entry {
    fn evidence(&self) -> Evidence<'_> {
        Evidence { at: &self.at, loss: self.loss, rating: self.rating.as_ref() }
    }
}

impl History {
    /// Every call, and every suggestion from it, must be given the same space and mode.
    pub fn add(&mut self, search: &Search, mode: Mode, trial: Observation) {
        self.add_rated(search, mode, trial.into());
    }

    /// As [`Self::add`], where there may be further objectives or constraints.
    pub fn add_rated(&mut self, search: &Search, mode: Mode, Rated { trial, rating }: Rated) {
        let frame = Frame::new(search.space(), Params::new());
        let at = frame.encode(trial.params);
        self.len += 1;
        self.tried.extend(frame.holds(trial.params).then(|| identity(&at)));
        let (key, Some(evidence)) = ((trial.index, self.len), Evidence::new(&at, trial.outcome, mode)) else { return };
        let (finite, loss) = (evidence.finite_loss(), evidence.loss);
        let entry = Entry { at, loss, rating };
        if let Some(loss) = finite.filter(|_| entry.rating.as_ref().is_none_or(Rating::is_feasible)) {
            self.best.insert((Ordered(loss), key), entry.clone());
            if self.best.len() > BEST_KEPT {
                self.best.pop_last();
            }
        }
        self.latest.insert(key, entry);
        if self.latest.len() > LATEST_KEPT + BEST_KEPT {
            self.latest.pop_first();
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn has_tried(&self, at: &[f64]) -> bool {
        self.tried.contains(&identity(at))
    }

    /// All that a model may ask for, merged with `others` in the order of the trials' indexes.
    pub(super) fn evidence_with<'a>(&'a self, mut others: Vec<(u64, Evidence<'a>)>) -> Vec<Evidence<'a>> {
        others.sort_by_key(|(index, _)| *index);
        let mut all = Vec::with_capacity(self.best.len() + self.latest.len() + others.len());
        let mut others = others.into_iter().peekable();
        for (index, evidence) in self.evidence() {
            while let Some((_, other)) = others.next_if(|(other, _)| *other < index) {
                all.push(other);
            }
            all.push(evidence);
        }
        all.extend(others.map(|(_, other)| other));
        all
    }

    fn evidence(&self) -> impl Iterator<Item = (u64, Evidence<'_>)> {
        let oldest = self.latest.keys().next();
        let older = self.best.iter().filter(|((_, key), _)| Some(key) < oldest);
        let mut older: Vec<_> = older.map(|((_, key), entry)| (*key, entry.evidence())).collect();
        older.sort_unstable_by_key(|(key, _)| *key);
        let latest = self.latest.iter().map(|(key, entry)| (*key, entry.evidence()));
        older.into_iter().chain(latest).map(|((index, _), evidence)| (index, evidence))
    }
}

/// Equal for the same point: NaN has many spellings, and zero has two.
fn identity(at: &[f64]) -> Vec<Ordered> {
    at.iter().map(|x| Ordered(if x.is_nan() { f64::NAN } else { x + 0.0 })).collect()
}
