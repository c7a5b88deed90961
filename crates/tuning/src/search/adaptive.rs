//! Suggestions that learn from earlier trials.

use cultivar_model::{Rating, merits};

use super::{
    Algorithm, History, Search, Slot, bayesian, forest,
    frame::{Candidate, Coordinates, Frame, same},
    history::BEST_KEPT,
    tpe,
};
use crate::{
    Mode, Params,
    dice::{Dice, Stream},
    shuffle::Deal,
};

/// A model is trusted once this many trials have a score.
const STARTUP_TRIALS: usize = 10;
/// Ranking results by dominance takes quadratic time, so it sees the best by the main objective and this many of the latest.
const LATEST_RANKED: usize = 448;
/// In a conditional space, this share of the suggestions keeps to a branch that is drawn blindly. Otherwise a branch with
/// many parameters, which looks poor until they are tuned, would be given up for one with few.
const BLIND_BRANCHES: f64 = 0.4;
/// A branch is not given up before it has had this many trials for each of its parameters.
const BRANCH_TRIALS: usize = 5;
/// Within a branch, a model is trusted once this many trials have a score.
const BRANCH_STARTUP_TRIALS: usize = 4;

/// What is known about a trial.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub index: u64,
    pub params: &'a Params,
    pub outcome: Outcome,
}

/// A trial of a search that may have further objectives or constraints.
#[derive(Clone, Debug)]
pub struct Rated<'a> {
    pub trial: Observation<'a>,
    /// Present if there are such, and the outcome has a finite score.
    pub rating: Option<Rating>,
}

