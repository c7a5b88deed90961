use cultivar_model::{Cause, Ending, RunState};
use cultivar_protocol::{
    control::{Assignment, Directive},
    peer::{Command, Event},
};

use super::sim::{CONTINUE, GRACE, LEAVE, Lane, Sim, assignment, round_at, scored};

fn saving_only_when_asked(replicas: u32) -> Sim {
    let mut sim = Sim::running(replicas, |settings| settings.save.every = 0);
    sim.train(&[1.0]);
    sim
}

fn direct_to_leave(sim: &mut Sim) {
    sim.order(|orders| orders.assignments[0].directive = Directive::Leave);
}

#[test]
fn sigterm_to_one_pod_saves_all_ranks_at_one_step_before_that_pod_is_released() {
    let mut sim = saving_only_when_asked(2);
    sim.event(1, Event::Terminating);
    assert_eq!(sim.count(&Command::Interrupt), [1, 1]);
    sim.stall(Lane::Uploads(0));
    sim.all(&Event::Leaving);
    assert_eq!((sim.count(&LEAVE), sim.count(&Command::Release)), (vec![1, 1], vec![0, 0]));

    sim.unstall(Lane::Uploads(0));
    assert_eq!((sim.saved("a"), sim.count(&Command::Release)), (vec![1], vec![0, 1]));
    assert_eq!(sim.disruption(), "the pod of rank 1 was terminated");
    assert_eq!(sim.progress().best.as_ref().unwrap().checkpoint, None, "a save in mid-iteration has no score");
    assert!(!sim.reports.last().unwrap().ready);
}

#[test]
fn the_last_save_and_the_release_need_no_operator() {
    let mut sim = Sim::running(2, |_| {});
    sim.train(&[1.0]);
    sim.stall(Lane::Operator);
    sim.all(&Event::Terminating);
    sim.train(&[2.0]);
    let stored = sim.store.trials["a"].stored.clone().unwrap().report.unwrap();
    assert!(matches!(stored.state, RunState::Ended { ending: Ending::Disrupted { .. }, .. }));
    assert_eq!((sim.saved("a"), sim.count(&Command::Release)), (vec![1, 2], vec![0, 0]));
    sim.pass(2000);
    assert_eq!(sim.count(&Command::Release), [1, 1]);
}

#[test]
fn a_directive_or_a_withdrawal_saves_the_next_report() {
    let withdraw: fn(&mut Sim) = |sim| sim.order(|orders| orders.assignments.clear());
    for interrupt in [direct_to_leave, withdraw] {
        let mut sim = saving_only_when_asked(2);
        interrupt(&mut sim);
        sim.assign(assignment("a", 1));
        sim.train(&[2.0]);
        assert_eq!((sim.saved("a"), sim.ending(), sim.starts()), (vec![2], Some(&Ending::Left), 1));
    }
}

#[test]
fn a_trial_at_the_barrier_leaves_without_saving_again() {
    let mut sim = Sim::new(1, |_| {});
    sim.assign(Assignment { barrier: Some(round_at(1)), ..assignment("a", 1) });
    sim.train(&[1.0]);
    sim.event(0, Event::Terminating);
    let saves = sim.runners[0].commands.iter().filter(|command| matches!(command, Command::Save { .. })).count();
    assert_eq!((saves, sim.count(&LEAVE), sim.count(&Command::Release)), (1, vec![1], vec![1]));
}

#[test]
fn ranks_that_stop_at_different_points_leave_without_a_torn_checkpoint() {
    let mut sim = saving_only_when_asked(2);
    direct_to_leave(&mut sim);
    sim.event(0, scored(2.0, true));
    sim.event(1, Event::Leaving);
    assert_eq!((sim.folders("a"), sim.ending()), (vec![], Some(&Ending::Left)));
    assert_eq!(sim.notices("CheckpointSkipped").len(), 1);
}

#[test]
fn a_program_that_offers_no_checkpoints_gets_sigterm_at_once() {
    let mut sim = Sim::running(1, |_| {});
    sim.all(&scored(1.0, false));
    direct_to_leave(&mut sim);
    assert_eq!((sim.count(&Command::Terminate), sim.ending()), (vec![1], Some(&Ending::Left)));
}

