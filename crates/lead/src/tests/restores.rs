use cultivar_model::{Arrival, Ending, Keep, RunState};
use cultivar_protocol::{
    control::Assignment,
    peer::{Command, Event, Seat, Source},
};

use super::sim::{Lane, Sim, assignment, checkpoint, id, round_at, scored};
use crate::{effects::Input, job::Answer};

fn retry(reached: u64) -> Assignment {
    Assignment { reached, restart_cause: Some("the node went away".into()), ..assignment("a", 2) }
}

#[test]
fn keeping_only_the_best_still_resumes_from_the_latest() {
    let mut sim = Sim::running(2, |settings| settings.keep = Keep { best: 1, latest: 0 });
    sim.train(&[0.9, 0.5, 0.4]);
    sim.crash();
    sim.resume(retry(3));
    assert_eq!(sim.restored(), (Some(checkpoint("a", 1, 3)), 3));
    assert_eq!((sim.saved("a"), &sim.status().setback), (vec![1, 3], &None));
    assert_eq!(sim.named(), [checkpoint("a", 1, 1), checkpoint("a", 1, 3)].into());
}

#[test]
fn a_resume_finds_commits_that_the_operator_never_heard_of() {
    let mut sim = Sim::running(1, |settings| settings.keep = Keep { best: 0, latest: 1 });
    sim.train(&[1.0]);
    sim.stall(Lane::Operator);
    sim.train(&[2.0, 3.0, 4.0, 5.0, 6.0]);
    sim.crash();
    sim.resume(retry(1));
    assert_eq!((sim.restored(), sim.saved("a")), ((Some(checkpoint("a", 1, 6)), 6), vec![6]));
}

#[test]
fn a_resume_finds_what_a_pod_that_was_given_up_saved_until_it_was_fenced() {
    let mut sim = Sim::running(1, |settings| settings.keep = Keep { best: 0, latest: 1 });
    sim.train(&[1.0]);
    sim.crash();
    sim.stall(Lane::Writes);
    sim.assign(retry(1));
    sim.step(Lane::Writes);
    sim.unstall(Lane::Writes);
    sim.pass(500);
    // The new run is on record. A commit that the old pod had begun lands, and it collects the checkpoint before.
    let checkpoints = &mut sim.store.trial("a").checkpoints;
    let mut newer = checkpoints.remove(&id(1, 1)).unwrap();
    newer.manifest.as_mut().unwrap().iteration = 2;
    checkpoints.insert(id(1, 2), newer);
    sim.pass(500);
    assert_eq!((sim.restored(), sim.notices("CheckpointDamaged")), ((Some(checkpoint("a", 1, 2)), 2), vec![]));
}

#[test]
fn a_pod_that_reached_neither_store_nor_operator_starts_only_once_the_operator_has_answered() {
    let cause = "can't be reached".to_owned();
    let of_lead = Input::Store { slot: 0, answer: Answer::Trouble(cause.clone()) };
    let of_rank = Input::Event { seat: Seat::default(), event: Event::Trouble(Some(cause)) };
    for (trouble, starts) in [(Input::Woken, 1), (of_lead, 0), (of_rank, 0)] {
        let mut sim = Sim::new(1, |_| {});
        sim.stall(Lane::Writes);
        sim.assign(assignment("a", 1));
        sim.stall(Lane::Operator);
        sim.send(trouble);
        sim.unstall(Lane::Writes);
        assert_eq!(sim.starts(), starts);
        sim.unstall(Lane::Operator);
        assert_eq!(sim.starts(), 1);
    }
}

