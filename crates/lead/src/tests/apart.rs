//! Scores and checkpoints that come in different reports, or not at all.

use cultivar_model::{Arrival, Ending, Metrics, Plateau, RunState, Score, StopRules};
use cultivar_protocol::{
    control::{Assignment, Notice},
    peer::Event,
};

use super::sim::{Lane, Sim, assignment, id, round_at, scored};

fn offer() -> Event {
    Event::Reported { metrics: Metrics::from([("loss".into(), 1.into())]), offers: true, last: false }
}

/// An epoch takes a minute, and then has its two reports.
fn train(sim: &mut Sim, scores: &[f64], saves_first: bool, between: u64) {
    for score in scores {
        let mut reports = [scored(*score, false), offer()];
        reports.rotate_left(saves_first.into());
        sim.pass(60_000);
        sim.all(&reports[0]);
        sim.pass(between);
        sim.all(&reports[1]);
    }
}

fn best(sim: &mut Sim) -> Option<(f64, u64, Option<u64>)> {
    sim.pass(60_000);
    sim.progress().best.as_ref().map(|best| (best.score, best.iteration, best.checkpoint.map(|id| id.sequence)))
}

#[test]
fn the_best_epochs_checkpoint_is_kept_whichever_report_comes_first() {
    for (saves_first, between) in [(false, 0), (true, 0), (false, 9_000), (true, 9_000)] {
        let mut sim = Sim::running(2, |_| {});
        train(&mut sim, &[1.0, 9.0, 2.0, 3.0], saves_first, between);
        assert_eq!((best(&mut sim), sim.saved("a")), (Some((9.0, 4, Some(2))), vec![4, 8]), "{saves_first}");
        assert_eq!(sim.notices(Notice::SCORE_AND_SAVE_APART).len(), 1);
    }
}

#[test]
fn a_score_that_comes_during_the_upload_reaches_the_manifest_too() {
    let mut sim = Sim::running(1, |_| {});
    sim.stall(Lane::Uploads(0));
    train(&mut sim, &[7.0], true, 0);
    sim.unstall(Lane::Uploads(0));
    assert_eq!((best(&mut sim), sim.saved("a")), (Some((7.0, 2, Some(1))), vec![2]));
}

#[test]
fn a_checkpoint_is_not_given_a_score_with_training_in_between() {
    let mut sim = Sim::running(1, |_| {});
    train(&mut sim, &[1.0, 9.0, 2.0], false, 50_000);
    assert_eq!(best(&mut sim), Some((9.0, 3, None)));
    assert!(sim.notices(Notice::SCORE_AND_SAVE_APART)[0].contains("too far apart"));

    let mut sim = Sim::running(1, |_| {});
    sim.train(&[1.0]);
    train(&mut sim, &[9.0], false, 0);
    assert_eq!(best(&mut sim), Some((1.0, 1, Some(1))));
}

#[test]
fn a_round_waits_for_a_state_with_both_a_score_and_a_checkpoint() {
    for saves_first in [false, true] {
        let mut sim = Sim::new(1, |settings| settings.save.every = 0);
        sim.assign(Assignment { barrier: Some(round_at(1)), ..assignment("a", 1) });
        train(&mut sim, &[5.0], saves_first, 0);
        let arrival = Arrival { barrier: 1, iteration: 2, score: Some(5.0), checkpoint: Some(id(1, 1)) };
        assert_eq!(sim.status().state, RunState::Waiting(arrival));
    }
}

#[test]
fn a_round_that_never_comes_is_told_after_ten_reports_or_at_the_end() {
    for (reports, exits, words) in [(10, false, "has waited 10 iterations"), (2, true, "no report had both")] {
        let mut sim = Sim::new(1, |_| {});
        sim.assign(Assignment { barrier: Some(round_at(1)), ..assignment("a", 1) });
        (0..reports).for_each(|_| sim.all(&scored(1.0, false)));
        if exits {
            sim.exit(0, None, "");
        }
        assert!(sim.notices(Notice::SCHEDULER_IDLE)[0].contains(words));
    }
}

#[test]
fn an_objective_that_is_text_is_told_at_once_and_nan_is_not() {
    let mut sim = Sim::running(1, |_| {});
    for (value, told) in [("NaN", 0), ("0.91", 1), ("0.92", 1)] {
        sim.all(&Event::Reported {
            metrics: Metrics::from([("score".into(), value.into())]),
            offers: true,
            last: false,
        });
        assert_eq!(sim.notices(Notice::OBJECTIVE_NOT_NUMERIC).len(), told);
    }
}

#[test]
fn a_trial_that_a_rule_stops_has_the_checkpoint_of_its_last_score() {
    let rules = [
        StopRules { goal: Some(9.0), ..StopRules::default() },
        StopRules { when: vec!["score > 8".into()], ..StopRules::default() },
    ];
    for (stop, saves_first) in rules.into_iter().flat_map(|rule| [(rule.clone(), true), (rule, false)]) {
        let mut sim = Sim::running(1, |settings| (settings.stop, settings.save.every) = (stop, 0));
        train(&mut sim, &[1.0, 9.0], saves_first, 0);
        assert!(matches!(best(&mut sim), Some((9.0, 4, Some(_)))), "{:?}", sim.status());
        assert!(matches!(sim.ending(), Some(Ending::Stopped { .. })), "{:?}", sim.status());
    }
}

#[test]
fn the_goal_is_reached_only_by_a_score_with_a_checkpoint() {
    let mut sim = Sim::running(1, |settings| settings.stop.goal = Some(8.0));
    sim.train(&[1.0]);
    sim.all(&scored(9.0, false));
    assert_eq!(sim.ending(), None);
    sim.train(&[8.5]);
    assert!(matches!(sim.ending(), Some(Ending::Stopped { .. })), "{:?}", sim.status());
    assert_eq!(best(&mut sim), Some((8.5, 3, Some(2))));
}

#[test]
fn a_resume_does_not_count_a_paired_score_twice() {
    let plateau = Plateau { metric: "score".into(), std: 0.1, window: 2, grace: 0, threshold: None };
    let mut sim = Sim::running(1, |settings| settings.stop.plateau = Some(plateau));
    train(&mut sim, &[1.0, 5.0], false, 0);
    sim.crash();
    sim.resume(assignment("a", 2));
    assert_eq!((sim.ending(), sim.starts()), (None, 1));
}

#[test]
fn the_last_score_keeps_its_checkpoint_though_a_newer_has_none() {
    let mut sim = Sim::running(1, |settings| settings.objective.as_mut().unwrap().score = Score::Last);
    sim.train(&[9.0, 2.0]);
    sim.all(&offer());
    assert_eq!((best(&mut sim), sim.saved("a")), (Some((2.0, 2, Some(2))), vec![1, 2, 3]));
}

#[test]
fn a_save_between_two_evaluations_does_not_put_later_saves_out_of_step() {
    let mut sim = Sim::running(1, |settings| (settings.save.every, settings.save.period_ms) = (3, 100_000));
    sim.pass(100_000);
    for score in [1.0, 2.0] {
        for report in [offer(), offer(), scored(score, true)] {
            sim.pass(5_000);
            sim.all(&report);
        }
    }
    assert_eq!((best(&mut sim), sim.saved("a")), (Some((2.0, 6, Some(3))), vec![6]));
}
