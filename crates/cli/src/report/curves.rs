//! Histories as curves that a browser can draw by the thousand.

use std::collections::BTreeMap;

use cultivar_model::{Metrics, results::table::flatten};
use serde_json::Value;

/// What all curves together may have, unless that leaves each with fewer than `FEWEST_POINTS`.
const PAGE_POINTS: usize = 200_000;
const FEWEST_POINTS: usize = 16;
/// About one for each pixel.
const MOST_POINTS: usize = 800;
/// What a curve holds at most while its rows arrive. One that never has more is thinned only at the end.
const HELD_POINTS: usize = 4096;
/// Their extremes take half of that room. At least half as many are left, which is finer than what is shown.
const HELD_STRETCHES: u64 = 1024;

/// An iteration and its value. A value that isn't finite breaks the line, and is written as null.
pub type Point = (u64, f64);

/// A trial's curve for each metric that has a number.
#[derive(Clone, Default)]
pub struct Curves {
    by_metric: BTreeMap<String, Curve>,
    last_iteration: u64,
}

impl Curves {
    pub fn push(&mut self, iteration: u64, metrics: &Metrics) {
        self.last_iteration = iteration;
        for (name, value) in flatten(metrics) {
            if let Some(number) = number(value) {
                self.by_metric.entry(name).or_default().push((iteration, number));
            }
        }
    }

    pub(crate) fn last_iteration(&self) -> u64 {
        self.last_iteration
    }

    pub(super) fn get(&self, name: &str) -> Option<&Curve> {
        self.by_metric.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.by_metric.keys()
    }
}

#[derive(Clone, Default)]
pub struct Curve {
    /// In rising order of iteration.
    points: Vec<Point>,
    /// How many were let go to make room.
    dropped: usize,
}

impl Curve {
    /// As in the store, a point takes the place of any from its iteration on.
    fn push(&mut self, point: Point) {
        self.points.truncate(self.points.partition_point(|(iteration, _)| *iteration < point.0));
        if self.points.len() == HELD_POINTS {
            // Each stretch is made of whole earlier ones, so its extremes are those of all the points that it ever had.
            self.points = self.by_width((self.span() / HELD_STRETCHES + 1).next_power_of_two());
            self.dropped += HELD_POINTS - self.points.len();
        }
        self.points.push(point);
    }

    /// How many points it was given.
    pub fn length(&self) -> usize {
        self.points.len() + self.dropped
    }

    /// Keeps both ends, and the lowest and highest point of each stretch between them, so that no spike is lost.
    pub fn thin(&self, allowance: usize) -> Vec<Point> {
        let stretches = (allowance - 2) / 2;
        let kept = match self.points.as_slice() {
            points if points.len() <= allowance => points.to_vec(),
            [first, between @ .., last] if self.dropped == 0 => {
                summarise(*first, between.chunks(between.len().div_ceil(stretches)), *last)
            }
            // The latest points lie closer together than the others.
            _ => self.by_width(self.span() / stretches as u64 + 1),
        };
        kept.into_iter().map(|(iteration, value)| (iteration, shorten(value))).collect()
    }

    fn span(&self) -> u64 {
        self.points.first().zip(self.points.last()).map_or(0, |(first, last)| last.0 - first.0)
    }

    /// With stretches of so many iterations.
    fn by_width(&self, width: u64) -> Vec<Point> {
        let [first, between @ .., last] = self.points.as_slice() else { return self.points.clone() };
        let stretch_of = |point: &Point| (point.0 - first.0) / width;
        summarise(*first, between.chunk_by(|a, b| stretch_of(a) == stretch_of(b)), *last)
    }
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

fn summarise<'a>(first: Point, stretches: impl Iterator<Item = &'a [Point]>, last: Point) -> Vec<Point> {
    [first].into_iter().chain(stretches.flat_map(extremes)).chain([last]).collect()
}

/// A stretch with no finite point stays a gap.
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

    fn curve(points: &[Point]) -> Curve {
        let mut curve = Curve::default();
        for point in points {
            curve.push(*point);
            assert!(curve.points.capacity() <= 2 * HELD_POINTS);
        }
        curve
    }

    fn thin(points: &[Point], allowance: usize) -> Vec<Point> {
        curve(points).thin(allowance)
    }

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
    fn a_curve_thinned_as_it_arrives_keeps_early_spikes_and_gaps_and_is_spread_evenly() {
        let value = |iteration: u32| match iteration {
            77 => 9.0,
            78 => -9.0,
            40_000..43_000 => f64::NAN,
            _ => f64::from(iteration % 7),
        };
        let curve = curve(&(1..=300_000).map(|iteration| (iteration.into(), value(iteration))).collect::<Vec<_>>());
        assert_eq!(curve.length(), 300_000);
        let thinned = curve.thin(MOST_POINTS);
        assert!(thinned.len() <= MOST_POINTS && thinned.contains(&(77, 9.0)) && thinned.contains(&(78, -9.0)));
        assert!(thinned.iter().any(|(_, value)| value.is_nan()));
        assert!(thinned.windows(2).all(|pair| pair[1].0 - pair[0].0 < 3 * 300_000 / 400));
    }

    #[test]
    fn a_curve_that_was_held_whole_is_cut_into_stretches_of_equally_many_points() {
        let points: Vec<_> = (0..HELD_POINTS as u64).map(|index| (index * index, 1.0)).collect();
        let indexes: Vec<_> = thin(&points, FEWEST_POINTS).iter().map(|point| point.0.isqrt()).collect();
        assert_eq!(indexes, [0, 1, 585, 586, 1170, 1171, 1755, 1756, 2340, 2341, 2925, 2926, 3510, 3511, 4094, 4095]);
    }

    #[test]
    fn rows_out_of_order_or_far_apart_are_no_trouble() {
        assert_eq!(thin(&[(1, 1.0), (2, 2.0), (3, 3.0), (2, 4.0)], FEWEST_POINTS), [(1, 1.0), (2, 4.0)]);
        let points: Vec<_> = (0..5000).chain(u64::MAX - 5000..=u64::MAX).map(|iteration| (iteration, 1.0)).collect();
        assert_eq!(thin(&points, FEWEST_POINTS).last(), Some(&(u64::MAX, 1.0)));
    }

    #[test]
    fn a_short_curve_loses_only_digits() {
        assert_eq!(thin(&[(1, 0.123_456_789), (2, 1e300)], FEWEST_POINTS), [(1, 0.123_457), (2, 1e300)]);
    }
}
