use cultivar_model::{Cause, CheckpointRef, CloneEntry, Ending, Keep, Params, RunState};
use cultivar_protocol::{
    control::{Assignment, CloneOrder, Directive},
    peer::{Command, Event},
};
use serde_json::json;

use super::sim::{LEAVE, Lane, Sim, assignment, checkpoint, round_at, run};

fn clone_of(source: CheckpointRef, number: u32) -> Assignment {
    Assignment { clone: Some(CloneOrder { source, since: run(2) }), ..assignment("b", number) }
}

/// Trial `a` has a checkpoint at iteration 2, and `b` waits at iteration 3.
fn donor_and_loser() -> Sim {
    let mut sim = Sim::running(2, |settings| settings.keep = Keep { best: 0, latest: 1 });
    sim.train(&[8.0, 9.0]);
    sim.crash();
    sim.resume(Assignment { barrier: Some(round_at(3)), ..assignment("b", 1) });
    sim.train(&[1.0, 2.0, 3.0]);
    sim
}

#[test]
fn a_checkpoint_chosen_for_a_clone_outlives_the_donors_later_commits() {
    let mut sim = Sim::running(2, |settings| settings.keep = Keep { best: 0, latest: 1 });
    sim.train(&[1.0]);
    sim.pins = vec![checkpoint("a", 1, 1)];
    sim.train(&[2.0, 3.0]);
    assert_eq!(sim.saved("a"), [1, 3]);
    sim.pins.clear();
    sim.order(|_| {});
    assert_eq!(sim.saved("a"), [3]);
}

#[test]
fn a_checkpoint_survives_collection_between_being_offered_and_being_pinned() {
    let mut sim = Sim::running(2, |settings| {
        (settings.keep, settings.progress_interval_ms) = (Keep { best: 0, latest: 1 }, 1000);
    });
    sim.stall(Lane::Operator);
    sim.train(&[1.0]);
    sim.pass(1000);
    sim.train(&[2.0, 3.0]);
    assert_eq!((sim.orders.holds.as_slice(), sim.saved("a")), ([].as_slice(), vec![1, 3]));
    sim.pins = vec![checkpoint("a", 1, 1)];
    sim.unstall(Lane::Operator);
    sim.pass(1000);
    assert_eq!(sim.saved("a"), [1, 3]);
}

#[test]
fn a_clone_replaces_the_waiting_run_with_no_further_save_and_no_wait_for_the_operator() {
    let mut sim = donor_and_loser();
    sim.stall(Lane::Operator);
    sim.assign(clone_of(checkpoint("a", 1, 2), 2));
    assert_eq!((sim.count(&LEAVE), sim.starts(), sim.saved("b")), (vec![1, 1], 2, vec![3]));
    assert_eq!(sim.restored(), (Some(checkpoint("a", 1, 2)), 2));
    assert_eq!(sim.runners[1].launch.as_ref().unwrap().params["lr"], 2);

    sim.unstall(Lane::Operator);
    assert_eq!((sim.status().run, sim.status().clone_saved, &sim.status().setback), (run(2), false, &None));
    sim.train(&[9.5]);
    assert!(sim.status().clone_saved);
    assert_eq!(sim.store.trials["b"].rows.iter().map(|row| &row.params["lr"]).collect::<Vec<_>>(), [1, 1, 2]);
    assert!(!sim.reports.iter().flat_map(|r| &r.trials).any(|trial| matches!(trial.state, RunState::Ended { .. })));
}

#[test]
fn a_clone_resumes_from_the_donor_until_it_has_a_commit_and_never_from_its_former_self() {
    let mut sim = donor_and_loser();
    sim.assign(clone_of(checkpoint("a", 1, 2), 2));
    sim.crash();
    sim.resume(clone_of(checkpoint("a", 1, 2), 3));
    assert_eq!(sim.restored(), (Some(checkpoint("a", 1, 2)), 2));
    sim.train(&[9.5]);
    sim.crash();
    sim.resume(clone_of(checkpoint("a", 1, 2), 4));
    assert_eq!(sim.restored(), (Some(checkpoint("b", 3, 1)), 3));
}

