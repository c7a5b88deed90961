//! Suggestions that learn from earlier trials.

use super::{
    Algorithm, History, Search, Slot, bayesian,
    frame::{Candidate, Coordinates, Frame, same},
    tpe,
};
use crate::{
    Mode, Params,
    dice::{Dice, Stream},
    shuffle::Deal,
};

/// A model is trusted once this many trials have a score.
const STARTUP_TRIALS: usize = 10;

/// What is known about a trial.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub index: u64,
    pub params: &'a Params,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Not ended yet. Searchers keep their distance from it.
    Running,
    /// Worse than any score.
    Failed,
    /// Ended early. It counts with the score that it had reached, and without one it says nothing.
    Stopped(Option<f64>),
    /// Without a finite score, this is as bad as a failure.
    Finished(Option<f64>),
}

/// A trial as a model sees it.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub at: &'a [f64],
    /// Less is better, and a failure is infinite. A running trial has none.
    pub loss: Option<f64>,
}

impl<'a> Evidence<'a> {
    pub fn new(at: &'a [f64], outcome: Outcome, mode: Mode) -> Option<Self> {
        let loss = match outcome {
            Outcome::Stopped(None) => return None,
            Outcome::Running => None,
            Outcome::Stopped(Some(score)) | Outcome::Finished(Some(score)) if score.is_finite() => {
                Some(if mode == Mode::Minimize { score } else { -score })
            }
            Outcome::Failed | Outcome::Stopped(_) | Outcome::Finished(_) => Some(f64::INFINITY),
        };
        Some(Self { at, loss })
    }

    pub fn finite_loss(&self) -> Option<f64> {
        self.loss.filter(|loss| loss.is_finite())
    }
}

/// The `count` trials with the best scores, and the others, both still in their order. Ties favour the older.
pub(super) fn split_best<'a>(trials: &[Evidence<'a>], count: usize) -> (Vec<Evidence<'a>>, Vec<Evidence<'a>>) {
    // In order of loss. Few trials get in, so this is one comparison for most.
    let mut best: Vec<(f64, usize)> = Vec::with_capacity(count + 1);
    for (loss, i) in trials.iter().zip(0..).filter_map(|(trial, i)| Some((trial.finite_loss()?, i))) {
        let leads = |(other, _): &(f64, usize)| other.total_cmp(&loss).is_le();
        if best.len() < count || !best.last().is_none_or(leads) {
            best.insert(best.partition_point(leads), (loss, i));
            best.truncate(count);
        }
    }
    best.sort_unstable_by_key(|(_, i)| *i);
    let (mut others, mut from) = (Vec::with_capacity(trials.len()), 0);
    for &(_, i) in &best {
        others.extend_from_slice(&trials[from..i]);
        from = i + 1;
    }
    others.extend_from_slice(&trials[from..]);
    (best.iter().map(|&(_, i)| trials[i]).collect(), others)
}

pub(super) fn latest<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

/// Candidates with their merit.
type Propose = fn(&Frame, &[Evidence], &mut Dice) -> Vec<(f64, Candidate)>;

impl Search {
    /// Whether [`Self::suggest_from`] looks at the history.
    pub fn is_adaptive(&self) -> bool {
        self.model().is_some()
    }

    fn model(&self) -> Option<Propose> {
        match self.algorithm {
            Algorithm::Random | Algorithm::Sobol => None,
            Algorithm::Tpe => Some(tpe::propose),
            Algorithm::Bayesian => Some(bayesian::propose),
        }
    }

    /// The parameters of the trial with this index, given all the others so far, in any order.
    ///
    /// They differ from those of every other trial, as long as the cell has a point left. The history is read once
    /// for that; models fit only a bounded part of it.
    pub fn suggest_from(&self, seed: u64, index: u64, mode: Mode, history: &[Observation]) -> Params {
        self.suggest_after(seed, index, mode, &History::default(), history)
    }

    /// As [`Self::suggest_from`], with any of the ended trials in `ended` and the rest in `others`. The cost doesn't
    /// grow with the first.
    pub fn suggest_after(&self, seed: u64, index: u64, mode: Mode, ended: &History, others: &[Observation]) -> Params {
        let (cell, slot) = self.locate(index);
        if !self.is_adaptive() || matches!(slot, Slot::Point(_)) || self.grid.block(cell).draws.size() == 1 {
            return self.draw(seed, index, cell, slot);
        }
        let frame = Frame::new(&self.space, self.grid_values(cell));
        let tried: Vec<_> = others.iter().map(|trial| frame.encode(trial.params)).collect();
        let is_new = |at: &Coordinates| {
            !ended.has_tried(at) && !tried.iter().any(|other| at.iter().zip(other).all(|(a, b)| same(*a, *b)))
        };
        let of_others = others
            .iter()
            .zip(&tried)
            .filter_map(|(trial, at)| Some((trial.index, Evidence::new(at, trial.outcome, mode)?)));
        let evidence = ended.evidence_with(of_others.collect());

        let mut dice = Dice::new(seed, Stream::Model { trial: index });
        if evidence.iter().filter_map(Evidence::finite_loss).nth(STARTUP_TRIALS - 1).is_some()
            && let Some(propose) = self.model()
        {
            let mut proposals = propose(&frame, &evidence, &mut dice);
            proposals.sort_by(|a, b| b.0.total_cmp(&a.0));
            if let Some((_, candidate)) = proposals.into_iter().find(|(_, candidate)| is_new(&candidate.at)) {
                return candidate.params;
            }
        }
        let plain = self.draw(seed, index, cell, slot);
        if is_new(&frame.encode(&plain)) {
            return plain;
        }
        // The ranks of one shuffle all differ, so the history can't hold more of them than it is long.
        let (draws, key) = (&self.grid.block(cell).draws, dice.bits());
        let deal = |rank| {
            let mut params = self.grid_values(cell);
            params.extend(self.values_of(&draws.deal(&self.space, Deal { key, rank }).picks));
            self.space.settle(&mut params, &mut dice);
            params
        };
        let ranks = 0..draws.size().min((ended.len() + others.len()) as u64 + 1);
        ranks.map(deal).find(|params| is_new(&frame.encode(params))).unwrap_or(plain)
    }
}
