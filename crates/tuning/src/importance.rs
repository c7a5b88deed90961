//! What a search has taught: which parameters the scores turn on, and which ranges end too soon.
//!
//! A forest is fitted to the scores. A parameter's importance is its total effect (Jansen 1999): how much the forest's
//! score varies when that parameter alone takes another trial's value. So what it does only together with others counts.

#![expect(clippy::cast_precision_loss, reason = "counts of trials are small")]

use serde_json::Value;

use crate::{
    Parameter, Params, Space,
    dice::{Dice, Stream},
    tree::{Node, Table, place, predict},
};

pub const FEWEST_TRIALS: usize = 10;
/// Of more, an even sample is fitted.
const MOST_TRIALS: usize = 1000;
const TREES: usize = 48;
const SWAPS: usize = 1000;
/// A loss counts as no worse than this many interquartile ranges above the upper quartile, so that a run that has
/// diverged doesn't flatten all else.
const FENCE: f64 = 3.0;
/// The ends of a parameter that matters less than this say nothing.
const LEAST_SHARE: f64 = 0.05;
/// The part of a range that is its edge: for the best trial, and for most of the leaders.
const EDGE: [f64; 2] = [0.1, 0.25];

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// Greatest first. They sum to 1, unless there are none: the trials are too few, or all alike.
    pub shares: Vec<(String, f64)>,
    /// The part of the scores' variance that the forest predicts for trials that it hasn't seen.
    pub explained: f64,
    pub edges: Vec<Edge>,
}

/// The best trials lie at this end of a parameter's range.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Edge {
    pub parameter: String,
    pub is_upper: bool,
    pub bound: f64,
}

/// Each result is a trial's parameters and its loss, of which less is better. One that isn't finite is the worst.
pub fn analyse(space: &Space, results: &[(&Params, f64)]) -> Analysis {
    let sample: Vec<_> = results.iter().copied().step_by(results.len().div_ceil(MOST_TRIALS).max(1)).collect();
    let parameters = space.parameters().iter().enumerate().filter(|(_, it)| it.domain.axis().is_some());
    let (varied, columns): (Vec<_>, Vec<_>) =
        parameters.filter_map(|it| Some((it, column(&it.1.name, &sample)?))).unzip();
    let Some(targets) = tamed(&sample).filter(|_| sample.len() >= FEWEST_TRIALS && !varied.is_empty()) else {
        return Analysis::default();
    };
    let rows: Vec<Vec<_>> =
        (0..sample.len()).map(|row| columns.iter().map(|(_, column)| column[row]).collect()).collect();
    let columns =
        columns.into_iter().map(|(has_categories, column)| (has_categories, column.into_iter().map(place).collect()));
    let table = Table { columns: columns.collect(), targets, splits_tried: 8 + 4 * varied.len() };
    let mut dice = Dice::new(0, Stream::Probe);
    let (trees, seen): (Vec<_>, Vec<_>) = (0..TREES).map(|_| table.tree(&mut dice)).unzip();

    let effect = |axis: usize| {
        let followers: Vec<_> =
            (0..varied.len()).filter(|other| space.follows(varied[*other].0, varied[axis].0)).collect();
        total_effect(&trees, &rows, axis, &followers, &mut dice)
    };
    let effects: Vec<_> = (0..varied.len()).map(effect).collect();
    let total: f64 = effects.iter().sum();
    if total <= 0.0 {
        return Analysis::default();
    }
    let mut shares: Vec<_> =
        varied.iter().zip(effects).map(|((_, parameter), effect)| (*parameter, effect / total)).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let weighty = shares.iter().filter(|(_, share)| *share >= LEAST_SHARE);
    Analysis {
        explained: explained(&trees, &seen, &rows, &table.targets),
        edges: weighty.filter_map(|(parameter, _)| edge(parameter, results)).collect(),
        shares: shares.into_iter().map(|(parameter, share)| (parameter.name.clone(), share)).collect(),
    }
}

/// Whether it has categories, and each trial's rank or category: NaN where it is inactive. `None` if all agree.
fn column(name: &str, results: &[(&Params, f64)]) -> Option<(bool, Vec<f64>)> {
    let order = |a: &&Value, b: &&Value| match a.as_f64().zip(b.as_f64()) {
        Some((a, b)) => a.total_cmp(&b),
        None => (a.is_number(), a.to_string()).cmp(&(b.is_number(), b.to_string())),
    };
    let mut values: Vec<_> = results.iter().filter_map(|(params, _)| params.get(name)).collect();
    values.sort_by(order);
    values.dedup_by(|a, b| order(a, b).is_eq());
    let rank = |params: &Params| values.binary_search_by(|it| order(it, &&params[name])).ok();
    let ranks = results
        .iter()
        .map(|(params, _)| params.get(name).and_then(|_| rank(params)).map_or(f64::NAN, |rank| rank as f64));
    (values.len() > 1).then(|| (!values.iter().all(|value| value.is_number()), ranks.collect()))
}