impl<'a> From<Observation<'a>> for Rated<'a> {
    fn from(trial: Observation<'a>) -> Self {
        Self { trial, rating: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Not ended yet. Searchers keep their distance from it.
    Running,
    /// Worse than any score.
    Failed,
    /// Ended early, or not at its end yet. It counts with the score that it had reached, and without one it says nothing.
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
    /// Where there are further objectives or constraints. A model then gets the trial's rank as its loss.
    pub rating: Option<&'a Rating>,
}

impl<'a> Evidence<'a> {
    pub fn new(at: &'a [f64], outcome: Outcome, mode: Mode) -> Option<Self> {
        let loss = match outcome {
            Outcome::Stopped(None) => return None,
            Outcome::Running => None,
            Outcome::Stopped(Some(score)) | Outcome::Finished(Some(score)) if score.is_finite() => {
                Some(mode.loss(score))
            }
            Outcome::Failed | Outcome::Stopped(_) | Outcome::Finished(_) => Some(f64::INFINITY),
        };
        Some(Self { at, loss, rating: None })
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

/// Gives each rated trial its rank for a loss.
fn by_rank(trials: Vec<Evidence<'_>>) -> Vec<Evidence<'_>> {
    if trials.iter().all(|trial| trial.rating.is_none()) {
        return trials;
    }
    let (old, recent) = trials.split_at(trials.len().saturating_sub(LATEST_RANKED));
    let feasible: Vec<_> = old.iter().copied().filter(|trial| trial.rating.is_some_and(Rating::is_feasible)).collect();
    let mut ranked = [&split_best(&feasible, BEST_KEPT).0, recent].concat();
    let merits = merits(&ranked.iter().filter_map(|trial| trial.rating).collect::<Vec<_>>());
    for (trial, merit) in ranked.iter_mut().filter(|trial| trial.rating.is_some()).zip(merits) {
        trial.loss = Some(-merit);
    }
    ranked
}

fn has_scores(trials: &[Evidence], count: usize) -> bool {
    trials.iter().filter_map(Evidence::finite_loss).nth(count - 1).is_some()
}

/// The branch's best is further behind the best of all than ahead of its own median, so tuning is unlikely to close the gap.
fn is_hopeless(branch: &[Evidence], all: &[Evidence]) -> bool {
    let mut losses: Vec<_> = branch.iter().filter_map(|trial| trial.loss).collect();
    losses.sort_by(f64::total_cmp);
    let least = all.iter().filter_map(Evidence::finite_loss).fold(f64::INFINITY, f64::min);
    losses.first().is_some_and(|best| best.is_infinite() || best - least > losses[losses.len() / 2] - best)
}

/// The same parameters are active.
fn in_same_branch(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.is_nan() == b.is_nan())
}

/// Candidates with their merit.
type Propose = fn(&Frame, &[Evidence], &mut Dice) -> Vec<(f64, Candidate)>;

impl Search {
    /// Whether [`Self::suggest_from`] looks at the history.
    pub fn is_adaptive(&self) -> bool {
        self.has_model() || !self.priors.is_empty() || self.warm_start.is_some()
    }

    pub(super) fn has_model(&self) -> bool {
        self.model().is_some()
    }

    fn model(&self) -> Option<Propose> {
        match self.algorithm {
            Algorithm::Random | Algorithm::Sobol => None,
            Algorithm::Tpe => Some(tpe::propose),
            Algorithm::Bayesian => Some(bayesian::propose),
            Algorithm::Forest => Some(forest::propose),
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
        self.suggest_rated(seed, index, mode, ended, &others.iter().copied().map(Rated::from).collect::<Vec<_>>())
    }

    /// As [`Self::suggest_after`], where there may be further objectives or constraints.
    pub fn suggest_rated(&self, seed: u64, index: u64, mode: Mode, ended: &History, others: &[Rated]) -> Params {
        let (cell, slot) = self.locate(index);
        if !self.is_adaptive() || matches!(slot, Slot::Point(_)) || self.grid.block(cell).draws.size() == 1 {
            return self.draw(seed, index, cell, slot);
        }
        let frame = Frame::new(&self.space, self.grid_values(cell));
        let earlier = self.warm_start.as_ref().map_or(&[][..], |it| &it.known).iter();
        let known: Vec<_> = earlier.clone().map(|(_, params, _)| frame.encode(params)).collect();
        let places: Vec<_> = others.iter().map(|it| frame.encode(it.trial.params)).collect();
        let tried = others.iter().zip(&places).filter(|(it, _)| frame.holds(it.trial.params));
        let tried: Vec<_> = tried.map(|(_, at)| at.clone()).collect();
        let is_among =
            |all: &[Coordinates], at: &[f64]| all.iter().any(|other| at.iter().zip(other).all(|(a, b)| same(*a, *b)));
        let is_untried = |at: &[f64]| !ended.has_tried(at) && !is_among(&tried, at);
        let is_new = |at: &Coordinates| is_untried(at) && !is_among(&known, at);

        let mut dice = Dice::new(seed, Stream::Model { trial: index });
        if let Some(guess) = self.untried_guess((seed, cell, slot), |it| is_untried(&frame.encode(it))) {
            return guess;
        }
        let of_others = others.iter().zip(&places).filter_map(|(Rated { trial, rating }, at)| {
            Some((trial.index, Evidence { rating: rating.as_ref(), ..Evidence::new(at, trial.outcome, mode)? }))
        });
        let mut evidence = ended.evidence_with(of_others.collect());
        let is_rated = evidence.iter().any(|trial| trial.rating.is_some());
        let of_earlier = earlier.zip(&known).map(|((.., rating), at)| Evidence {
            at,
            loss: Some(rating.losses[0]),
            rating: (is_rated || rating.losses.len() > 1).then_some(rating),
        });
        evidence.splice(..0, of_earlier.rev());
        let mut proposals = self.propose(&frame, &by_rank(evidence), &mut dice);
        proposals.sort_by(|a, b| b.0.total_cmp(&a.0));
        if let Some((_, candidate)) = proposals.into_iter().find(|(_, candidate)| is_new(&candidate.at)) {
            return candidate.params;
        }
        let plain = self.draw(seed, index, cell, slot);
        if is_new(&frame.encode(&plain)) {
            return plain;
        }
        // The ranks of one shuffle all differ, so the history can't hold more of them than it is long.
        let (draws, key) = (&self.grid.block(cell).draws, dice.bits());
        let mut deal = |rank| {
            let mut params = self.grid_values(cell);
            params.extend(self.values_of(&draws.deal(&self.space, Deal { key, rank }).picks));
            self.space.settle(&mut params, &mut dice);
            params
        };
        let ranks = 0..draws.size().min((ended.len() + others.len() + known.len()) as u64 + 1);
        let new = ranks.clone().map(&mut deal).find(|params| is_new(&frame.encode(params)));
        // All that is left has an earlier result, which the trial then takes over.
        new.or_else(|| ranks.map(deal).find(|params| is_untried(&frame.encode(params)))).unwrap_or(plain)
    }

    /// Candidates with their merit, unless the trial is to be drawn blindly.
    fn propose(&self, frame: &Frame, trials: &[Evidence], dice: &mut Dice) -> Vec<(f64, Candidate)> {
        if let Some(near) = self.near_prior(frame, trials, dice) {
            return vec![(0.0, frame.realize(&near, dice))];
        }
        let Some(propose) = self.model().filter(|_| has_scores(trials, STARTUP_TRIALS)) else { return Vec::new() };
        let is_conditional = trials.iter().any(|trial| !in_same_branch(trial.at, trials[0].at));
        if self.algorithm == Algorithm::Bayesian || !is_conditional || !dice.chance(BLIND_BRANCHES) {
            return propose(frame, trials, dice);
        }
        let blind = frame.realize(&[], dice);
        let branch: Vec<_> = trials.iter().copied().filter(|trial| in_same_branch(trial.at, &blind.at)).collect();
        if branch.len() >= BRANCH_TRIALS * blind.at.iter().filter(|x| !x.is_nan()).count()
            && is_hopeless(&branch, trials)
        {
            return propose(frame, trials, dice);
        }
        let mut proposals =
            if has_scores(&branch, BRANCH_STARTUP_TRIALS) { propose(frame, &branch, dice) } else { Vec::new() };
        proposals.retain(|(_, candidate)| in_same_branch(&candidate.at, &blind.at));
        proposals.push((f64::NEG_INFINITY, blind));
        proposals
    }
}