#[test]
fn going_back_says_how_far_and_why_and_each_iteration_is_recorded_once() {
    let mut sim = Sim::running(1, |settings| (settings.save.every, settings.iterations) = (3, Some(6)));
    sim.train(&[1.0; 5]);
    sim.pass(1000);
    sim.crash();
    sim.resume(retry(4));
    let setback = "went back to the checkpoint at iteration 3, losing 2 iterations (the node went away)";
    assert_eq!((sim.status().setback.as_deref(), sim.notices("ProgressLost")), (Some(setback), vec![setback]));
    sim.train(&[1.0; 3]);
    assert_eq!(sim.rows("a"), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn starting_over_is_never_silent() {
    let mut sim = Sim::running(1, |_| {});
    assert_eq!(sim.status().setback, None);
    sim.all(&scored(1.0, false));
    sim.crash();
    sim.resume(retry(1));
    let setback = "started over, as the trial has no usable checkpoint, losing 1 iteration (the node went away)";
    assert_eq!(sim.status().setback.as_deref(), Some(setback));
}

#[test]
fn a_save_cut_short_is_invisible_and_is_swept_once_a_later_one_is_committed() {
    for unfinished in [Lane::Uploads(1), Lane::Writes] {
        let mut sim = Sim::running(2, |_| {});
        sim.train(&[1.0]);
        sim.stall(unfinished);
        sim.train(&[2.0]);
        sim.crash();
        sim.resume(retry(2));
        assert_eq!((sim.restored().1, sim.folders("a")), (1, vec![Some(1), None]));
        sim.train(&[2.0]);
        assert_eq!(sim.saved("a"), [2]);
    }
}

#[test]
fn a_damaged_checkpoint_gives_way_to_the_one_before_and_is_no_longer_named_or_kept() {
    let mut sim = Sim::running(2, |settings| settings.keep = Keep { best: 1, latest: 2 });
    sim.train(&[1.0, 2.0]);
    sim.crash();
    sim.store.trial("a").checkpoints.get_mut(&id(1, 2)).unwrap().ranks.remove(&1);
    sim.resume(retry(2));
    assert_eq!(sim.restored(), (Some(checkpoint("a", 1, 1)), 1));
    assert_eq!((sim.named(), sim.saved("a")), ([checkpoint("a", 1, 1)].into(), vec![1]));
    assert_eq!(sim.notices("CheckpointDamaged").len(), 1);
    assert!(sim.status().setback.as_ref().unwrap().contains("losing 1 iteration"));
}

#[test]
fn the_initial_checkpoint_serves_only_a_trial_with_none_of_its_own() {
    let mut sim = Sim::running(1, |settings| settings.initial_checkpoint = Some("models/base".into()));
    assert_eq!(sim.runners[0].launch.as_ref().unwrap().source, Some(Source::Initial("models/base".into())));
    sim.train(&[1.0]);
    sim.crash();
    sim.resume(retry(1));
    assert_eq!(sim.restored(), (Some(checkpoint("a", 1, 1)), 1));
}

#[test]
fn a_missing_initial_checkpoint_fails_by_name() {
    let sim = Sim::running(2, |settings| settings.initial_checkpoint = Some("models/missing".into()));
    assert!(sim.failure().cause.starts_with("initialCheckpoint models/missing can't be restored"));
    assert_eq!(sim.starts(), 0);
}

#[test]
fn a_restore_at_the_limit_completes_without_a_process() {
    let mut sim = Sim::running(1, |settings| settings.iterations = Some(2));
    sim.runners[0].stubborn = true;
    sim.train(&[1.0, 2.0]);
    sim.crash();
    sim.resume(retry(1));
    assert_eq!((sim.starts(), sim.progress().iteration, sim.ending()), (0, 2, Some(&Ending::Completed)));
}

#[test]
fn a_program_that_ended_by_itself_is_not_run_again_though_the_operator_never_heard() {
    let mut sim = Sim::running(1, |settings| (settings.iterations, settings.keep.latest) = (Some(9), 0));
    sim.stall(Lane::Operator);
    sim.train(&[2.0, 1.0]);
    sim.exit(0, None, "");
    sim.crash();
    sim.resume(assignment("a", 2));
    assert_eq!((sim.starts(), sim.ending(), sim.rows("a")), (0, Some(&Ending::Completed), vec![1, 2]));
}

#[test]
fn a_trial_whose_limit_is_raised_as_it_leaves_can_still_go_on() {
    let mut sim = Sim::running(1, |settings| settings.iterations = Some(1));
    sim.runners[0].stubborn = true;
    sim.train(&[1.0]);
    sim.order(|orders| orders.settings.iterations = Some(2));
    sim.exit(0, None, "");
    sim.assign(assignment("a", 2));
    assert_eq!((sim.starts(), sim.restored().1), (2, 1));
}

#[test]
fn a_trial_recorded_as_completed_runs_again_only_if_its_limit_was_raised() {
    for (limit, starts) in [(2, 0), (3, 1)] {
        let mut sim = Sim::running(1, |settings| settings.iterations = Some(2));
        sim.stall(Lane::Operator);
        (0..2).for_each(|_| sim.all(&scored(1.0, false)));
        sim.crash();
        sim.orders.settings.iterations = Some(limit);
        sim.resume(retry(0));
        assert_eq!((sim.starts(), sim.ending().is_some(), sim.rows("a")), (starts, starts == 0, vec![1, 2]));
    }
}

#[test]
fn a_restore_at_the_barrier_waits_with_the_stored_score_and_starts_when_released() {
    let mut sim = Sim::running(1, |_| {});
    sim.train(&[0.7]);
    sim.crash();
    sim.resume(Assignment { barrier: Some(round_at(1)), ..retry(1) });
    let arrival = Arrival { barrier: 1, iteration: 1, score: Some(0.7), checkpoint: Some(id(1, 1)) };
    assert_eq!((sim.starts(), &sim.status().state), (0, &RunState::Waiting(arrival)));
    sim.assign(Assignment { barrier: Some(round_at(2)), ..retry(1) });
    assert_eq!((sim.starts(), &sim.status().state), (1, &RunState::Running));
}

#[test]
fn a_run_that_finds_its_folder_taken_writes_nothing() {
    for (number, incarnation) in [(1, 1), (2, 1), (3, 2)] {
        let mut sim = Sim::new(1, |_| {});
        sim.assign(assignment("a", 2));
        sim.train(&[1.0]);
        sim.crash();
        sim.store.incarnation = Some(incarnation);
        let before = sim.store.clone();
        sim.resume(assignment("a", number));
        // A later run of this Experiment gets past the stored one, but none gets past another Experiment.
        let cause = if incarnation == 1 { sim.disruption() } else { &sim.failure().cause };
        assert!(cause.contains("folder in the store"));
        assert_eq!((sim.store, sim.runners[0].commands.as_slice()), (before, [].as_slice()));
    }
}

#[test]
fn a_run_that_is_overtaken_commits_and_deletes_nothing_more() {
    let mut sim = Sim::running(2, |_| {});
    sim.train(&[1.0]);
    sim.store.trial("a").stored.as_mut().unwrap().run.number = 2;
    let record = sim.store.trial("a").stored.clone();
    sim.train(&[2.0]);
    assert_eq!(sim.disruption(), "a later run has taken over the trial's folder in the store");
    assert_eq!((sim.folders("a"), sim.rows("a")), (vec![Some(1), None], vec![1]));
    assert_eq!((sim.count(&Command::Abandon), sim.count(&Command::Finish)), (vec![1, 1], vec![0, 0]));
    assert_eq!(sim.store.trial("a").stored, record);
}

#[test]
fn a_trial_that_is_found_complete_names_the_run_that_trained_it_however_many_have_found_it_so() {
    let mut sim = Sim::running(1, |settings| settings.iterations = Some(2));
    sim.stall(Lane::Operator);
    (0..2).for_each(|_| sim.all(&scored(1.0, false)));
    for number in [2, 3] {
        sim.crash();
        sim.resume(assignment("a", number));
        assert_eq!((sim.progress().from, sim.progress().from_run), (Some(2), Some(1)));
    }
}
