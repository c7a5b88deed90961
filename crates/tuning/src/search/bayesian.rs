//! Bayesian search: the expected improvement under a Gaussian process, in logs (Ament et al. 2023).
//!
//! A failed trial counts as the worst one seen. A running trial counts with its predicted score, but never as a new
//! best, which leaves little to expect near it.

use super::{
    adaptive::{Evidence, latest, split_best},
    frame::{Candidate, Coordinates, Frame},
    history::BEST_KEPT,
    tradeoff,
};
use crate::{
    dice::Dice,
    domain::Axis,
    gp::{Gp, Matern, Prediction},
    normal,
};

/// Fitting takes cubic time, so it sees the best trials and the latest of the others.
const BEST_FITTED: usize = BEST_KEPT;
const OTHERS_FITTED: usize = 64;
const RUNNING_FITTED: usize = 64;

const RANDOM_CANDIDATES: usize = 512;
/// Climbs start from this many of the best random candidates, and as many of the best trials.
const STARTS: usize = 3;
const CLIMB_STEPS: usize = 150;

/// Candidates, each with its merit.
pub(super) fn propose(frame: &Frame, trials: &[Evidence], dice: &mut Dice) -> Vec<(f64, Candidate)> {
    let (mut ended, others) = split_best(trials, BEST_FITTED);
    let (running, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|trial| trial.loss.is_none());
    ended.extend(latest(&others, OTHERS_FITTED));
    let running = latest(&running, RUNNING_FITTED);
    if let Some(shape) = ended.iter().filter_map(|trial| trial.rating).max_by_key(|rating| rating.excess.len()) {
        let model = tradeoff::Model::fit(frame, &ended, running, shape, dice);
        return climb(frame, trials, |at| model.merit(at), dice);
    }
    let model = Model::fit(frame, &ended, running);
    climb(frame, trials, |at| model.merit(at), dice)
}

fn climb(frame: &Frame, trials: &[Evidence], merit: impl Fn(&[f64]) -> f64, dice: &mut Dice) -> Vec<(f64, Candidate)> {
    let rate = |near: &[f64], dice: &mut Dice| {
        let candidate = frame.realize(near, dice);
        (merit(&candidate.at), candidate)
    };
    let mut rated: Vec<_> = (0..RANDOM_CANDIDATES).map(|_| rate(&[], dice)).collect();
    rated.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut starts = rated[..STARTS].to_vec();
    starts.extend(split_best(trials, STARTS).0.iter().map(|trial| rate(trial.at, dice)));

    for (mut merit, Candidate { mut at, .. }) in starts {
        let mut stride: f64 = 0.1;
        for _ in 0..CLIMB_STEPS {
            let (new_merit, candidate) = rate(&step(frame, &at, stride, dice), dice);
            // The stride settles where about one step in five succeeds.
            stride = (stride * if new_merit > merit { 1.5 } else { 0.9 }).clamp(1e-4, 0.5);
            if new_merit > merit {
                (merit, at) = (new_merit, candidate.at.clone());
            }
            rated.push((new_merit, candidate));
        }
    }
    rated
}

/// Moves every number a little, or has one parameter drawn afresh, which is how categories and steps change.
fn step(frame: &Frame, from: &[f64], stride: f64, dice: &mut Dice) -> Coordinates {
    let mut to = from.to_vec();
    let movable = |d: &usize| !from[*d].is_nan() && !frame.dimensions[*d].domain.is_grid();
    let movable: Vec<_> = (0..from.len()).filter(movable).collect();
    let numbers: Vec<_> = movable.iter().copied().filter(|&d| frame.dimensions[d].axis == Axis::Number).collect();
    if !numbers.is_empty() && dice.chance(0.8) {
        for d in numbers {
            to[d] = (to[d] + stride * dice.normal()).clamp(0.0, 1.0);
        }
    } else if let Some(&d) = dice.pick(&movable) {
        to[d] = f64::NAN;
    }
    to
}

struct Model {
    gp: Gp<Matern>,
    /// The loss to beat. It is a prediction, because the least of some noisy scores is too good to be true.
    best: f64,
}

impl Model {
    fn fit(frame: &Frame, fitted: &[Evidence], running: &[Evidence]) -> Self {
        let mut gp = fit(frame, fitted, &tame(&fitted.iter().map(Evidence::finite_loss).collect::<Vec<_>>(), 0.0));
        let best = fitted.iter().map(|trial| gp.predict(&input(trial.at)).mean).fold(f64::MAX, f64::min);
        for at in running.iter().map(|trial| input(trial.at)) {
            let believed = gp.predict(&at).mean.max(best);
            gp.observe(at, believed);
        }
        Self { gp, best }
    }

    fn merit(&self, at: &[f64]) -> f64 {
        let Prediction { mean, deviation } = self.gp.predict(&input(at));
        deviation.ln() + log_expected_excess((self.best - mean) / deviation)
    }
}

/// An inactive number lies mid-range, where the parameter that switched it off sets it apart. An inactive category
/// is one of its own.
pub(super) fn input(at: &[f64]) -> Vec<f64> {
    at.iter().map(|&x| if x.is_nan() { 0.5 } else { x }).collect()
}

pub(super) fn fit(frame: &Frame, trials: &[Evidence], targets: &[f64]) -> Gp<Matern> {
    let kernel = Matern { categorical: frame.dimensions.iter().map(|d| d.axis != Axis::Number).collect() };
    Gp::fit(kernel, trials.iter().map(|trial| input(trial.at)).collect(), targets)
}

/// Losses in units of the median's distance from the best. The scale is linear up to `reach` and then turns logarithmic,
/// so that a trial that diverged doesn't flatten the differences among the good ones.
pub(super) fn tame(losses: &[Option<f64>], reach: f64) -> Vec<f64> {
    // Halved, so that no difference overflows.
    let mut sorted: Vec<_> = losses.iter().flatten().map(|loss| loss / 2.0).collect();
    sorted.sort_by(f64::total_cmp);
    let (Some(&least), Some(&most)) = (sorted.first(), sorted.last()) else { return vec![0.0; losses.len()] };
    let unit = sorted[sorted.len() / 2..].iter().map(|loss| loss - least).find(|gap| *gap > 0.0).unwrap_or(1.0);
    let tame = |loss: f64| {
        let units = ((loss - least) / unit).min(1e6);
        units.min(reach) + (units - reach).max(0.0).ln_1p()
    };
    // Where all scores are level, a failure is still worse.
    let failed = tame(most).max(2f64.ln());
    losses.iter().map(|loss| loss.map_or(failed, |loss| tame(loss / 2.0))).collect()
}

/// The log of the mean of `max(0, z + x)` over standard normal `x`.
pub(super) fn log_expected_excess(z: f64) -> f64 {
    if z > -8.0 {
        (normal::log_density(z).exp() + z * normal::below(z)).ln()
    } else {
        // The sum above cancels out in the far tail. This is the start of its series.
        normal::log_density(z) - (z * z + 3.0).ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_improvement_keeps_rising_from_the_far_tail_on() {
        let merits: Vec<_> = (-4000..400).map(|z| log_expected_excess(f64::from(z) / 100.0)).collect();
        assert!(merits.iter().all(|merit| merit.is_finite()) && merits.is_sorted());
        assert!((log_expected_excess(0.0).exp() - 0.398_942).abs() < 1e-6);
    }
}