#[test]
fn a_program_that_offers_only_when_wanted_gets_the_chance() {
    let mut sim = Sim::running(1, |settings| settings.save.every = 0);
    sim.all(&scored(1.0, false));
    direct_to_leave(&mut sim);
    assert_eq!(sim.count(&Command::Expect { wants_checkpoint: true }), [1]);
    // It had asked just before the interrupt.
    sim.all(&scored(2.0, false));
    sim.all(&scored(3.0, true));
    assert_eq!((sim.count(&CONTINUE), sim.count(&Command::Terminate), sim.saved("a")), (vec![2], vec![0], vec![3]));
}

#[test]
fn a_program_that_has_not_reported_gets_sigterm_after_a_wait() {
    let mut sim = Sim::running(1, |_| {});
    direct_to_leave(&mut sim);
    sim.pass(29_000);
    assert_eq!(sim.count(&Command::Terminate), [0]);
    sim.pass(1000);
    assert_eq!((sim.count(&Command::Terminate), sim.ending()), (vec![1], Some(&Ending::Left)));
}

#[test]
fn a_program_that_offers_checkpoints_gets_no_sigterm_and_is_killed_within_the_grace_period() {
    let mut sim = saving_only_when_asked(1);
    sim.event(0, Event::Terminating);
    sim.pass(GRACE * 7 / 10);
    assert_eq!(sim.count(&Command::Kill), [0]);
    sim.pass(GRACE * 2 / 10);
    assert_eq!((sim.count(&Command::Terminate), sim.count(&Command::Release)), (vec![0], vec![1]));
    assert_eq!((sim.rows("a"), sim.disruption()), (vec![1], "the pod of rank 0 was terminated"));
}

#[test]
fn a_program_that_exits_on_seeing_the_interrupt_has_neither_completed_nor_failed() {
    for (failure, output) in [(None, ""), (Some(Cause::exit(1)), "Connection closed by peer")] {
        let mut sim = saving_only_when_asked(2);
        direct_to_leave(&mut sim);
        sim.exit(0, None, "");
        sim.exit(1, failure, output);
        sim.pass(200);
        assert_eq!(sim.ending(), Some(&Ending::Left));
    }
}

#[test]
fn a_process_that_lingers_after_the_limit_is_ended_and_the_trial_still_completes() {
    let mut sim = Sim::running(2, |settings| settings.iterations = Some(1));
    sim.runners[1].stubborn = true;
    sim.train(&[1.0]);
    sim.pass(30_000);
    assert_eq!((sim.count(&Command::Terminate), sim.ending()), (vec![0, 1], None));
    sim.pass(10_000);
    assert_eq!((sim.count(&Command::Kill), sim.ending()), (vec![0, 1], Some(&Ending::Completed)));
    assert!(matches!(sim.notices("ExitedUncleanly")[..], [only] if only.starts_with("rank 1 was ended")));
}

#[test]
fn an_interrupt_before_the_start_starts_no_process() {
    for slow in [Lane::Writes, Lane::Runner(1)] {
        let mut sim = Sim::new(2, |_| {});
        sim.stall(slow);
        sim.assign(assignment("a", 1));
        direct_to_leave(&mut sim);
        sim.unstall(slow);
        assert_eq!((sim.starts(), sim.ending(), &sim.status().progress), (0, Some(&Ending::Left), &None));
    }
}

#[test]
fn a_run_that_is_interrupted_while_it_waits_for_its_predecessor_records_its_ending() {
    let mut sim = Sim::running(1, |_| {});
    sim.train(&[1.0]);
    sim.crash();
    sim.assign(assignment("a", 2));
    let recorded = |sim: &Sim| sim.store.trials["a"].stored.as_ref().map(|it| (it.run.number, it.report.is_some()));
    assert_eq!(recorded(&sim), Some((2, false)));
    sim.all(&Event::Terminating);
    sim.pass(1000);
    assert_eq!((recorded(&sim), sim.starts(), sim.saved("a")), (Some((2, true)), 0, vec![1]));
}