/// From 0 to 1, or `None` if all are alike.
fn tamed(results: &[(&Params, f64)]) -> Option<Vec<f64>> {
    // Halved, so that no difference overflows.
    let mut finite: Vec<_> = results.iter().map(|(_, loss)| loss / 2.0).filter(|loss| loss.is_finite()).collect();
    finite.sort_by(f64::total_cmp);
    let (least, most) = (*finite.first()?, *finite.last()?);
    let (lower, upper) = (finite[finite.len() / 4], finite[finite.len() * 3 / 4]);
    let worst = if upper > lower { most.min(upper + FENCE * (upper - lower)) } else { most };
    let tame = |loss: f64| {
        if loss.is_finite() && worst > least {
            ((loss / 2.0).min(worst) - least) / (worst - least)
        } else {
            f64::from(!loss.is_finite())
        }
    };
    (worst > least || finite.len() < results.len()).then(|| results.iter().map(|(_, loss)| tame(*loss)).collect())
}

/// `followers` are the axes whose being active depends on this one.
fn total_effect(trees: &[Vec<Node>], rows: &[Vec<f64>], axis: usize, followers: &[usize], dice: &mut Dice) -> f64 {
    let score = |at: &[f64]| trees.iter().map(|tree| predict(tree, at)).sum::<f64>();
    let active: Vec<_> = rows.iter().filter(|row| !row[axis].is_nan()).collect();
    let mut sum = 0.0;
    for row in active.iter().cycle().take(SWAPS) {
        let (mut swapped, other) = ((*row).clone(), dice.pick(&active).unwrap_or(row));
        swapped[axis] = other[axis];
        for &follower in followers.iter().filter(|it| row[**it].is_nan() != other[**it].is_nan()) {
            swapped[follower] = other[follower];
        }
        sum += (score(row) - score(&swapped)).powi(2);
    }
    sum * active.len() as f64 / rows.len() as f64
}

fn explained(trees: &[Vec<Node>], seen: &[Vec<usize>], rows: &[Vec<f64>], targets: &[f64]) -> f64 {
    let mean = targets.iter().sum::<f64>() / targets.len() as f64;
    let (mut missed, mut variance) = (0.0, 0.0);
    for (row, (at, target)) in rows.iter().zip(targets).enumerate() {
        let strangers = trees.iter().zip(seen).filter(|(_, seen)| !seen.contains(&row));
        let (sum, count) = strangers.fold((0.0, 0.0), |(sum, count), (tree, _)| (sum + predict(tree, at), count + 1.0));
        missed += (target - if count > 0.0 { sum / count } else { mean }).powi(2);
        variance += (target - mean).powi(2);
    }
    (1.0 - missed / variance).max(0.0)
}

