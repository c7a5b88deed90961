//! The multivariate tree-structured Parzen estimator (Bergstra et al. 2011), with Optuna 5's defaults.
//!
//! One density is fitted to the best trials and one to all the others, failed and running ones included. Candidates
//! are drawn from the first, and ranked by the ratio of the two.
//!
//! Each trial gives one kernel over all parameters together. Where a parameter was inactive in the trial, the kernel
//! has the prior for it, and where it is inactive in a candidate, it is left out of the density.

#![expect(clippy::cast_precision_loss, reason = "counts of trials and categories are small")]

use super::{
    adaptive::{Evidence, latest, split_best},
    frame::{Candidate, Coordinates, Dimension, Frame, same},
    history::LATEST_KEPT,
};
use crate::{Domain, dice::Dice, domain::Axis, normal};

const CANDIDATES: usize = 24;
/// The best tenth of the trials count as good, up to this many.
const MAX_GOOD: usize = 25;
/// Only the latest of the other trials count.
const MAX_OTHERS: usize = LATEST_KEPT;
/// Beyond this many, a sample stands for them. Their kernels are most of a suggestion's cost.
const OTHERS_FITTED: usize = 400;
/// The newest trials weigh 1, and the weight of those before them falls off with age.
const FULL_WEIGHT_TRIALS: usize = 25;

/// Candidates, each with its merit.
pub(super) fn propose(frame: &Frame, trials: &[Evidence], dice: &mut Dice) -> Vec<(f64, Candidate)> {
    let ended = trials.iter().filter(|trial| trial.loss.is_some()).count();
    let (good, others) = split_best(trials, ended.div_ceil(10).min(MAX_GOOD));
    let others = latest(&others, MAX_OTHERS);
    // A sample's kernels are widened to cover those left out, or candidates would win for falling in its holes.
    let widening = (others.len() as f64 / OTHERS_FITTED as f64).max(1.0);
    let (good, others) = (Parzen::fit(frame, &good, 1.0), Parzen::fit(frame, &thin(others, dice), widening));
    let weights_in_cell: Vec<_> = good.log_terms(&frame.cell()).into_iter().map(f64::exp).collect();
    let candidate = |_| {
        let near = good.sample(dice.pick_weighted(&weights_in_cell), dice);
        let candidate = frame.realize(&near, dice);
        (good.log_density(&candidate.at) - others.log_density(&candidate.at), candidate)
    };
    (0..CANDIDATES).map(candidate).collect()
}

/// The newest, and one at random from each stretch of those before. A fixed stride could fall in step with a grid.
fn thin<'a>(trials: &[Evidence<'a>], dice: &mut Dice) -> Vec<Evidence<'a>> {
    const STRETCHES: usize = OTHERS_FITTED - FULL_WEIGHT_TRIALS;
    if trials.len() <= OTHERS_FITTED {
        return trials.to_vec();
    }
    let (old, newest) = trials.split_at(trials.len() - FULL_WEIGHT_TRIALS);
    let start = |stretch: usize| stretch * old.len() / STRETCHES;
    (0..STRETCHES)
        .filter_map(|stretch| dice.pick(&old[start(stretch)..start(stretch + 1)]))
        .chain(newest)
        .copied()
        .collect()
}

/// A mixture with a kernel for each trial, and a last one for the prior.
struct Parzen<'a> {
    log_weights: Vec<f64>,
    marginals: Vec<Marginal<'a>>,
}

/// The kernels along one axis.
enum Marginal<'a> {
    Number {
        domain: &'a Domain,
        bells: Vec<Bell>,
    },
    /// A kernel keeps the category that it `observed` with the chance `loyalty`, and otherwise takes any.
    Category {
        len: u64,
        observed: Vec<f64>,
        loyalty: f64,
    },
}

impl<'a> Parzen<'a> {
    fn fit(frame: &Frame<'a>, trials: &[Evidence], widening: f64) -> Self {
        let (old, least) = (trials.len().saturating_sub(FULL_WEIGHT_TRIALS), 1.0 / trials.len() as f64);
        let ramp = |i| least + (1.0 - least) * i as f64 / (old - 1).max(1) as f64;
        let weights: Vec<_> = (0..=trials.len()).map(|i| if i < old { ramp(i) } else { 1.0 }).collect();
        let total: f64 = weights.iter().sum();
        let marginal = |(d, dimension)| {
            Marginal::fit(dimension, trials.iter().map(|trial| trial.at[d]).chain([f64::NAN]).collect(), widening)
        };
        Self {
            log_weights: weights.iter().map(|weight| (weight / total).ln()).collect(),
            marginals: frame.dimensions.iter().enumerate().map(marginal).collect(),
        }
    }

    fn sample(&self, kernel: usize, dice: &mut Dice) -> Coordinates {
        self.marginals.iter().map(|marginal| marginal.sample(kernel, dice)).collect()
    }

