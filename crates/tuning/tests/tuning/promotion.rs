//! Verdicts by rank: promotion, and stopping where a result is more than one score.

use cultivar_model::Rating;
use cultivar_tuning::scheduler::{Asha, Contest, Entrant, Fate, Field, MOST_WAITING, Median, Pruner, Stance};
use proptest::prelude::*;

use crate::seeded;

const RUNGS: [u64; 3] = [1, 3, 9];

fn asha(brackets: u32) -> Pruner {
    Pruner::Asha(Asha { grace: 1, reduction_factor: 3, brackets, max_iterations: 27 })
}

fn entrant(index: u64, losses: &[f64], stance: Stance) -> Entrant {
    let results =
        RUNGS.into_iter().zip(losses).map(|(rung, loss)| (rung, Rating { losses: vec![*loss], excess: Vec::new() }));
    Entrant { index, results: results.collect(), stance }
}

fn fates(entrants: &[Entrant], expects_more: bool) -> String {
    let fates = Contest { pruner: &asha(1), seed: 1, ended: &Field::default(), entrants }.review(expects_more);
    let word = |(index, fate)| match fate {
        Fate::Promote => format!("+{index}"),
        Fate::Wait => format!("={index}"),
        Fate::Drop(_) => format!("-{index}"),
    };
    fates.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

fn waiting(losses: &[f64]) -> Vec<Entrant> {
    (0..).zip(losses).map(|(index, loss)| entrant(index, &[*loss], Stance::Waiting)).collect()
}

#[test]
fn no_trial_passes_for_having_come_early() {
    assert_eq!(fates(&waiting(&[2.0, 1.0]), true), "=1 =0");
    assert_eq!(fates(&waiting(&[2.0, 1.0, 1.0]), true), "+1 =2 =0");
}

#[test]
fn the_highest_rung_is_served_first() {
    let mut entrants = waiting(&[0.5, 9.0, 9.0]);
    entrants.extend((3..).zip([3.0, 2.0, 4.0]).map(|(index, loss)| entrant(index, &[1.0, loss], Stance::Waiting)));
    assert_eq!(fates(&entrants, true), "+4 =3 =5 +0 =1 =2");
}

#[test]
fn a_rung_that_nobody_can_reach_any_more_rounds_up_and_drops_the_rest() {
    let mut entrants = waiting(&[2.0, 1.0]);
    assert_eq!(fates(&entrants, false), "+1 -0");
    entrants.push(entrant(2, &[], Stance::Training));
    assert_eq!(fates(&entrants, false), "=1 =0");
}

#[test]
fn a_trial_that_breaks_a_constraint_or_is_beaten_by_every_objective_is_stopped() {
    let rated = |index, losses: [f64; 2], excess| Entrant {
        index,
        results: vec![(1, Rating { losses: losses.into(), excess: vec![excess] })],
        stance: Stance::Training,
    };
    let entrants =
        [rated(0, [1.0, 9.0], 0.0), rated(1, [9.0, 1.0], 0.0), rated(2, [2.0, 9.5], 0.0), rated(3, [0.0, 0.0], 1.0)];
    for pruner in [asha(1), Pruner::Median(Median { grace: 1, interval: 1, min_samples: 3, max_iterations: None })] {
        let contest = Contest { pruner: &pruner, seed: 1, ended: &Field::default(), entrants: &entrants };
        assert_eq!(entrants.each_ref().map(|trial| contest.judge(trial).is_some()), [false, false, true, true]);
    }
}

#[test]
fn a_rung_misleads_if_its_ranks_tell_nothing_of_the_next() {
    let doubt = |count: u32, later: fn(f64) -> f64| {
        let trial = |index| entrant(u64::from(index), &[f64::from(index), later(f64::from(index))], Stance::Ended);
        let entrants: Vec<_> = (0..count).map(trial).collect();
        Contest { pruner: &asha(1), seed: 1, ended: &Field::default(), entrants: &entrants }.misleading_rung()
    };
    assert!(doubt(30, |loss| (loss - 15.0).abs()).unwrap().contains("iteration 1 don't predict those at iteration 3"));
    assert_eq!([doubt(30, |loss| loss + loss % 7.0), doubt(10, |loss| -loss), doubt(30, |_| 1.0)], [None, None, None]);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn few_ever_wait_and_none_at_the_end_and_one_finishes(losses in prop::collection::vec(0.0..9.0, 1..120), brackets in 1..3_u32) {
        let (pruner, mut ended, mut entrants) = (asha(brackets), Field::default(), Vec::<Entrant>::new());
        let (mut unbegun, mut finished) = (0..losses.len(), 0);
        loop {
            let fates = Contest { pruner: &pruner, seed: 1, ended: &ended, entrants: &entrants }.review(!unbegun.is_empty());
            let mut take = |index| entrants.extract_if(.., |it| it.index == index).next().unwrap();
            for (index, _) in fates.iter().filter(|(_, fate)| matches!(fate, Fate::Drop(_))) {
                ended.file(&pruner, 1, take(*index));
            }
            let promoted = fates.iter().find(|(_, fate)| *fate == Fate::Promote).map(|(index, _)| take(*index));
            let Some(mut trial) = promoted.or_else(|| Some(entrant(unbegun.next()? as u64, &[], Stance::Waiting))) else { break };
            let at = trial.results.last().map_or(0, |(iteration, _)| *iteration);
            if let Some(rung) = pruner.next_decision(1, trial.index, at).filter(|rung| *rung < 27) {
                let loss = losses[usize::try_from(trial.index + rung).unwrap() % losses.len()];
                trial.results.push((rung, Rating { losses: vec![loss], excess: Vec::new() }));
                entrants.push(trial);
            } else {
                finished += 1;
                ended.file(&pruner, 1, trial);
            }
            prop_assert!(entrants.len() <= (MOST_WAITING + 1) * RUNGS.len() * brackets as usize);
        }
        prop_assert!(entrants.is_empty() && finished > 0);
    }
}
