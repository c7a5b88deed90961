//! What counts beside the objective's metric: further objectives, and constraints.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use crate::Mode;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Criteria {
    pub others: Vec<OtherObjective>,
    /// In CEL.
    pub constraints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OtherObjective {
    /// The name that the program reports it under, in the same report as objective.metric.
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 256)))]
    pub metric: String,
    /// Maximize or Minimize.
    pub mode: Mode,
}

/// The finite values of further objectives, by metric.
pub type Others = BTreeMap<String, f64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Assessment {
    /// The iteration of the report.
    pub iteration: u64,
    /// The objective's value, absent if it was not finite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The finite values of objective.others, by metric.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub others: Others,
    /// Whether it meets every constraint. Absent if it breaks none, and one could not be worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feasible: Option<bool>,
    /// For each constraint, how far it is broken: above 0 if it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excess: Vec<f64>,
}

/// A result, as it is compared with others.
#[derive(Clone, Debug, PartialEq)]
pub struct Rating {
    /// One for each objective, the main one first. Less is better, and a missing value is infinite.
    pub losses: Vec<f64>,
    /// As in [`Assessment::excess`].
    pub excess: Vec<f64>,
}

impl Criteria {
    pub fn is_empty(&self) -> bool {
        self.others.is_empty() && self.constraints.is_empty()
    }

    /// `mode` and `score` are the main objective's.
    pub fn rate(&self, mode: Mode, score: f64, others: &Others, excess: Vec<f64>) -> Rating {
        let other = |it: &OtherObjective| others.get(&it.metric).map_or(f64::INFINITY, |value| it.mode.loss(*value));
        Rating { losses: [mode.loss(score)].into_iter().chain(self.others.iter().map(other)).collect(), excess }
    }

    pub fn broken_by<'a>(&'a self, assessment: &'a Assessment) -> impl Iterator<Item = &'a str> {
        self.constraints.iter().zip(&assessment.excess).filter(|(_, excess)| **excess > 0.0).map(|(text, _)| &**text)
    }
}

impl Rating {
    /// Of a result that has only a score.
    pub fn plain(mode: Mode, score: f64) -> Self {
        Self { losses: vec![mode.loss(score)], excess: Vec::new() }
    }

    pub fn is_feasible(&self) -> bool {
        self.excess.iter().all(|excess| *excess <= 0.0)
    }

    pub fn is_complete(&self) -> bool {
        self.losses.iter().all(|loss| loss.is_finite())
    }

    /// It is at least as good by every objective.
    pub fn covers(&self, other: &Self) -> bool {
        self.losses.iter().zip(&other.losses).all(|(own, others)| own <= others)
    }

    /// It covers the other, and is better by some objective.
    pub fn dominates(&self, other: &Self) -> bool {
        self.covers(other) && self.losses != other.losses
    }
}

/// One number for each result of a field, by which whatever ranks scores can rank these. Greater is better, and
/// those on the front have 0 or more.
///
/// Feasible results come first, by how few others dominate them, and then by how much they add to their equals. The
/// rest follow by how little they break the constraints.
#[expect(clippy::cast_precision_loss, reason = "fields are small")]
pub fn merits(field: &[&Rating]) -> Vec<f64> {
    let mut feasible: Vec<usize> = (0..field.len()).filter(|&i| field[i].is_feasible()).collect();
    feasible.sort_by(|&a, &b| field[a].losses.partial_cmp(&field[b].losses).unwrap_or(Ordering::Equal));
    let mut layers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (position, &i) in feasible.iter().enumerate() {
        // In this order, only an earlier one can dominate.
        let (earlier, dominates) = (&feasible[..position], |other: &usize| field[*other].dominates(field[i]));
        let dominators = match field[i].losses.len() {
            1 => earlier.partition_point(dominates),
            _ => earlier.iter().copied().filter(dominates).count(),
        };
        layers.entry(dominators).or_default().push(i);
    }
    let mut merits = violations(field).map(|sum| -(field.len() as f64) - sum).collect::<Vec<_>>();
    for (dominators, layer) in layers {
        // With one objective they are equal, and tie.
        let is_plain = field[layer[0]].losses.len() == 1;
        let step = if is_plain { 0.0 } else { 1.0 / layer.len() as f64 };
        for (behind, i) in if is_plain { layer } else { by_novelty(field, &layer) }.into_iter().rev().enumerate() {
            merits[i] = step * behind as f64 - dominators as f64;
        }
    }
    merits
}