#[expect(clippy::float_cmp, reason = "bounds are as the user wrote them")]
fn edge(parameter: &Parameter, results: &[(&Params, f64)]) -> Option<Edge> {
    let Parameter { name, domain, .. } = parameter;
    let ends = domain.ends()?;
    let mut ranked: Vec<_> = results.iter().filter(|(_, loss)| loss.is_finite()).collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    ranked.truncate((results.len() / 10).clamp(3, 10));
    [false, true].into_iter().find_map(|is_upper| {
        let bound = ends[usize::from(is_upper)];
        let is_within = |params: &Params, width: f64| {
            let Some(value) = params.get(name) else { return false };
            let share = domain.encode(value).filter(|_| domain.listed().is_empty());
            value.as_f64() == Some(bound)
                || share.is_some_and(|share| if is_upper { 1.0 - share } else { share } <= width)
        };
        // There is no rate below 0, no count below 1 and no fraction above 1.
        let is_natural =
            if is_upper { ends == [0.0, 1.0] } else { bound == 0.0 || (bound == 1.0 && domain.len().is_some()) };
        let near = ranked.iter().filter(|(params, _)| is_within(params, EDGE[1])).count();
        (!is_natural && is_within(ranked.first()?.0, EDGE[0]) && 3 * near >= 2 * ranked.len()).then(|| Edge {
            parameter: name.clone(),
            is_upper,
            bound,
        })
    })
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use serde_json::json;

    use super::*;
    use crate::Domain;

    fn float(name: &str, min: f64, max: f64) -> Parameter {
        Parameter::new(name, Domain::float(min, max, false, None).unwrap())
    }

    fn analysis(parameters: Vec<Parameter>, count: usize, mut loss: impl FnMut(&Params) -> f64) -> Analysis {
        let mut dice = Dice::new(1, Stream::TrialSeeds);
        let mut draw = || {
            let mut params: Params = parameters.iter().map(|it| (it.name.clone(), it.domain.draw(&mut dice))).collect();
            if params.get("kind") == Some(&json!("adam")) {
                params.remove("momentum");
            }
            params
        };
        let drawn: Vec<_> = (0..count).map(|_| draw()).collect();
        analyse(&Space::new(parameters).unwrap(), &drawn.iter().map(|it| (it, loss(it))).collect::<Vec<_>>())
    }

    fn abc(min: f64, max: f64) -> Vec<Parameter> {
        ["a", "b", "c"].map(|name| float(name, min, max)).into()
    }

    fn values(params: &Params) -> [f64; 3] {
        ["a", "b", "c"].map(|name| params[name].as_f64().unwrap())
    }

    #[track_caller]
    fn assert_shares(found: &Analysis, expected: &[(&str, f64)], tolerance: f64) {
        assert_eq!(found.shares.len(), expected.len(), "{found:?}");
        for ((name, share), (known, truth)) in found.shares.iter().zip(expected) {
            assert!(name == known && (share - truth).abs() < tolerance, "{found:?}");
        }
    }

    #[test]
    fn the_shares_are_the_known_total_effects() {
        let sum = analysis(abc(0.0, 1.0), 300, |it| values(it)[0] + 2.0 * values(it)[1]);
        assert_shares(&sum, &[("b", 0.8), ("a", 0.2), ("c", 0.0)], 0.04);
        // Ishigami and Homma's function, in which c does nothing by itself.
        let ishigami = |[a, b, c]: [f64; 3]| a.sin() * (1.0 + 0.1 * c.powi(4)) + 7.0 * b.sin().powi(2);
        let found = analysis(abc(-PI, PI), 5000, |it| ishigami(values(it)));
        assert_shares(&found, &[("a", 0.448), ("b", 0.356), ("c", 0.196)], 0.08);
        assert!(sum.explained > 0.9 && found.explained > 0.8);
    }

    #[test]
    fn a_switch_keeps_the_credit_that_is_its_own() {
        let kind = Parameter::new("kind", Domain::choice(vec![json!("sgd"), json!("adam")]).unwrap());
        let momentum = Parameter { when: Some("params.kind == 'sgd'".into()), ..float("momentum", 0.0, 1.0) };
        let parameters = vec![momentum, kind, float("a", 0.0, 1.0), Parameter::new("n", Domain::value(json!(1)))];
        let found = analysis(parameters, 200, |it| f64::from(it["kind"] == "sgd") + it["a"].as_f64().unwrap());
        assert_shares(&found, &[("kind", 0.75), ("a", 0.25), ("momentum", 0.0)], 0.04);
    }

    #[test]
    fn one_diverged_trial_does_not_decide() {
        let mut wild = [1e300, f64::NAN].into_iter();
        let found = analysis(abc(0.0, 1.0), 200, |it| wild.next().unwrap_or(values(it)[2]));
        assert!(found.shares[0].0 == "c" && found.shares[0].1 > 0.9, "{found:?}");
    }

    #[test]
    fn noise_is_not_explained_and_few_or_equal_scores_tell_nothing() {
        let mut dice = Dice::new(2, Stream::TrialSeeds);
        assert!(analysis(abc(0.0, 1.0), 100, |_| dice.normal()).explained < 0.1);
        assert_eq!(analysis(abc(0.0, 1.0), 9, |it| values(it)[0]), Analysis::default());
        assert_eq!(analysis(abc(0.0, 1.0), 50, |_| 1.0), Analysis::default());
    }

    #[test]
    fn an_edge_is_named_only_where_the_range_could_go_on() {
        let edges = |parameters, loss: fn([f64; 3]) -> f64| {
            let edges = analysis(parameters, 200, |it| loss(values(it))).edges;
            edges.into_iter().map(|edge| (edge.parameter, edge.is_upper, edge.bound)).collect::<Vec<_>>()
        };
        assert_eq!(edges(abc(2.0, 4.0), |[a, b, _]| (b - 3.0).powi(2) - a), [("a".into(), true, 4.0)]);
        assert_eq!(edges(abc(2.0, 4.0), |[a, ..]| a), [("a".into(), false, 2.0)]);
        assert_eq!(edges(abc(0.0, 1.0), |[a, b, _]| a - b), []);
        let mut listed = abc(2.0, 4.0);
        listed[0].domain = Domain::choice(vec![json!(64), json!(256), json!(128)]).unwrap();
        assert_eq!(edges(listed, |[a, ..]| -a), [("a".into(), true, 256.0)]);
    }
}
