//! Schedulers that stop the trials that lag behind the others.

use super::{Asha, Median, Standings};
use crate::Mode;

#[derive(Clone, Debug, PartialEq)]
pub enum Pruner {
    Asha(Asha),
    Median(Median),
}

/// A trial at one decision. Every number is finite, so that JSON can hold it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub iteration: u64,
    /// Absent if it was not finite.
    pub score: Option<f64>,
    /// The mean of the scores so far. Only the median rule keeps it.
    pub mean: Option<f64>,
    /// The best of the scores so far. Only the median rule keeps it.
    pub best: Option<f64>,
}

/// A trial's index and its record, oldest point first.
pub type Contender<'a> = (u64, &'a [Point]);

impl Pruner {
    /// The first iteration after this one at which the trial is judged, if there is one.
    pub fn next_decision(&self, seed: u64, index: u64, after_iteration: u64) -> Option<u64> {
        match self {
            Self::Asha(asha) => asha.next_decision(seed, index, after_iteration),
            Self::Median(median) => median.next_decision(after_iteration),
        }
    }

    /// Adds the score of a report at or after a decision's iteration. The record never exceeds 64 points.
    ///
    /// Points from this iteration on are replaced, so a repeat or a rollback counts nothing twice. A report that lacks
    /// the objective is neither recorded nor judged: the next one that has it takes its place.
    pub fn record(&self, mode: Mode, points: &mut Vec<Point>, iteration: u64, score: f64) {
        let point = Point { iteration, score: score.is_finite().then_some(score), mean: None, best: None };
        if points.last().is_some_and(|last| (last.iteration, last.score) == (iteration, point.score)) {
            return;
        }
        points.retain(|earlier| earlier.iteration < iteration);
        match self {
            Self::Asha(asha) => asha.record(points, point),
            Self::Median(median) => median.record(mode, points, point),
        }
    }

    /// The reason to stop the trial at its latest point, if there is one.
    ///
    /// `others` are all the trials, ended ones too, in any order. The trial itself may be among them.
    pub fn judge<'a>(
        &self,
        mode: Mode,
        seed: u64,
        trial: Contender,
        others: impl IntoIterator<Item = Contender<'a>>,
    ) -> Option<String> {
        self.judge_after(mode, seed, trial, &Standings::default(), others)
    }

    /// Adds a record that won't change. Every call, and every verdict from `ended`, must have the same pruner, mode and seed.
    pub fn file(&self, mode: Mode, seed: u64, ended: &mut Standings, trial: Contender) {
        match self {
            Self::Asha(asha) => asha.file(mode, seed, ended, trial),
            Self::Median(median) => median.file(ended, trial.1),
        }
    }

    /// As [`Self::judge`], with any of the other trials [filed](Self::file) in `ended` and the rest in `others`.
    pub fn judge_after<'a>(
        &self,
        mode: Mode,
        seed: u64,
        (index, points): Contender,
        ended: &Standings,
        others: impl IntoIterator<Item = Contender<'a>>,
    ) -> Option<String> {
        let latest = points.last()?;
        let others = others.into_iter().filter(|(other, _)| *other != index);
        match self {
            Self::Asha(asha) => asha.judge(mode, seed, (index, latest), ended, others),
            Self::Median(median) => median.judge(mode, latest, ended, others),
        }
    }
}

pub(super) fn diverged(point: &Point) -> String {
    format!("its score at iteration {} is not finite", point.iteration)
}

/// Stays between the two whatever the rounding, so that equal values tie and huge ones don't overflow.
pub(super) fn between(from: f64, to: f64, share: f64) -> f64 {
    (from * (1.0 - share) + to * share).clamp(from.min(to), from.max(to))
}
