//! ASHA in the form that pauses trials at each rung, and promotes the best (Li et al. 2020).
//!
//! Of a rung's `n` results, the best `n / reduction_factor` go on, rounded down. So no trial passes for having come
//! early. Once no further trial can reach a rung, that is rounded up, so that the best of all trains to the end.

use std::{cmp::Reverse, collections::BTreeSet};

use super::{
    Pruner,
    field::{Contest, ENDED_KEPT, Entrant, Place, Stance},
};

/// At most this many trials wait at one rung. Those further down are hardly ever promoted, and each holds a checkpoint.
pub const MOST_WAITING: usize = 8;

/// A rung's ranks are checked while this many trials have a result at the next one too. Later trials come from a
/// searcher that has closed in, and are too alike to be told apart.
const CHECKED_PAIRS: std::ops::RangeInclusive<usize> = 24..=40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Promote,
    Wait,
    /// With the reason.
    Drop(String),
}

impl Contest<'_> {
    /// The fate of each waiting trial, in the order in which they should get a worker: the highest rung's best first.
    ///
    /// `expects_more` says that new trials may still begin.
    pub fn review(self, expects_more: bool) -> Vec<(u64, Fate)> {
        let Pruner::Asha(asha) = self.pruner else { return Vec::new() };
        let place_of = |trial: &Entrant| {
            let iteration = trial.results.last().map(|(iteration, _)| *iteration);
            asha.place(self.seed, trial.index, iteration.filter(|iteration| *iteration < asha.max_iterations)?)
        };
        let having = |stance| self.entrants.iter().filter(move |trial| trial.stance == stance);
        // The places from which a trial may yet come to a higher one.
        let start = |trial: &Entrant| place_of(trial).unwrap_or((asha.bracket(self.seed, trial.index), 0));
        let mut left: BTreeSet<Place> = having(Stance::Training).map(start).collect();
        // The limit has been lowered to where it stands, so it has only to end.
        let at_end = having(Stance::Waiting).filter(|trial| place_of(trial).is_none());
        let mut fates: Vec<_> = at_end.map(|trial| (u64::MAX, trial.index, Fate::Promote)).collect();
        for place @ (bracket, rung) in having(Stance::Waiting).filter_map(place_of).collect::<BTreeSet<_>>() {
            let here = having(Stance::Waiting).filter(|trial| place_of(trial) == Some(place));
            let (here, ranking) = (here.map(|trial| trial.index).collect::<BTreeSet<_>>(), self.ranking(place));
            let is_open = expects_more || left.range((bracket, 0)..place).next().is_some();
            let (count, factor) = (ranking.len(), asha.factor() as usize);
            let passing = if is_open { count / factor } else { count.div_ceil(factor) };
            let waiting = ranking.iter().enumerate().filter(|(_, (index, _))| here.contains(index));
            for (ahead, (rank, &(index, _))) in waiting.enumerate() {
                let fate = if rank < passing {
                    Fate::Promote
                } else if is_open && ahead < MOST_WAITING {
                    Fate::Wait
                } else {
                    Fate::Drop(format!("it ranks {} of {count} at its rung, where ASHA promotes {passing}", rank + 1))
                };
                left.extend((!matches!(fate, Fate::Drop(_))).then_some(place));
                fates.push((rung, index, fate));
            }
        }
        fates.sort_by_key(|(rung, ..)| Reverse(*rung));
        fates.into_iter().map(|(_, index, fate)| (index, fate)).collect()
    }

    /// Says so if the ranks at one of ASHA's rungs tell nothing of those at the next.
    pub fn misleading_rung(self) -> Option<String> {
        let Pruner::Asha(asha) = self.pruner else { return None };
        let rungs: Vec<_> = asha.rungs().filter(|rung| *rung < asha.max_iterations).collect();
        let steps =
            (0..asha.brackets.max(1) as usize).flat_map(|bracket| rungs.windows(2).map(move |two| (bracket, two)));
        steps.into_iter().find_map(|(bracket, two)| {
            let (before, after) = (self.ratings((bracket, two[0])), self.ratings((bracket, two[1])));
            let pair =
                |(index, later): (_, &&cultivar_model::Rating)| Some([before.get(index)?.losses[0], later.losses[0]]);
            let pairs: Vec<_> = after.iter().filter_map(pair).collect();
            let is_due = CHECKED_PAIRS.contains(&pairs.len()) && before.len() < ENDED_KEPT;
            let correlation =
                is_due.then(|| kendall(&pairs)).flatten().filter(|it| *it <= least_correlation(pairs.len()))?;
            Some(format!(
                "the ranks at iteration {} don't predict those at iteration {}: over {} trials, their correlation is \
                 {correlation:.2}. ASHA may be passing over good trials; raise scheduler.asha.gracePeriod",
                two[0],
                two[1],
                pairs.len()
            ))
        })
    }
}

/// From 0 to 0.1, since a weak correlation is the less likely to be chance the more pairs show it.
#[expect(clippy::cast_precision_loss, reason = "there are few pairs")]
fn least_correlation(pairs: usize) -> f64 {
    0.1 * (pairs - CHECKED_PAIRS.start()) as f64 / (CHECKED_PAIRS.end() - CHECKED_PAIRS.start()) as f64
}

/// Kendall's rank correlation, over the pairs that differ in their later value.
fn kendall(pairs: &[[f64; 2]]) -> Option<f64> {
    let (mut agreement, mut count) = (0, 0);
    for (i, a) in pairs.iter().enumerate() {
        for b in &pairs[..i] {
            let [before, after] = [0, 1].map(|k| a[k].total_cmp(&b[k]) as i32);
            (agreement, count) = (agreement + before * after, count + after.abs());
        }
    }
    (count > 0).then(|| f64::from(agreement) / f64::from(count))
}
