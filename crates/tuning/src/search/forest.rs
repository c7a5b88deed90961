//! A forest of randomised trees, fitted to the ranks of the trials' scores so far.
//!
//! Ranks let a trial that has trained for one iteration stand beside one that has finished, and no diverged loss can
//! flatten the rest. A candidate's merit is the trees' mean, raised by how much they disagree.

#![expect(clippy::cast_precision_loss, reason = "counts of trials are small")]

use super::{
    adaptive::{Evidence, latest, split_best},
    frame::{Candidate, Frame},
    history::BEST_KEPT,
};
use crate::{
    dice::Dice,
    domain::Axis,
    normal,
    tree::{Table, place, predict},
};

const OTHERS_FITTED: usize = 128;
const TREES: usize = 12;
const SPLITS_TRIED: usize = 6;
/// In standard deviations among the trees.
const OPTIMISM: f64 = 2.0;
const CANDIDATES: usize = 64;
/// The share of suggestions that look only around the best few trials, and how far around.
const NEARBY: f64 = 0.25;
const NEARBY_TRIALS: usize = 5;
const NEARBY_STRIDE: f64 = 0.1;
/// A candidate loses merit within this distance of a trial that has yet to report.
const BERTH: f64 = 0.3;

/// Candidates, each with its merit.
pub(super) fn propose(frame: &Frame, trials: &[Evidence], dice: &mut Dice) -> Vec<(f64, Candidate)> {
    let (mut fitted, others) = split_best(trials, BEST_KEPT);
    let (unscored, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|trial| trial.loss.is_none());
    fitted.extend(latest(&others, OTHERS_FITTED));
    let table = table(frame, &fitted);
    let trees: Vec<_> = (0..TREES).map(|_| table.tree(dice).0).collect();
    let centres = if dice.chance(NEARBY) { split_best(&fitted, NEARBY_TRIALS).0 } else { Vec::new() };
    let candidate = |_| {
        let near = dice.pick(&centres).map(|centre| around(frame, centre.at, dice)).unwrap_or_default();
        let candidate = frame.realize(&near, dice);
        let values = trees.iter().map(|tree| predict(tree, &candidate.at));
        let (sum, squares) = values.fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value));
        let mean = sum / TREES as f64;
        let crowding =
            latest(&unscored, BEST_KEPT).iter().map(|other| closeness(other.at, &candidate.at)).fold(0.0, f64::max);
        (mean + OPTIMISM * ((squares / TREES as f64 - mean * mean).max(0.0).sqrt() - crowding), candidate)
    };
    (0..CANDIDATES).map(candidate).collect()
}

/// From 1 at the same place down to 0.
fn closeness(a: &[f64], b: &[f64]) -> f64 {
    let squared: f64 = a.iter().zip(b).map(|(a, b)| (place(*a) - place(*b)).powi(2)).sum();
    (1.0 - squared.sqrt() / BERTH).max(0.0)
}

fn around(frame: &Frame, centre: &[f64], dice: &mut Dice) -> Vec<f64> {
    let mut shift = |axis, x: f64| match axis {
        Axis::Number => (x + NEARBY_STRIDE * dice.normal()).clamp(0.0, 1.0),
        Axis::Category(_) if dice.chance(2.0 * NEARBY_STRIDE) => f64::NAN,
        Axis::Category(_) => x,
    };
    frame.dimensions.iter().zip(centre).map(|(dimension, x)| shift(dimension.axis, *x)).collect()
}

/// Its targets are the normal scores of the trials' ranks. Greater is better.
fn table(frame: &Frame, trials: &[Evidence]) -> Table {
    let losses: Vec<_> = trials.iter().filter_map(|trial| trial.loss).collect();
    let mut sorted = losses.clone();
    sorted.sort_by(f64::total_cmp);
    let target = |loss: &f64| {
        let ranks = sorted.partition_point(|other| other < loss) + sorted.partition_point(|other| other <= loss);
        -normal::quantile(ranks as f64 / (2 * sorted.len()) as f64)
    };
    let column = |(d, axis)| (axis != Axis::Number, trials.iter().map(|trial| place(trial.at[d])).collect());
    Table {
        columns: frame.dimensions.iter().map(|dimension| dimension.axis).enumerate().map(column).collect(),
        targets: losses.iter().map(target).collect(),
        splits_tried: SPLITS_TRIED,
    }
}
