use cultivar_tuning::{
    Mode,
    scheduler::{Asha, Median, Point, Pruner, Standings},
};
use proptest::prelude::*;

use crate::seeded;

const ASHA: Asha = Asha { grace: 1, reduction_factor: 4, brackets: 1, max_iterations: 100 };
const MEDIAN: Median = Median { grace: 1, interval: 1, min_samples: 3, max_iterations: None };

fn decisions(pruner: &Pruner, index: u64) -> Vec<u64> {
    let next = |after| pruner.next_decision(1, index, after);
    std::iter::successors(next(0), |after| next(*after)).take(70).collect()
}

fn record(pruner: &Pruner, mode: Mode, scores: impl IntoIterator<Item = (u64, f64)>) -> Vec<Point> {
    let mut points = Vec::new();
    for (iteration, score) in scores {
        pruner.record(mode, &mut points, iteration, score);
    }
    points
}

/// The verdict on the first trial. Each has a list of iterations with their scores.
fn verdict(pruner: &Pruner, mode: Mode, trials: &[&[(u64, f64)]]) -> Option<String> {
    let records: Vec<_> = trials.iter().map(|scores| record(pruner, mode, scores.iter().copied())).collect();
    pruner.judge(mode, 1, (0, &records[0]), (0..).zip(records.iter().map(Vec::as_slice)))
}

fn asha_cuts(mode: Mode, score: f64, rivals: &[f64]) -> bool {
    let trials: Vec<_> = [score].iter().chain(rivals).map(|score| [(4, *score)]).collect();
    verdict(&Pruner::Asha(ASHA), mode, &trials.iter().map(|scores| &scores[..]).collect::<Vec<_>>()).is_some()
}

#[test]
fn rungs_are_powers_of_the_factor_and_an_exact_power_keeps_the_top_one() {
    assert_eq!(decisions(&Pruner::Asha(ASHA), 0), [1, 4, 16, 64]);
    let thirds = Asha { reduction_factor: 3, max_iterations: 243, ..ASHA };
    assert_eq!(decisions(&Pruner::Asha(thirds), 0), [1, 3, 9, 27, 81, 243]);
    assert_eq!(decisions(&Pruner::Asha(Asha { grace: 5, ..ASHA }), 0), [5, 20, 80]);
    assert_eq!(decisions(&Pruner::Asha(Asha { reduction_factor: 2, max_iterations: u64::MAX, ..ASHA }), 0).len(), 64);
}

#[test]
fn the_cutoff_is_the_interpolated_percentile_of_the_others_and_a_tie_passes() {
    // numpy.percentile([1, 2, 3, 4], [25, 75]) is [1.75, 3.25].
    let rivals = [4.0, 1.0, f64::NAN, 3.0, 2.0];
    assert!(asha_cuts(Mode::Maximize, 3.24, &rivals) && !asha_cuts(Mode::Maximize, 3.25, &rivals));
    assert!(asha_cuts(Mode::Minimize, 1.76, &rivals) && !asha_cuts(Mode::Minimize, 1.75, &rivals));
    assert!(!asha_cuts(Mode::Maximize, 0.1, &[0.1; 7]) && !asha_cuts(Mode::Maximize, f64::MAX, &[f64::MIN, f64::MAX]));
}

#[test]
fn the_first_at_a_rung_passes_unless_its_score_is_not_finite() {
    assert!(!asha_cuts(Mode::Maximize, -1e9, &[]));
    assert!(asha_cuts(Mode::Maximize, f64::NAN, &[]) && asha_cuts(Mode::Maximize, f64::INFINITY, &[]));
}

#[test]
fn a_late_score_counts_for_the_highest_rung_that_it_has_reached() {
    let reason =
        verdict(&Pruner::Asha(ASHA), Mode::Maximize, &[&[(5, 0.5)], &[(1, 0.0), (4, 0.7), (16, 9.0)], &[(3, 9.0)]]);
    assert_eq!(reason.unwrap(), "its score at iteration 5 is 0.5, and ASHA's cutoff there is 0.7 after 1 other trial");
}

#[test]
fn nobody_is_cut_at_the_iteration_limit() {
    let asha = Pruner::Asha(Asha { max_iterations: 4, ..ASHA });
    let median = Pruner::Median(Median { min_samples: 1, max_iterations: Some(4), ..MEDIAN });
    for pruner in [asha, median] {
        assert_eq!(verdict(&pruner, Mode::Maximize, &[&[(4, 0.0)], &[(4, 1.0)]]), None);
    }
}

#[test]
fn each_bracket_starts_a_rung_higher_and_gets_e_times_fewer_trials_whatever_the_limit() {
    let first_rungs = |max_iterations| -> Vec<_> {
        let pruner = Pruner::Asha(Asha { brackets: 3, max_iterations, ..ASHA });
        (0..2000).map(|index| pruner.next_decision(1, index, 0).unwrap()).collect()
    };
    let rungs = first_rungs(100);
    for (rung, expected) in [(1, 1330), (4, 490), (16, 180)] {
        let count = rungs.iter().filter(|first| **first == rung).count();
        assert!(count.abs_diff(expected) < 60, "{count} trials start at {rung}");
    }
    assert_eq!(rungs, first_rungs(1000));
}

#[test]
fn trials_of_another_bracket_are_no_rivals() {
    let pruner = Pruner::Asha(Asha { brackets: 2, ..ASHA });
    let (poor, good) = (record(&pruner, Mode::Maximize, [(4, 0.0)]), record(&pruner, Mode::Maximize, [(4, 1.0)]));
    for other in 1..30 {
        let is_cut = pruner.judge(Mode::Maximize, 1, (0, &poor), [(other, &good[..])]).is_some();
        assert_eq!(is_cut, decisions(&pruner, other) == decisions(&pruner, 0), "against {other}");
    }
}

