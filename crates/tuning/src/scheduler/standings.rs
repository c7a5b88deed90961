//! The records of ended trials, summed up as they come, so that a pruner's verdict needn't read them all.

use std::collections::{BTreeMap, BTreeSet};

use super::pruner::{Point, between};
use crate::ordered::Ordered;

/// Filled by [`Pruner::file`](super::Pruner::file), in any order.
#[derive(Clone, Debug, Default)]
pub struct Standings {
    /// By bracket and iteration.
    rankings: BTreeMap<(usize, u64), Ranking>,
    /// For the iterations that have no ranking, by the last that they reach.
    records: BTreeMap<u64, Vec<Vec<Point>>>,
}

impl Standings {
    /// One place is always given the same `share`.
    pub(super) fn rank(&mut self, place: (usize, u64), share: f64, value: f64) {
        self.rankings.entry(place).or_default().insert(share, value);
    }

    pub(super) fn ranking(&self, place: (usize, u64)) -> &Ranking {
        static EMPTY: Ranking = Ranking { low: BTreeSet::new(), high: BTreeSet::new() };
        self.rankings.get(&place).unwrap_or(&EMPTY)
    }

    pub(super) fn keep(&mut self, points: &[Point]) {
        if let Some(last) = points.last() {
            self.records.entry(last.iteration).or_default().push(points.to_vec());
        }
    }

    pub(super) fn reaching(&self, iteration: u64) -> impl Iterator<Item = &[Point]> {
        self.records.range(iteration..).flat_map(|(_, records)| records).map(Vec::as_slice)
    }
}

/// Values that are kept split at one quantile. Each has a number, which keeps equal ones apart.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranking {
    /// Its last is the one at or just below the quantile.
    low: BTreeSet<(Ordered, usize)>,
    high: BTreeSet<(Ordered, usize)>,
}

impl Ranking {
    pub fn len(&self) -> usize {
        self.low.len() + self.high.len()
    }

    fn insert(&mut self, share: f64, value: f64) {
        let (below, _) = position(self.len(), share);
        self.low.insert((Ordered(value), self.len()));
        self.high.extend(self.low.pop_last());
        while self.low.len() <= below {
            self.low.extend(self.high.pop_first());
        }
    }

    /// The value that this share of these and the `further` values lie below, interpolated as NumPy's `percentile` does.
    pub fn quantile(&self, share: f64, further: &[f64]) -> Option<f64> {
        let (rank, fraction) = position((self.len() + further.len()).checked_sub(1)?, share);
        // Each further value moves the quantile by one place at most.
        let reach = further.len() + 1;
        let near = self.low.iter().rev().take(reach).chain(self.high.iter().take(reach));
        let mut values: Vec<_> = near.map(|(value, _)| value.0).chain(further.iter().copied()).collect();
        let skipped = self.low.len().saturating_sub(reach);
        let (_, &mut below, rest) = values.select_nth_unstable_by(rank - skipped, f64::total_cmp);
        let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
        Some(between(below, above, fraction))
    }
}

/// Where a quantile lies among the ranks up to `last`: a rank, and how far towards the next.
#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "the position lies within the list"
)]
fn position(last: usize, share: f64) -> (usize, f64) {
    let position = last as f64 * share;
    (position as usize, position.fract())
}
