//! Histories as curves that a browser can draw by the thousand.

use std::collections::BTreeMap;

use cultivar_model::{Metrics, results::table::flatten};
use serde_json::Value;

/// What all curves together may have, unless that leaves each with fewer than `FEWEST_POINTS`.
const PAGE_POINTS: usize = 200_000;
const FEWEST_POINTS: usize = 16;
/// About one for each pixel.
const MOST_POINTS: usize = 800;

/// An iteration and its value. A value that isn't finite breaks the line, and is written as null.
pub type Point = (u64, f64);

/// A curve for each metric that has a number.
pub fn by_metric(rows: &[(u64, Metrics)]) -> BTreeMap<String, Vec<Point>> {
    let mut curves = BTreeMap::<_, Vec<_>>::new();
    for (iteration, metrics) in rows {
        for (name, value) in flatten(metrics) {
            if let Some(number) = number(value) {
                curves.entry(name).or_default().push((*iteration, number));
            }
        }
    }
    curves
}

pub fn number(value: &Value) -> Option<f64> {
    match value.as_str() {
        Some("NaN" | "Infinity" | "-Infinity") => Some(f64::NAN),
        _ => value.as_f64(),
    }
}

/// How many points a curve may have, given the length of each. What short ones leave goes to the long ones.
pub fn allowance(lengths: &[usize]) -> usize {
    let fits = |allowance: &usize| lengths.iter().map(|length| length.min(allowance)).sum::<usize>() <= PAGE_POINTS;
    (FEWEST_POINTS..=MOST_POINTS).step_by(FEWEST_POINTS).take_while(fits).last().unwrap_or(FEWEST_POINTS)
}

/// Keeps both ends, and the lowest and highest point of each stretch between them, so that no spike is lost.
pub fn thin(points: &[Point], allowance: usize) -> Vec<Point> {
    let kept = match points {
        [first, between @ .., last] if points.len() > allowance => {
            let stretches = between.chunks(between.len().div_ceil((allowance - 2) / 2));
            [*first].into_iter().chain(stretches.flat_map(extremes)).chain([*last]).collect()
        }
        _ => points.to_vec(),
    };
    kept.into_iter().map(|(iteration, value)| (iteration, shorten(value))).collect()
}

fn extremes(stretch: &[Point]) -> Vec<Point> {
    let finite = || stretch.iter().filter(|(_, value)| value.is_finite());
    let by_value = |a: &&Point, b: &&Point| a.1.total_cmp(&b.1);
    let ends = [finite().min_by(by_value), finite().max_by(by_value)];
    let mut points = ends.map(|point| *point.unwrap_or(&stretch[0])).to_vec();
    points.sort_by_key(|(iteration, _)| *iteration);
    points.dedup_by_key(|(iteration, _)| *iteration);
    points
}

/// Six digits are as many as the page shows, and a third of the bytes.
fn shorten(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_curve_keeps_its_ends_and_its_spikes() {
        let spikes = [(1, 0.5), (4321, 9.0), (4322, -9.0), (100_000, 0.25)];
        let value = |iteration| spikes.iter().find(|spike| spike.0 == iteration).map_or(0.4, |spike| spike.1);
        let points: Vec<_> = (1..=100_000).map(|iteration| (iteration, value(iteration))).collect();
        for allowance in [FEWEST_POINTS, 17, MOST_POINTS] {
            let thinned = thin(&points, allowance);
            assert!(thinned.len() <= allowance && thinned.is_sorted_by(|a, b| a.0 < b.0));
            assert!(spikes.iter().all(|spike| thinned.contains(spike)), "{thinned:?}");
        }
    }

    #[test]
    fn trials_that_were_stopped_early_leave_their_points_to_the_others() {
        assert_eq!(allowance(&[vec![4; 5000], vec![100_000; 10]].concat()), MOST_POINTS);
        assert_eq!(allowance(&vec![100_000; 1000]), 192);
        assert_eq!(allowance(&vec![100_000; 40_000]), FEWEST_POINTS);
    }

    #[test]
    fn a_long_gap_survives_thinning() {
        let points: Vec<_> = (1..=900).map(|i| (i, if (300..600).contains(&i) { f64::NAN } else { 1.0 })).collect();
        assert!(thin(&points, FEWEST_POINTS).iter().any(|(_, value)| value.is_nan()));
    }

    #[test]
    fn a_short_curve_loses_only_digits() {
        assert_eq!(thin(&[(1, 0.123_456_789), (2, 1e300)], FEWEST_POINTS), [(1, 0.123_457), (2, 1e300)]);
    }
}
