//! The median stopping rule (Golovin et al. 2017).

use std::iter::successors;

use super::{
    Standings,
    pruner::{Contender, Point, between, diverged},
};
use crate::{Mode, stopping::brief};

const MAX_POINTS: usize = 64;
/// An ended trial's means are ranked in advance for this many decisions, so that its memory is bounded too.
const RANKED_DECISIONS: usize = 256;
const HALF: f64 = 0.5;

/// Stops a trial whose best score is worse than the median of the others' mean scores up to the same iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct Median {
    /// The first decision. Earlier scores play no part.
    pub grace: u64,
    /// Iterations from one decision to the next.
    pub interval: u64,
    /// How many others must have come as far.
    pub min_samples: u32,
    /// Where trials end, if anywhere.
    pub max_iterations: Option<u64>,
}

impl Median {
    pub(super) fn next_decision(&self, after: u64) -> Option<u64> {
        let next = self.decisions_through(after).checked_mul(self.interval.max(1))?.checked_add(self.grace.max(1))?;
        self.max_iterations.is_none_or(|limit| next < limit).then_some(next)
    }

    pub(super) fn record(&self, mode: Mode, points: &mut Vec<Point>, mut point: Point) {
        if point.iteration < self.grace {
            return;
        }
        if let Some(score) = point.score {
            let earlier = points.iter().rev().find_map(|point| Some((point.iteration, point.mean?, point.best?)));
            let (since, mean, best) = earlier.unwrap_or((0, score, score));
            // A score also stands for the decisions just before it that had none.
            let (before, now) = (self.decisions_through(since), self.decisions_through(point.iteration));
            point.mean = Some(between(mean, score, ratio(now - before, now.max(1))));
            point.best = Some(if mode.compare(Some(score), Some(best)).is_gt() { score } else { best });
        }
        points.push(point);
        if points.len() > MAX_POINTS {
            thin(points);
        }
    }

    pub(super) fn file(&self, ended: &mut Standings, points: &[Point]) {
        let reached = points.last().map_or(0, |last| last.iteration);
        for iteration in self.ranked_iterations().take_while(|iteration| *iteration <= reached) {
            if let Some(mean) = mean_at(points, iteration) {
                ended.rank((0, iteration), HALF, mean);
            }
        }
        ended.keep(points);
    }

    fn ranked_iterations(&self) -> impl Iterator<Item = u64> {
        successors(self.next_decision(0), |after| self.next_decision(*after)).take(RANKED_DECISIONS)
    }

    pub(super) fn judge<'a>(
        &self,
        mode: Mode,
        latest: &Point,
        ended: &Standings,
        others: impl Iterator<Item = Contender<'a>>,
    ) -> Option<String> {
        if self.max_iterations.is_some_and(|limit| latest.iteration >= limit) {
            return None;
        }
        let Some(best) = latest.best else { return Some(diverged(latest)) };
        let mut means: Vec<f64> = others.filter_map(|(_, points)| mean_at(points, latest.iteration)).collect();
        if !self.ranked_iterations().any(|iteration| iteration == latest.iteration) {
            means.extend(ended.reaching(latest.iteration).filter_map(|points| mean_at(points, latest.iteration)));
        }
        let ranking = ended.ranking((0, latest.iteration));
        if ranking.len() + means.len() < self.min_samples as usize {
            return None;
        }
        let median = ranking.quantile(HALF, &means)?;
        mode.compare(Some(best), Some(median)).is_lt().then(|| {
            format!(
                "its best score up to iteration {} is {}, and the median of the other trials' means is {}",
                latest.iteration,
                brief(best),
                brief(median)
            )
        })
    }

    fn decisions_through(&self, iteration: u64) -> u64 {
        iteration.checked_sub(self.grace.max(1)).map_or(0, |past| past / self.interval.max(1) + 1)
    }
}

/// Drops the point that is missed least. A running mean changes ever more slowly, so gaps may grow with the iteration.
fn thin(points: &mut Vec<Point>) {
    let gap = |i: &usize| ratio(points[i + 1].iteration - points[i - 1].iteration, points[*i].iteration);
    if let Some(densest) = (1..points.len() - 1).min_by(|a, b| gap(a).total_cmp(&gap(b))) {
        points.remove(densest);
    }
}

/// The mean so far of a trial that has come this far, interpolated where its record has been thinned.
fn mean_at(points: &[Point], iteration: u64) -> Option<f64> {
    let position = points.partition_point(|point| point.iteration < iteration);
    let next = points.get(position)?;
    if next.iteration == iteration {
        return next.mean;
    }
    let previous = &points[position.checked_sub(1)?];
    let share = ratio(iteration - previous.iteration, next.iteration - previous.iteration);
    Some(between(previous.mean?, next.mean.or(previous.mean)?, share))
}

#[expect(clippy::cast_precision_loss, reason = "a ratio needn't be exact")]
pub(super) fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole as f64
}
