use cultivar_model::{Arrival, Ending, Keep, Metrics, RunState};
use cultivar_protocol::{
    control::{Assignment, Barrier, Directive, Due, Need},
    peer::Event,
};

use super::sim::{CONTINUE, Lane, Sim, Work, assignment, id, round_at};
use crate::job::Write;

/// The objective is missing from iteration 1, so the trial waits at iteration 2.
fn waiting_for_a_pruner() -> Sim {
    let mut sim = Sim::new(2, |settings| settings.save.every = 0);
    let barrier = Barrier { number: 1, due: Due::Iteration(1), need: Need::Score };
    sim.assign(Assignment { barrier: Some(barrier), ..assignment("a", 1) });
    sim.all(&Event::Reported { metrics: Metrics::from([("loss".into(), 1.into())]), offers: true, last: false });
    sim.train(&[0.5]);
    sim
}

#[test]
fn a_barrier_that_needs_a_score_holds_the_first_report_that_has_one_and_saves_nothing() {
    let mut sim = waiting_for_a_pruner();
    let arrival = Arrival { barrier: 1, iteration: 2, score: Some(0.5), checkpoint: None };
    assert_eq!((&sim.status().state, sim.count(&CONTINUE)), (&RunState::Waiting(arrival), vec![1, 1]));
    sim.order(|orders| orders.assignments[0].barrier = None);
    assert_eq!((sim.count(&CONTINUE), sim.folders("a")), (vec![2, 2], vec![]));
}

#[test]
fn a_trial_that_is_cut_at_such_a_barrier_saves_before_it_leaves() {
    let mut sim = waiting_for_a_pruner();
    sim.order(|orders| orders.assignments[0].directive = Directive::Leave);
    assert_eq!((sim.saved("a"), sim.ending()), (vec![2], Some(&Ending::Left)));
}

#[test]
fn an_offer_is_not_taken_up_once_a_rank_that_made_it_has_gone() {
    let mut sim = waiting_for_a_pruner();
    sim.exit(1, None, "");
    sim.order(|orders| orders.assignments[0].directive = Directive::Leave);
    assert_eq!((sim.folders("a"), sim.ending()), (vec![], Some(&Ending::Left)));
}

#[test]
fn training_time_counts_the_iterations_that_a_restore_keeps_and_no_time_between_runs() {
    let barrier = Some(Barrier { number: 1, due: Due::TrainingTime { since: 1, ms: 3000 }, need: Need::Checkpoint });
    let mut sim = Sim::new(1, |settings| settings.save.every = 2);
    let train = |sim: &mut Sim, iterations| {
        for _ in 0..iterations {
            assert_eq!(sim.status().state, RunState::Running);
            sim.pass(1000);
            sim.train(&[1.0]);
        }
    };
    sim.assign(Assignment { barrier, ..assignment("a", 1) });
    train(&mut sim, 3);
    sim.crash();
    sim.pass(60_000);
    sim.resume(Assignment { barrier, ..assignment("a", 2) });
    train(&mut sim, 2);
    let arrival = Arrival { barrier: 1, iteration: 4, score: Some(1.0), checkpoint: Some(id(2, 1)) };
    assert_eq!(sim.status().state, RunState::Waiting(arrival));
}

fn one_iteration_from_a_round() -> Sim {
    let mut sim = Sim::new(1, |settings| settings.keep = Keep { best: 0, latest: 1 });
    sim.assign(Assignment { barrier: Some(round_at(2)), ..assignment("a", 1) });
    sim.train(&[1.0]);
    sim
}

#[test]
fn a_rounds_rows_are_written_during_its_upload_and_only_a_slow_one_needs_another_look() {
    for (upload, is_prompt) in [(100, true), (300, false)] {
        let mut sim = one_iteration_from_a_round();
        sim.stall(Lane::Uploads(0));
        sim.train(&[2.0]);
        assert_eq!((sim.rows("a"), sim.saved("a")), (vec![1, 2], vec![1]));
        sim.pass(upload);
        sim.stall(Lane::Writes);
        sim.unstall(Lane::Uploads(0));
        let Some((_, Work::Write(_, write))) = sim.queue.front() else { panic!("nothing is written") };
        assert!(matches!(**write, Write::Commit { history: None, follows_look, .. } if follows_look == is_prompt));
    }
}

#[test]
fn only_a_commit_that_comes_soon_after_the_record_does_without_a_look() {
    for (training, is_prompt) in [(100, true), (300, false)] {
        let mut sim = Sim::new(1, |_| {});
        sim.assign(assignment("a", 1));
        sim.pass(training);
        sim.stall(Lane::Writes);
        sim.train(&[1.0]);
        let Some((_, Work::Write(_, write))) = sim.queue.front() else { panic!("nothing is written") };
        assert!(matches!(**write, Write::Commit { history: Some(_), follows_look, .. } if follows_look == is_prompt));
    }
}

#[test]
fn a_member_at_a_round_deletes_its_surplus_once_it_goes_on_or_has_waited_a_second() {
    for is_decided in [true, false] {
        let mut sim = one_iteration_from_a_round();
        sim.train(&[2.0]);
        sim.pass(900);
        assert_eq!(sim.saved("a"), [1, 2]);
        if is_decided {
            sim.order(|orders| orders.assignments[0].barrier = Some(round_at(4)));
        } else {
            sim.pass(100);
        }
        assert_eq!(sim.saved("a"), [2]);
    }
}
