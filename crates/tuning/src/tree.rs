//! Randomised regression trees (Geurts et al. 2006), over coordinates of at least 0.

#![expect(clippy::cast_precision_loss, reason = "counts of trials are small")]

use crate::dice::Dice;

/// The share of the trials that each tree sees.
const SEEN: f64 = 0.7;
const SMALLEST_LEAF: usize = 2;
const DEPTH: u8 = 12;
/// Off every axis, so that one split sets it apart.
const INACTIVE: f64 = -1.0;

pub struct Table {
    /// For each axis, whether it has categories, and each trial's [`place`] on it.
    pub columns: Vec<(bool, Vec<f64>)>,
    pub targets: Vec<f64>,
    /// A node takes the best of this many random splits.
    pub splits_tried: usize,
}

pub enum Node {
    Leaf(f64),
    /// Those that pass go on to the next node, and the others to `otherwise`.
    Fork {
        test: Test,
        otherwise: usize,
    },
}

/// Whether a place on an axis lies within `from..=to`.
#[derive(Clone, Copy)]
pub struct Test {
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

pub fn place(x: f64) -> f64 {
    if x.is_nan() { INACTIVE } else { x }
}

pub fn predict(tree: &[Node], at: &[f64]) -> f64 {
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
    /// With the rows that it has seen.
    pub fn tree(&self, dice: &mut Dice) -> (Vec<Node>, Vec<usize>) {
        let mut rows: Vec<_> = (0..self.targets.len()).filter(|_| dice.chance(SEEN)).collect();
        let mut nodes = Vec::new();
        self.grow(&mut rows, DEPTH, &mut nodes, dice);
        (nodes, rows)
    }

    fn grow(&self, rows: &mut [usize], depth: u8, nodes: &mut Vec<Node>, dice: &mut Dice) {
        let (own, total) = (nodes.len(), rows.iter().map(|&row| self.targets[row]).sum::<f64>());
        nodes.push(Node::Leaf(total / rows.len().max(1) as f64));
        let tries = if depth > 0 && rows.len() >= 2 * SMALLEST_LEAF { self.splits_tried } else { 0 };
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
