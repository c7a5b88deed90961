//! Who has reached each of a pruner's decisions, and how well. Promotion ranks trials by this, and so does stopping
//! where a result is more than one score.

use std::collections::BTreeMap;

use cultivar_model::{Rating, merits};

use super::Pruner;

/// A place ranks this many of the latest ended trials, beside the live ones.
pub(super) const ENDED_KEPT: usize = 256;

/// A bracket, and the iteration of one of its decisions.
pub(super) type Place = (usize, u64);

/// A trial, with its finite results at the decisions that it has reached, oldest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Entrant {
    pub index: u64,
    /// Each with its iteration.
    pub results: Vec<(u64, Rating)>,
    pub stance: Stance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Training,
    /// It stands at its last result, until it is promoted or dropped.
    Waiting,
    Ended,
}

/// The results of ended trials. The order of filing them plays no part.
#[derive(Clone, Debug, Default)]
pub struct Field(BTreeMap<Place, BTreeMap<u64, Rating>>);

/// All who take part: those that are filed, and the rest.
#[derive(Clone, Copy)]
pub struct Contest<'a> {
    pub pruner: &'a Pruner,
    pub seed: u64,
    pub ended: &'a Field,
    pub entrants: &'a [Entrant],
}

impl Field {
    /// Every call, and every contest, must have the same pruner and seed.
    pub fn file(&mut self, pruner: &Pruner, seed: u64, Entrant { index, results, .. }: Entrant) {
        for (iteration, rating) in results {
            let Some(place) = pruner.place(seed, index, iteration) else { continue };
            let ratings = self.0.entry(place).or_default();
            ratings.insert(index, rating);
            if ratings.len() > ENDED_KEPT {
                ratings.pop_first();
            }
        }
    }
}

impl Pruner {
    pub(super) fn place(&self, seed: u64, index: u64, iteration: u64) -> Option<Place> {
        match self {
            Self::Asha(asha) => asha.place(seed, index, iteration),
            Self::Median(_) => Some((0, iteration)),
        }
    }
}

impl<'a> Contest<'a> {
    /// The reason to stop a trial at its last result, if there is one.
    pub fn judge(self, trial: &Entrant) -> Option<String> {
        let (iteration, _) = trial.results.last()?;
        let ranking = self.ranking(self.pruner.place(self.seed, trial.index, *iteration)?);
        let (_, merit) = ranking.iter().find(|(index, _)| *index == trial.index)?;
        let (ahead, count) = (ranking.iter().filter(|(_, other)| other > merit).count(), ranking.len());
        let lags = match self.pruner {
            Pruner::Asha(asha) => ahead >= count.div_ceil(asha.factor() as usize),
            Pruner::Median(median) => count > median.min_samples as usize && 2 * ahead >= count,
        };
        lags.then(|| format!("it ranks {} of {count} at iteration {iteration}", ahead + 1))
    }

    /// By index.
    pub(super) fn ratings(self, place: Place) -> BTreeMap<u64, &'a Rating> {
        let filed = self.ended.0.get(&place).into_iter().flatten().map(|(index, rating)| (*index, rating));
        let of = |entrant: &'a Entrant| {
            let is_here = |iteration| self.pruner.place(self.seed, entrant.index, iteration) == Some(place);
            entrant.results.iter().find(|(iteration, _)| is_here(*iteration)).map(|(_, rating)| (entrant.index, rating))
        };
        filed.chain(self.entrants.iter().filter_map(of)).collect()
    }

    /// Indexes with their merits, best first. The earlier trial wins a tie.
    pub(super) fn ranking(self, place: Place) -> Vec<(u64, f64)> {
        let (indexes, ratings): (Vec<u64>, Vec<&Rating>) = self.ratings(place).into_iter().unzip();
        let mut ranking: Vec<_> = indexes.into_iter().zip(merits(&ratings)).collect();
        ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranking
    }
}