    /// The log of what each kernel adds to the density.
    fn log_terms(&self, at: &[f64]) -> Vec<f64> {
        let mut terms = self.log_weights.clone();
        for (marginal, &x) in self.marginals.iter().zip(at).filter(|(_, x)| !x.is_nan()) {
            marginal.add_log_densities(x, &mut terms);
        }
        terms
    }

    fn log_density(&self, at: &[f64]) -> f64 {
        let terms = self.log_terms(at);
        let top = terms.iter().copied().fold(f64::MIN, f64::max);
        // Most kernels are too far away to be worth an `exp`.
        top + terms.iter().filter(|term| **term > top - 20.0).map(|term| (term - top).exp()).sum::<f64>().ln()
    }
}

impl<'a> Marginal<'a> {
    fn fit(dimension: &Dimension<'a>, observed: Vec<f64>, widening: f64) -> Self {
        match dimension.axis {
            Axis::Number => Self::Number { domain: dimension.domain, bells: Bell::around_each(&observed, widening) },
            Axis::Category(len) => {
                let kernels = observed.iter().filter(|x| !x.is_nan()).count() as f64 + 1.0;
                Self::Category { len, observed, loyalty: kernels / (kernels + len as f64) }
            }
        }
    }

    fn sample(&self, kernel: usize, dice: &mut Dice) -> f64 {
        match self {
            Self::Number { bells, .. } => bells[kernel].sample(dice),
            Self::Category { observed, loyalty, .. } if dice.chance(*loyalty) => observed[kernel],
            // Left open, so that it is drawn.
            Self::Category { .. } => f64::NAN,
        }
    }

    fn add_log_densities(&self, x: f64, terms: &mut [f64]) {
        match self {
            Self::Number { domain, bells } => match domain.step_around(x) {
                Some(step) => terms.iter_mut().zip(bells).for_each(|(term, bell)| *term += bell.log_mean_density(step)),
                None => terms.iter_mut().zip(bells).for_each(|(term, bell)| *term += bell.log_density(x)),
            },
            Self::Category { len, observed, loyalty } => {
                let any = 1.0 / *len as f64;
                let [prior, other, own] = [any, (1.0 - loyalty) * any, (1.0 - loyalty) * any + loyalty].map(f64::ln);
                for (term, &seen) in terms.iter_mut().zip(observed) {
                    *term += match seen {
                        _ if seen.is_nan() => prior,
                        _ if same(seen, x) => own,
                        _ => other,
                    };
                }
            }
        }
    }
}

/// A normal distribution, cut off at 0 and 1.
#[derive(Clone, Copy)]
struct Bell {
    centre: f64,
    /// 1 / its deviation.
    sharpness: f64,
    /// Scales the standard density so that it sums to 1.
    log_scale: f64,
}

impl Bell {
    fn new(centre: f64, deviation: f64) -> Self {
        let sharpness = deviation.recip();
        let tail = |z: f64| if z > 6.0 { 0.0 } else { normal::below(-z) };
        let inside = 1.0 - tail(centre * sharpness) - tail((1.0 - centre) * sharpness);
        Self { centre, sharpness, log_scale: (sharpness / inside).ln() }
    }

    /// Each is as wide as the larger gap to a neighbour. NaN gets the prior.
    fn around_each(centres: &[f64], widening: f64) -> Vec<Self> {
        let mut sorted: Vec<_> = centres.iter().copied().zip(0..).filter(|(centre, _)| !centre.is_nan()).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let narrowest = widening / (sorted.len() + 2).min(100) as f64;
        let mut bells = vec![Self::new(0.5, 1.0); centres.len()];
        for (rank, &(centre, kernel)) in sorted.iter().enumerate() {
            let neighbours = [rank.checked_sub(1), Some(rank + 1)].into_iter().filter_map(|rank| sorted.get(rank?));
            let gap = neighbours.map(|(other, _)| (other - centre).abs()).reduce(f64::max);
            bells[kernel] = Self::new(centre, gap.unwrap_or(centre.max(1.0 - centre)).max(narrowest));
        }
        bells
    }

    fn sample(self, dice: &mut Dice) -> f64 {
        let [low, high] = [0.0, 1.0].map(|end| normal::below(self.standard(end)));
        (self.centre + normal::quantile(low + (high - low) * dice.fraction()) / self.sharpness).clamp(0.0, 1.0)
    }

    fn log_density(self, x: f64) -> f64 {
        normal::log_density(self.standard(x)) + self.log_scale
    }

    fn log_mean_density(self, step: [f64; 2]) -> f64 {
        let [from, to] = step.map(|x| self.standard(x));
        // Over a narrow or distant step, the density at its nearest point is as good, and much cheaper.
        if to - from < 0.05 || from > 6.0 || to < -6.0 {
            return normal::log_density(from.max(0.0).min(to)) + self.log_scale;
        }
        (normal::between(from, to) / (to - from)).ln() + self.log_scale
    }

    fn standard(self, x: f64) -> f64 {
        (x - self.centre) * self.sharpness
    }
}