#[test]
fn the_median_rule_decides_every_interval_from_the_grace_period() {
    let median = Median { grace: 5, interval: 3, max_iterations: Some(14), ..MEDIAN };
    assert_eq!(decisions(&Pruner::Median(median), 0), [5, 8, 11]);
}

#[test]
fn the_best_score_so_far_meets_the_median_of_the_others_means_so_far() {
    let judge = |own: &[_]| {
        let others: [&[_]; 3] = [&[(1, 0.0), (2, 2.0), (3, 99.0)], &[(1, 1.0), (2, 5.0)], &[(1, 9.0), (2, 9.0)]];
        verdict(&Pruner::Median(MEDIAN), Mode::Maximize, &[&[own][..], &others].concat())
    };
    assert_eq!(judge(&[(1, 3.0), (2, 0.0)]), None);
    assert_eq!(
        judge(&[(1, 2.5), (2, 0.0)]).unwrap(),
        "its best score up to iteration 2 is 2.5, and the median of the other trials' means is 3"
    );
    assert_eq!(judge(&[(1, 99.0), (2, f64::NAN)]).unwrap(), "its score at iteration 2 is not finite");
}

#[test]
fn only_others_that_have_come_as_far_with_a_finite_score_are_samples() {
    let is_cut = |third: &[_]| {
        verdict(&Pruner::Median(MEDIAN), Mode::Minimize, &[&[(2, 5.0)], &[(2, 1.0)], &[(2, 1.0)], third]).is_some()
    };
    assert!(is_cut(&[(2, 1.0)]) && is_cut(&[(1, 1.0), (3, 1.0)]));
    assert!(!is_cut(&[(1, 1.0)]) && !is_cut(&[(1, 1.0), (2, f64::NAN)]) && !is_cut(&[]));
}

#[test]
fn a_long_trials_thinned_record_still_gives_its_mean_within_a_thousandth() {
    let pruner = Pruner::Median(Median { min_samples: 1, ..MEDIAN });
    let curve = |iteration: u32| f64::from(iteration).sqrt();
    let long = record(&pruner, Mode::Maximize, (1..=5000).map(|iteration| (iteration.into(), curve(iteration))));
    assert_eq!(long.len(), 64);
    for iteration in [1, 7, 50, 333, 2500, 4999, 5000] {
        let mean = (1..=iteration).map(curve).sum::<f64>() / f64::from(iteration);
        let is_cut = |score| {
            let own = record(&pruner, Mode::Maximize, [(iteration.into(), score)]);
            pruner.judge(Mode::Maximize, 1, (0, &own), [(1, &long[..])]).is_some()
        };
        assert!(is_cut(mean * 0.999) && !is_cut(mean * 1.001), "at {iteration}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_record_stays_small_finite_and_unchanged_by_repeats(
        reports in prop::collection::vec((-2..6_i64, prop::num::f64::ANY), 0..250),
        is_asha: bool,
    ) {
        let halving = Asha { reduction_factor: 2, max_iterations: u64::MAX, ..ASHA };
        let pruner = if is_asha { Pruner::Asha(halving) } else { Pruner::Median(MEDIAN) };
        let (mut points, mut iteration) = (Vec::new(), 1_u64);
        for (advance, score) in reports {
            iteration = iteration.saturating_add_signed(advance).max(1);
            pruner.record(Mode::Minimize, &mut points, iteration, score);
            let once = points.clone();
            pruner.record(Mode::Minimize, &mut points, iteration, score);
            prop_assert_eq!(&points, &once);
            prop_assert!(points.len() <= 64 && points.is_sorted_by(|a, b| a.iteration < b.iteration));
            prop_assert_eq!(points.last().unwrap().iteration, iteration);
        }
        prop_assert!(points.iter().flat_map(|p| [p.score, p.mean, p.best]).flatten().all(f64::is_finite));
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Few distinct scores make ties. Long and sparse records are judged at iterations that are not ranked in advance.
    #[test]
    fn filing_ended_trials_changes_no_verdict(
        trials in prop::collection::vec((any::<u64>(), prop_oneof![1..20u64, 250..300u64], 1..4usize, prop::bool::weighted(0.8)), 1..40),
        pruner in prop::sample::select(vec![
            Pruner::Asha(Asha { max_iterations: 400, ..ASHA }),
            Pruner::Asha(Asha { reduction_factor: 3, brackets: 2, ..ASHA }),
            Pruner::Median(MEDIAN),
            Pruner::Median(Median { grace: 2, interval: 3, ..MEDIAN }),
        ]),
        mode in prop::sample::select(vec![Mode::Minimize, Mode::Maximize]),
    ) {
        let curve = |&(salt, length, stride, _): &(u64, u64, usize, bool)| {
            let score = |iteration: u64| match salt.wrapping_mul(iteration).to_be_bytes()[0] % 32 {
                0 => f64::NAN,
                score => f64::from(score),
            };
            record(&pruner, mode, (1..=length).step_by(stride).map(|iteration| (iteration, score(iteration))))
        };
        let records: Vec<_> = trials.iter().map(curve).collect();
        let all: Vec<_> = (0u64..).zip(records.iter().map(Vec::as_slice)).collect();
        let (mut ended, mut current) = (Standings::default(), Vec::new());
        for (trial, (.., has_ended)) in all.iter().zip(&trials) {
            if *has_ended { pruner.file(mode, 1, &mut ended, *trial) } else { current.push(*trial) }
        }
        for trial in &current {
            let verdict = pruner.judge_after(mode, 1, *trial, &ended, current.iter().copied());
            prop_assert_eq!(verdict, pruner.judge(mode, 1, *trial, all.iter().copied()));
        }
    }
}
