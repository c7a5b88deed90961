use cultivar_tuning::{
    Mode::{self, Maximize, Minimize},
    retention::{Candidate, best, kept},
};
use proptest::prelude::*;

use crate::seeded;

/// Checkpoints 1, 2, 3 and so on.
fn history(scores: &[f64]) -> Vec<Candidate<u32>> {
    (1..).zip(scores).map(|(id, score)| Candidate { id, score: Some(*score) }).collect()
}

fn ids(candidates: &[Candidate<u32>], mode: Option<Mode>, best: u32, latest: u32, resumable: bool) -> Vec<u32> {
    kept(candidates, mode, best, latest, resumable).into_iter().collect()
}

#[test]
fn the_best_and_the_latest_are_kept_together() {
    assert_eq!(ids(&history(&[0.8, 0.9, 0.1, 0.2, 0.3]), Some(Maximize), 2, 2, false), [1, 2, 4, 5]);
    assert_eq!(ids(&history(&[0.8, 0.9, 0.1, 0.2, 0.3]), Some(Minimize), 2, 2, false), [3, 4, 5]);
}

#[test]
fn a_trial_that_can_resume_keeps_its_newest_beside_the_best() {
    let history = history(&[0.9, 0.5, 0.4]);
    assert_eq!(ids(&history, Some(Maximize), 1, 0, true), [1, 3]);
    assert_eq!(ids(&history, Some(Maximize), 1, 0, false), [1]);
}

#[test]
fn a_non_finite_score_is_never_among_the_best() {
    let history = history(&[f64::NAN, 1.0, 3.0, f64::INFINITY, f64::NEG_INFINITY, 2.0]);
    for (mode, winner) in [(Maximize, 3), (Minimize, 2)] {
        assert_eq!(best(&history, mode).map(|best| best.id), Some(winner));
        assert_eq!(ids(&history, Some(mode), 1, 0, false), [winner]);
        assert_eq!(ids(&history, Some(mode), 6, 0, false), [2, 3, 6]);
    }
}

#[test]
fn with_no_finite_score_there_is_no_best_but_the_newest_stays() {
    let mut history = history(&[f64::NAN; 3]);
    history.push(Candidate { id: 4, score: None });
    assert_eq!(best(&history, Maximize), None);
    assert_eq!(ids(&history, Some(Maximize), 2, 0, false), [4]);
}

#[test]
fn ties_favour_the_newer() {
    let history = history(&[0.5, 0.5, 0.5, 0.9]);
    assert_eq!(best(&history, Minimize).map(|best| best.id), Some(3));
    assert_eq!(ids(&history, Some(Minimize), 2, 0, false), [2, 3]);
}

#[test]
fn without_an_objective_the_best_are_the_newest() {
    assert_eq!(ids(&history(&[0.9, 0.8, 0.7, 0.6]), None, 3, 1, false), [2, 3, 4]);
}

#[test]
fn asking_for_none_keeps_none() {
    assert!(ids(&history(&[0.9, f64::NAN]), Some(Maximize), 0, 0, false).is_empty());
    assert!(ids(&history(&[f64::NAN]), Some(Maximize), 0, 0, false).is_empty());
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn collecting_after_each_save_ends_as_collecting_once_would(
        scores in prop::collection::vec(prop_oneof![4 => (0..5).prop_map(f64::from), 1 => Just(f64::NAN)], 1..20),
        mode in prop::option::of(prop_oneof![Just(Maximize), Just(Minimize)]),
        keep_best in 0..4u32,
        keep_latest in 0..4u32,
    ) {
        let history = history(&scores);
        let mut stored = Vec::new();
        for saved in &history {
            stored.insert(0, *saved);
            let stay = kept(&stored, mode, keep_best, keep_latest, true);
            prop_assert!(stay.contains(&saved.id));
            prop_assert!(stay.len() <= (keep_best + keep_latest.max(1)) as usize);
            stored.retain(|candidate| stay.contains(&candidate.id));
        }
        let at_the_end = kept(&stored, mode, keep_best, keep_latest, false);
        prop_assert_eq!(&at_the_end, &kept(&history, mode, keep_best, keep_latest, false));
        prop_assert_eq!(at_the_end.is_empty(), keep_best + keep_latest == 0);
    }
}
