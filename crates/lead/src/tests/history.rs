//! Rows on their way to the store, and a store that others have changed.

use std::collections::BTreeSet;

use cultivar_model::{Metrics, RunState};
use cultivar_protocol::{
    control::{Assignment, Barrier, Due, Need},
    peer::{Command, Event},
};

use super::sim::{CONTINUE, Lane, Sim, assignment, id};
use crate::job::{Answer, Loss};

#[test]
fn long_rows_are_written_at_once_and_training_waits_only_for_a_full_backlog() {
    let metrics = Metrics::from([("score".into(), 1.into()), ("note".into(), "a".repeat(1 << 20).into())]);
    let report = Event::Reported { metrics, offers: false, last: false };
    let mut sim = Sim::running(1, |_| {});
    sim.all(&report);
    assert_eq!(sim.rows("a"), [1]);

    sim.stall(Lane::Writes);
    (0..5).for_each(|_| sim.all(&report));
    assert_eq!(sim.count(&CONTINUE), [5]);
    sim.unstall(Lane::Writes);
    assert_eq!((sim.count(&CONTINUE), sim.rows("a").len()), (vec![6], 6));
}

#[test]
fn a_timed_barrier_counts_from_an_iteration_long_past_and_from_one_before_the_run() {
    let barrier = Barrier { number: 1, due: Due::TrainingTime { since: 2, ms: 6000 }, need: Need::Score };
    let timed = |number| Assignment { barrier: Some(barrier), ..assignment("a", number) };
    let mut sim = Sim::new(1, |_| {});
    for (number, iterations) in [(1, 300), (2, 302)] {
        sim.crash();
        sim.resume(timed(number));
        for _ in 0..iterations {
            assert!(sim.recorded.get("a").is_none_or(|status| status.state == RunState::Running));
            sim.pass(10);
            sim.train(&[1.0]);
        }
    }
    assert!(matches!(&sim.status().state, RunState::Waiting(arrival) if arrival.iteration == 602));
}

#[test]
fn a_run_whose_survey_is_outdated_looks_again_before_it_starts() {
    let mut sim = Sim::new(1, |_| {});
    sim.stall(Lane::Writes);
    sim.assign(assignment("a", 1));
    sim.step(Lane::Writes);
    sim.answer_write(Answer::Outdated);
    assert_eq!(sim.starts(), 0);
    sim.unstall(Lane::Writes);
    let preparations = sim.runners[0].commands.iter().filter(|command| matches!(command, Command::Prepare(_)));
    assert_eq!((preparations.count(), sim.starts()), (2, 1));
}

#[test]
fn checkpoints_that_have_gone_are_told_of_and_named_no_more() {
    let mut sim = Sim::running(1, |_| {});
    sim.train(&[9.0]);
    sim.stall(Lane::Writes);
    sim.train(&[1.0]);
    sim.store.trial("a").checkpoints.clear();
    sim.answer_write(Answer::Mended(Loss { cause: "trial.json was deleted".into(), left: BTreeSet::new() }));
    sim.answer_write(Answer::Incomplete("its files were deleted".into()));
    assert!(sim.named().is_empty());
    assert!(sim.notices("StoreDamaged")[0].contains("has lost its checkpoints of iteration 1."));
    assert_eq!(sim.notices("SaveFailed"), ["the checkpoint at iteration 2 was not saved: its files were deleted"]);

    sim.unstall(Lane::Writes);
    sim.train(&[2.0]);
    assert_eq!((sim.progress().latest, sim.saved("a")), (Some(id(1, 3)), vec![3]));
}
