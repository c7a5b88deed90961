//! Asynchronous successive halving (Li et al. 2020), and its verdicts where it stops trials. `promotion` has the form
//! that pauses them.

use std::iter::successors;

use super::{
    Standings,
    pruner::{Contender, Point, diverged},
};
use crate::{
    Mode,
    dice::{Dice, Stream},
    stopping::brief,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Asha {
    /// The lowest rung.
    pub grace: u64,
    /// Each rung is this many times the one below, and one trial in this many passes it. At least 2.
    pub reduction_factor: u32,
    /// Bracket `s` lacks the lowest `s` rungs.
    pub brackets: u32,
    /// Where trials end. No rung lies above it.
    pub max_iterations: u64,
}

impl Asha {
    pub(super) fn next_decision(&self, seed: u64, index: u64, after: u64) -> Option<u64> {
        self.rungs().skip(self.bracket(seed, index)).find(|rung| *rung > after)
    }

    /// One point for each rung, and a `u64` has room for 64 rungs at most.
    pub(super) fn record(&self, points: &mut Vec<Point>, point: Point) {
        if let Some((_, rung)) = self.rung_reached(point.iteration) {
            points.retain(|earlier| earlier.iteration < rung);
            points.push(point);
        }
    }

    pub(super) fn file(&self, mode: Mode, seed: u64, ended: &mut Standings, (index, points): Contender) {
        let bracket = self.bracket(seed, index);
        for (rung, score) in self.rungs().filter_map(|rung| Some((rung, self.score_at(rung, points)?))) {
            ended.rank((bracket, rung), self.share_below_cutoff(mode), score);
        }
    }

    pub(super) fn judge<'a>(
        &self,
        mode: Mode,
        seed: u64,
        (index, latest): (u64, &Point),
        ended: &Standings,
        others: impl Iterator<Item = Contender<'a>>,
    ) -> Option<String> {
        let bracket = self.bracket(seed, index);
        let (level, rung) = self.rung_reached(latest.iteration)?;
        if level < bracket || latest.iteration >= self.max_iterations {
            return None;
        }
        let Some(score) = latest.score else { return Some(diverged(latest)) };

        let rivals: Vec<f64> = others
            .filter_map(|(other, points)| self.score_at(rung, points).filter(|_| self.bracket(seed, other) == bracket))
            .collect();
        let ranking = ended.ranking((bracket, rung));
        let (cutoff, count) = (ranking.quantile(self.share_below_cutoff(mode), &rivals)?, ranking.len() + rivals.len());
        mode.compare(Some(score), Some(cutoff)).is_lt().then(|| {
            format!(
                "its score at iteration {} is {}, and ASHA's cutoff there is {} after {} other trial{}",
                latest.iteration,
                brief(score),
                brief(cutoff),
                count,
                if count == 1 { "" } else { "s" }
            )
        })
    }

    /// The trial's bracket and the rung that it has reached, unless it has reached none of that bracket's.
    pub(super) fn place(&self, seed: u64, index: u64, iteration: u64) -> Option<(usize, u64)> {
        let (bracket, (level, rung)) = (self.bracket(seed, index), self.rung_reached(iteration)?);
        (level >= bracket).then_some((bracket, rung))
    }

    fn score_at(&self, rung: u64, points: &[Point]) -> Option<f64> {
        let this_rung = rung..rung.saturating_mul(self.factor().into());
        points.iter().find(|point| this_rung.contains(&point.iteration))?.score
    }

    fn share_below_cutoff(&self, mode: Mode) -> f64 {
        let passing = 1.0 / f64::from(self.factor());
        if mode == Mode::Maximize { 1.0 - passing } else { passing }
    }

    pub(super) fn factor(&self) -> u32 {
        self.reduction_factor.max(2)
    }

    /// In integers, because a logarithm would lose the top rung at an exact power.
    pub(super) fn rungs(&self) -> impl Iterator<Item = u64> {
        successors(Some(self.grace.max(1)), |rung| rung.checked_mul(self.factor().into()))
            .take_while(|rung| *rung <= self.max_iterations)
    }

    /// The highest rung at or below the iteration, with its level from 0.
    fn rung_reached(&self, iteration: u64) -> Option<(usize, u64)> {
        self.rungs().take_while(|rung| *rung <= iteration).enumerate().last()
    }

    /// A bracket weighs e to the number of its rungs. Only the ratios count, so raising the limit moves no trial.
    pub(super) fn bracket(&self, seed: u64, index: u64) -> usize {
        if self.brackets <= 1 {
            return 0;
        }
        let weights: Vec<_> = (0..self.brackets).map(|bracket| (-f64::from(bracket)).exp()).collect();
        Dice::new(seed, Stream::Bracket { trial: index }).pick_weighted(&weights)
    }
}