#[test]
fn a_clone_whose_source_is_gone_or_damaged_ends_with_its_own_work_intact() {
    for sequence in [1, 2] {
        let mut sim = donor_and_loser();
        // Long enough at the round to have tidied up.
        sim.pass(1000);
        sim.store.trial("a").checkpoints.values_mut().for_each(|checkpoint| checkpoint.ranks.clear());
        sim.assign(clone_of(checkpoint("a", 1, sequence), 2));
        assert!(
            matches!(sim.ending(), Some(Ending::CloneUnusable { cause }) if cause.contains("of a can't be restored"))
        );
        assert_eq!((sim.starts(), sim.saved("b"), sim.rows("b")), (1, vec![3], vec![1, 2, 3]));
    }
}

#[test]
fn a_program_that_cannot_load_a_clone_says_so_and_keeps_its_history() {
    let mut sim = donor_and_loser();
    sim.assign(clone_of(checkpoint("a", 1, 2), 2));
    sim.exit(0, Some(Cause::exit(1)), "shape mismatch");
    sim.pass(1000);
    assert!(sim.failure().loading_clone);
    assert_eq!((sim.saved("b"), sim.rows("b")), (vec![3], vec![1, 2, 3]));
}

#[test]
fn a_process_that_lingers_does_not_hold_up_a_clone_for_long() {
    let mut sim = donor_and_loser();
    sim.runners[1].stubborn = true;
    sim.assign(clone_of(checkpoint("a", 1, 2), 2));
    sim.pass(15_000);
    assert_eq!((sim.count(&Command::Terminate), sim.count(&Command::Kill), sim.starts()), (vec![0, 1], vec![0, 1], 2));
}

#[test]
fn a_clone_is_on_record_before_it_starts_and_is_not_written_again_each_round() {
    let mut sim = donor_and_loser();
    let entry = CloneEntry {
        after: run(1),
        iteration: 3,
        score: Some(3.0),
        previous_parameters: Params::new(),
        donor: checkpoint("a", 1, 2),
        donor_iteration: 2,
        donor_score: Some(9.0),
        donor_parameters: Params::new(),
        parameters: Params::new(),
        abandoned: None,
    };
    sim.stall(Lane::Writes);
    sim.assign(Assignment { lineage: Some(entry.clone()), ..clone_of(checkpoint("a", 1, 2), 2) });
    sim.step(Lane::Writes);
    sim.order(|_| {});
    assert_eq!((sim.restored().1, sim.starts(), sim.store.trials["b"].clones.len()), (2, 1, 0));
    sim.unstall(Lane::Writes);
    sim.order(|orders| orders.assignments[0].barrier = Some(round_at(9)));
    assert_eq!((sim.starts(), &sim.store.trials["b"].clones), (2, &vec![entry]));
}

#[test]
fn the_surplus_that_a_prompt_round_left_is_told_of_and_deleted_even_if_the_clone_fails() {
    let mut sim = donor_and_loser();
    sim.assign(clone_of(checkpoint("a", 1, 1), 2));
    assert!(matches!(sim.status().state, RunState::Ended { ending: Ending::CloneUnusable { .. }, surplus: true }));
    assert_eq!(sim.saved("b"), [2, 3]);
    sim.assign(assignment("b", 3));
    assert_eq!((sim.saved("b"), sim.rows("b")), (vec![3], vec![1, 2, 3]));
}

#[test]
fn a_clone_that_cannot_start_is_put_on_record_by_the_run_that_it_replaces() {
    for is_paused in [true, false] {
        let mut sim = donor_and_loser();
        let record = json!({"spec": {"parameters": {"lr": 7}}});
        let directive = if is_paused { Directive::Leave } else { Directive::Continue };
        sim.runners[1].stubborn = true;
        sim.assign(Assignment { record: record.clone(), directive, ..clone_of(checkpoint("a", 1, 2), 2) });
        if !is_paused {
            sim.all(&Event::Terminating);
        }
        sim.pass(60_000);

        let stored = sim.store.trials["b"].stored.clone().unwrap();
        let report = stored.report.expect("an ending, or a resume would warn of pods that were lost");
        assert_eq!((stored.record, report.progress, sim.starts()), (record, None, 1));
        assert_eq!((sim.saved("b"), sim.rows("b")), (vec![3], vec![1, 2, 3]));
    }
}
