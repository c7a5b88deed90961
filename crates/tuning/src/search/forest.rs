//! A forest of randomised trees (Geurts et al. 2006), fitted to the ranks of the trials' scores so far.
//!
//! Ranks let a trial that has trained for one iteration stand beside one that has finished, and no diverged loss can
//! flatten the rest. A candidate's merit is the trees' mean, raised by how much they disagree.

#![expect(clippy::cast_precision_loss, reason = "counts of trials are small")]

use super::{
    adaptive::{Evidence, latest, split_best},
    frame::{Candidate, Frame},
    history::BEST_KEPT,
};
use crate::{dice::Dice, domain::Axis, normal};

const OTHERS_FITTED: usize = 128;
const TREES: usize = 12;
/// The share of the trials that each tree sees.
const SEEN: f64 = 0.7;
/// A node takes the best of this many random splits.
const SPLITS_TRIED: usize = 6;
const SMALLEST_LEAF: usize = 2;
const DEPTH: u8 = 12;
/// In standard deviations among the trees.
const OPTIMISM: f64 = 2.0;
const CANDIDATES: usize = 64;
/// The share of suggestions that look only around the best few trials, and how far around.
const NEARBY: f64 = 0.25;
const NEARBY_TRIALS: usize = 5;
const NEARBY_STRIDE: f64 = 0.1;
/// A candidate loses merit within this distance of a trial that has yet to report.
const BERTH: f64 = 0.3;
/// Off every axis, so that one split sets it apart.
const INACTIVE: f64 = -1.0;

/// Candidates, each with its merit.
pub(super) fn propose(frame: &Frame, trials: &[Evidence], dice: &mut Dice) -> Vec<(f64, Candidate)> {
    let (mut fitted, others) = split_best(trials, BEST_KEPT);
    let (unscored, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|trial| trial.loss.is_none());
    fitted.extend(latest(&others, OTHERS_FITTED));
    let table = Table::of(frame, &fitted);
    let trees: Vec<_> = (0..TREES).map(|_| table.tree(dice)).collect();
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

struct Table {
    /// For each axis, whether it has categories, and each trial's place on it.
    columns: Vec<(bool, Vec<f64>)>,
    /// The normal score of each trial's rank. Greater is better.
    targets: Vec<f64>,
}

enum Node {
    Leaf(f64),
    /// Those that pass go on to the next node, and the others to `otherwise`.
    Fork {
        test: Test,
        otherwise: usize,
    },
}

/// Whether a place on an axis lies within `from..=to`.
#[derive(Clone, Copy)]
struct Test {
    axis: usize,
    from: f64,
    to: f64,
}

impl Test {
    #[expect(clippy::needless_bitwise_bool, reason = "a branch here is mispredicted half the time")]
    fn passes(self, x: f64) -> bool {
        (self.from <= x) & (x <= self.to)
    }
}

fn place(x: f64) -> f64 {
    if x.is_nan() { INACTIVE } else { x }
}

fn predict(tree: &[Node], at: &[f64]) -> f64 {
    let mut node = 0;
    loop {
        match tree[node] {
            Node::Leaf(value) => return value,
            Node::Fork { test, otherwise } => {
                node = if test.passes(place(at[test.axis])) { node + 1 } else { otherwise }
            }
        }
    }
}

impl Table {
    fn of(frame: &Frame, trials: &[Evidence]) -> Self {
        let losses: Vec<_> = trials.iter().filter_map(|trial| trial.loss).collect();
        let mut sorted = losses.clone();
        sorted.sort_by(f64::total_cmp);
        let target = |loss: &f64| {
            let ranks = sorted.partition_point(|other| other < loss) + sorted.partition_point(|other| other <= loss);
            -normal::quantile(ranks as f64 / (2 * sorted.len()) as f64)
        };
        let column = |(d, axis)| (axis != Axis::Number, trials.iter().map(|trial| place(trial.at[d])).collect());
        Self {
            columns: frame.dimensions.iter().map(|dimension| dimension.axis).enumerate().map(column).collect(),
            targets: losses.iter().map(target).collect(),
        }
    }

    fn tree(&self, dice: &mut Dice) -> Vec<Node> {
        let mut rows: Vec<_> = (0..self.targets.len()).filter(|_| dice.chance(SEEN)).collect();
        let mut nodes = Vec::new();
        self.grow(&mut rows, DEPTH, &mut nodes, dice);
        nodes
    }

    fn grow(&self, rows: &mut [usize], depth: u8, nodes: &mut Vec<Node>, dice: &mut Dice) {
        let (own, total) = (nodes.len(), rows.iter().map(|&row| self.targets[row]).sum::<f64>());
        nodes.push(Node::Leaf(total / rows.len().max(1) as f64));
        let tries = if depth > 0 && rows.len() >= 2 * SMALLEST_LEAF { SPLITS_TRIED } else { 0 };
        let splits = (0..tries).filter_map(|_| self.try_split(rows, total, dice));
        let Some((_, test)) = splits.max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
        let mut passing = 0;
        for i in 0..rows.len() {
            let passes = test.passes(self.columns[test.axis].1[rows[i]]);
            rows.swap(i, passing);
            passing += usize::from(passes);
        }
        let (inside, outside) = rows.split_at_mut(passing);
        self.grow(inside, depth - 1, nodes, dice);
        nodes[own] = Node::Fork { test, otherwise: nodes.len() };
        self.grow(outside, depth - 1, nodes, dice);
    }

    /// A random split, with how much of the variance it explains.
    fn try_split(&self, rows: &[usize], total: f64, dice: &mut Dice) -> Option<(f64, Test)> {
        let axis = usize::try_from(dice.bits().checked_rem(self.columns.len() as u64)?).ok()?;
        let (is_categorical, column) = &self.columns[axis];
        let a = column[*dice.pick(rows)?];
        let test = if *is_categorical {
            Test { axis, from: a, to: a }
        } else {
            Test { axis, from: INACTIVE, to: a + (column[*dice.pick(rows)?] - a) * dice.fraction() }
        };
        let (mut count, mut sum) = (0, 0.0);
        for &row in rows {
            let passes = test.passes(column[row]);
            (count, sum) = (count + usize::from(passes), sum + self.targets[row] * f64::from(u8::from(passes)));
        }
        let rest = rows.len() - count;
        (count.min(rest) >= SMALLEST_LEAF)
            .then(|| (sum * sum / count as f64 + (total - sum).powi(2) / rest as f64, test))
    }
}