/// Each constraint counts in units of its worst breach.
fn violations<'a>(field: &'a [&Rating]) -> impl Iterator<Item = f64> + 'a {
    let count = field.iter().map(|it| it.excess.len()).max().unwrap_or(0);
    let worst_at = |k: usize| field.iter().filter_map(|it| it.excess.get(k).copied()).fold(f64::MIN_POSITIVE, f64::max);
    let worst: Vec<_> = (0..count).map(worst_at).collect();
    field.iter().map(move |it| it.excess.iter().zip(&worst).map(|(excess, worst)| excess.max(0.0) / worst).sum())
}

/// Puts a layer in order: its best by the main objective, and then always the one that improves most on all before it, in
/// shares of each objective's range. So one that gains a hair by some objective and loses much by the others comes late.
fn by_novelty(field: &[&Rating], layer: &[usize]) -> Vec<usize> {
    let range = |k: usize| {
        let halves = layer.iter().filter_map(|&i| Some(field[i].losses.get(k).filter(|it| it.is_finite())? / 2.0));
        let (least, most) = halves.fold((f64::MAX, f64::MIN), |(least, most), it| (least.min(it), most.max(it)));
        if most > least { most - least } else { f64::INFINITY }
    };
    let ranges: Vec<_> = (0..field[layer[0]].losses.len()).map(range).collect();
    let gain = |over: usize, i: usize| {
        let gains = field[over]
            .losses
            .iter()
            .zip(&field[i].losses)
            .zip(&ranges)
            .map(|((over, own), range)| (over - own) / range);
        gains.fold(0.0, f64::max)
    };
    let (mut order, mut rest): (_, Vec<_>) = (Vec::new(), layer.iter().map(|&i| (i, f64::INFINITY)).collect());
    while let Some(next) = (0..rest.len()).min_by(|a, b| rest[*b].1.total_cmp(&rest[*a].1)) {
        let (chosen, _) = rest.remove(next);
        order.push(chosen);
        for (i, least) in &mut rest {
            *least = least.min(gain(chosen, *i));
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(field: &[(&[f64], &[f64])]) -> Vec<usize> {
        let field: Vec<_> = field.iter().map(|it| Rating { losses: it.0.to_vec(), excess: it.1.to_vec() }).collect();
        let (merits, mut order) = (merits(&field.iter().collect::<Vec<_>>()), (0..field.len()).collect::<Vec<_>>());
        order.sort_by(|a, b| merits[*b].total_cmp(&merits[*a]));
        order
    }

    #[test]
    fn any_feasible_result_beats_those_that_break_a_constraint_and_a_small_breach_beats_a_large() {
        assert_eq!(order(&[(&[0.0], &[9.0]), (&[5.0], &[0.0]), (&[1.0], &[0.1]), (&[4.0], &[-3.0])]), [3, 1, 2, 0]);
    }

    #[test]
    fn the_front_leads_with_its_ends_and_then_its_loneliest() {
        let points = [[5.0, 5.0], [9.0, 0.0], [1.0, 8.0], [0.0, 9.0], [4.0, 4.0], [1.1, 7.9], [6.0, 6.0]];
        assert_eq!(order(&points.each_ref().map(|losses| (&losses[..], &[][..]))), [3, 1, 4, 5, 2, 0, 6]);
    }

    #[test]
    fn equal_scores_tie_and_a_missing_value_is_the_worst() {
        let [a, b] = [1.0, 2.0].map(|score| Rating::plain(Mode::Maximize, score));
        assert_eq!(merits(&[&a, &b, &b]), [-2.0, 0.0, 0.0]);
        assert_eq!(order(&[(&[1.0, f64::INFINITY], &[]), (&[1.0, 7.0], &[])]), [1, 0]);
    }
}
