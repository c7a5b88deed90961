use cultivar_model::{Arrival, Ending, Keep, Metrics, Ranks, RunState};
use cultivar_protocol::{
    Settings,
    control::Assignment,
    peer::{Command, Event, Exit},
};

use super::sim::{CONTINUE, GRACE, LEAVE, Lane, Sim, assignment, id, round_at, scored};
use crate::{effects::Input, job::Answer};

fn keep_all(every: u64, iterations: Option<u64>) -> impl FnOnce(&mut Settings) {
    move |settings| {
        (settings.save.every, settings.iterations) = (every, iterations);
        settings.keep = Keep { best: 0, latest: 100 };
    }
}

fn at_barrier(barrier: u64) -> Assignment {
    Assignment { barrier: Some(round_at(barrier)), ..assignment("a", 1) }
}

#[test]
fn every_third_iteration_and_the_last_are_saved() {
    let mut sim = Sim::running(2, keep_all(3, Some(7)));
    sim.train(&[1.0; 7]);
    assert_eq!(sim.saved("a"), [3, 6, 7]);
    assert_eq!(sim.rows("a"), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!((sim.count(&CONTINUE), sim.count(&LEAVE)), (vec![6, 6], vec![1, 1]));
    assert_eq!(sim.count(&Command::Expect { wants_checkpoint: true }), [2, 2]);
    assert_eq!(sim.ending(), Some(&Ending::Completed));
    assert_eq!(sim.store.trials["a"].stored.as_ref().unwrap().report.as_ref(), Some(sim.status()));
}

#[test]
fn a_save_that_outlasts_the_grace_period_draws_one_warning() {
    let mut sim = Sim::running(1, keep_all(1, None));
    for (delay, warnings) in [(GRACE, 0), (GRACE + 1, 1), (GRACE + 1, 1)] {
        sim.stall(Lane::Uploads(0));
        sim.train(&[1.0]);
        sim.pass(delay);
        sim.unstall(Lane::Uploads(0));
        assert_eq!(sim.notices("SlowCheckpoint").len(), warnings);
    }
    assert!(
        sim.notices("SlowCheckpoint")[0].contains("iteration 2 took 101s to store, and an evicted pod has only 100s")
    );
}

#[test]
fn only_strict_improvements_are_saved_on_improvement() {
    let mut sim = Sim::running(1, |settings| {
        keep_all(0, None)(settings);
        settings.save.on_improvement = true;
    });
    sim.train(&[f64::NAN, 2.0, 2.0, 1.0, f64::INFINITY, 3.0]);
    assert_eq!(sim.saved("a"), [2, 6]);
}

#[test]
fn the_period_counts_from_the_last_save() {
    let mut sim = Sim::running(1, |settings| {
        keep_all(0, None)(settings);
        settings.save.period_ms = 250;
    });
    for _ in 0..7 {
        sim.pass(100);
        sim.train(&[1.0]);
    }
    assert_eq!(sim.saved("a"), [3, 6]);
}

#[test]
fn the_first_later_offer_stands_in_for_a_report_without_one() {
    let mut sim = Sim::running(1, keep_all(2, None));
    for offers in [true, false, false, true, true] {
        sim.all(&scored(1.0, offers));
    }
    assert_eq!(sim.saved("a"), [4]);
}

#[test]
fn slow_uploads_hold_training_only_when_the_queue_is_full_and_none_is_skipped() {
    let mut sim = Sim::running(2, keep_all(1, Some(3)));
    sim.stall(Lane::Uploads(1));
    sim.train(&[1.0, 2.0, 3.0]);
    assert_eq!((sim.count(&CONTINUE), sim.count(&Command::Save { id: id(1, 3) })), (vec![2, 2], vec![0, 0]));
    assert_eq!(sim.progress().latest, None);

    sim.step(Lane::Uploads(1));
    sim.pass(600_000);
    sim.send(Input::Woken);
    assert_eq!(sim.count(&LEAVE), [1, 1]);
    assert_eq!((&sim.status().state, sim.progress().latest), (&RunState::Running, Some(id(1, 1))));

    sim.unstall(Lane::Uploads(1));
    assert_eq!((sim.saved("a"), sim.ending()), (vec![1, 2, 3], Some(&Ending::Completed)));
}

#[test]
fn a_store_that_is_away_is_named_and_costs_no_work() {
    let mut sim = Sim::running(1, |settings| {
        keep_all(1, None)(settings);
        settings.progress_timeout_ms = Some(1000);
    });
    sim.stall(Lane::Writes);
    sim.train(&[1.0, 2.0, 3.0]);
    sim.send(Input::Store { slot: 0, answer: Answer::Trouble("no space left".into()) });
    sim.pass(60_000);
    assert_eq!(sim.status().problem.as_deref(), Some("no space left"));
    sim.unstall(Lane::Writes);
    assert_eq!((sim.saved("a"), &sim.status().problem), (vec![1, 2, 3], &None));
}

#[test]
fn a_failed_save_is_announced_and_made_up_for_at_the_next_offer() {
    let mut sim = Sim::running(2, keep_all(2, None));
    sim.runners[1].save_error = Some("disk full".into());
    sim.train(&[1.0, 2.0]);
    assert_eq!(sim.notices("SaveFailed"), ["the checkpoint at iteration 2 was not saved: rank 1: disk full"]);
    sim.runners[1].save_error = None;
    sim.train(&[3.0]);
    assert_eq!((sim.saved("a"), sim.count(&CONTINUE)), (vec![3], vec![3, 3]));
}

#[test]
fn a_failed_final_or_barrier_save_fails_the_run() {
    for (limit, barrier, cause) in [(1, 9, "the final checkpoint"), (9, 1, "the checkpoint at the barrier")] {
        let mut sim = Sim::new(2, keep_all(0, Some(limit)));
        sim.assign(at_barrier(barrier));
        sim.runners[1].save_error = Some("disk full".into());
        sim.train(&[1.0]);
        sim.pass(1000);
        assert_eq!(sim.failure().cause, format!("{cause} could not be saved: rank 1: disk full"));
        assert_eq!(sim.folders("a"), []);
    }
}

#[test]
fn the_last_offered_folder_is_taken_at_a_clean_exit() {
    let mut sim = Sim::running(2, keep_all(5, None));
    sim.train(&[1.0, 2.0]);
    sim.all(&Event::Exited(Exit { still_offers: true, ..Exit::new(None, String::new(), 0) }));
    assert_eq!((sim.saved("a"), sim.ending()), (vec![2], Some(&Ending::Completed)));
}

#[test]
fn a_report_marked_last_is_saved_and_an_unmarked_one_draws_a_warning() {
    for (last, saved, warnings) in [(true, vec![1], 0), (false, vec![], 1)] {
        let mut sim = Sim::running(1, keep_all(5, None));
        sim.all(&Event::Reported { metrics: Metrics::from([("score".into(), 1.into())]), offers: true, last });
        sim.exit(0, None, "");
        assert_eq!((sim.saved("a"), sim.notices("CheckpointSkipped").len()), (saved, warnings));
        assert_eq!(sim.ending(), Some(&Ending::Completed));
    }
}

#[test]
fn a_member_arrives_at_the_barrier_only_with_its_checkpoint_committed() {
    let mut sim = Sim::new(2, |settings| (settings.save.every, settings.progress_timeout_ms) = (0, Some(1000)));
    sim.assign(at_barrier(2));
    sim.stall(Lane::Uploads(1));
    sim.train(&[1.0, 9.0]);
    assert_eq!((&sim.status().state, sim.progress().best.as_ref().unwrap().checkpoint), (&RunState::Running, None));

    sim.unstall(Lane::Uploads(1));
    sim.pass(3_600_000);
    assert_eq!(
        sim.status().state,
        RunState::Waiting(Arrival { barrier: 2, iteration: 2, score: Some(9.0), checkpoint: Some(id(1, 1)) })
    );
    assert_eq!(sim.count(&CONTINUE), [1, 1]);
}

#[test]
fn a_raised_barrier_takes_effect_once_it_is_recorded() {
    let mut sim = Sim::new(1, |_| {});
    sim.assign(at_barrier(1));
    sim.train(&[1.0]);
    sim.stall(Lane::Writes);
    sim.assign(Assignment { record: "round 2".into(), ..at_barrier(2) });
    assert_eq!(sim.count(&CONTINUE), [0]);
    sim.unstall(Lane::Writes);
    assert_eq!(sim.count(&CONTINUE), [1]);
    assert_eq!(sim.store.trials["a"].stored.as_ref().unwrap().record, "round 2");
}

#[test]
fn the_iteration_limit_wins_over_the_barrier() {
    let mut sim = Sim::new(1, |settings| settings.iterations = Some(1));
    sim.assign(at_barrier(1));
    sim.train(&[1.0]);
    assert_eq!(sim.ending(), Some(&Ending::Completed));
}

#[test]
fn when_only_rank_0_reports_the_others_are_neither_awaited_nor_left_running() {
    let mut sim = Sim::running(2, |settings| settings.ranks = Ranks::First);
    sim.event(0, scored(1.0, true));
    assert_eq!((sim.saved("a"), sim.count(&CONTINUE)), (vec![1], vec![1, 0]));
    sim.exit(0, None, "");
    assert_eq!((sim.count(&LEAVE), sim.ending()), (vec![0, 1], Some(&Ending::Completed)));
}

#[test]
fn without_storage_nothing_is_saved_and_the_best_report_is_shown() {
    let mut sim = Sim::running(1, |settings| (settings.folder, settings.iterations) = (None, Some(2)));
    sim.train(&[5.0, 1.0]);
    let best = sim.progress().best.as_ref().unwrap();
    assert_eq!((best.score, best.checkpoint, sim.ending()), (5.0, None, Some(&Ending::Completed)));
    assert!(sim.store.trials.is_empty());
}
