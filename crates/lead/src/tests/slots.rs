use cultivar_model::{Cause, Ending, RunState};
use cultivar_protocol::{
    control::{Assignment, CloneOrder},
    peer::{Command, Event},
    pod::Shape,
};

use super::sim::{CONTINUE, Lane, Sim, assignment, checkpoint, round_at, run, scored};

const COLD: Command = Command::Start { master_port: 0, warm: false };
const WARM: Command = Command::Start { master_port: 0, warm: true };

fn packed(slots: u32) -> Shape {
    Shape { slots, ..Shape::SINGLE }
}

fn assign_all(sim: &mut Sim, trials: &[&str]) {
    sim.order(|orders| orders.assignments = trials.iter().map(|trial| assignment(trial, 1)).collect());
}

fn ending_of<'a>(sim: &'a Sim, trial: &str) -> Option<&'a Ending> {
    if let RunState::Ended { ending, .. } = &sim.recorded[trial].state { Some(ending) } else { None }
}

fn trial_in(sim: &Sim, slot: u32) -> &str {
    &sim.opened[&slot].trial
}

#[test]
fn a_slot_fails_alone_and_takes_the_next_trial() {
    let mut sim = Sim::shaped(Shape { replicas: 2, ..packed(2) }, |settings| settings.iterations = Some(2));
    assign_all(&mut sim, &["a", "b", "c"]);
    sim.train(&[1.0]);
    sim.exit(3, Some(Cause::exit(3)), "ValueError");
    sim.pass(1000);
    let Some(Ending::Failed(failure)) = ending_of(&sim, "b") else { panic!("{:?}", sim.recorded) };
    assert_eq!(failure.cause, "rank 1 exited with code 3");
    assert_eq!((sim.count(&Command::Kill), trial_in(&sim, 1)), (vec![0, 0, 1, 0], "c"));

    sim.train(&[2.0]);
    assert_eq!((ending_of(&sim, "a"), ending_of(&sim, "c")), (Some(&Ending::Completed), None));
    assert_eq!((sim.rows("a"), sim.rows("b"), sim.rows("c")), (vec![1, 2], vec![1], vec![1]));
}

#[test]
fn each_slot_keeps_its_own_deadline_while_another_reports() {
    let mut sim = Sim::shaped(packed(2), |settings| settings.progress_timeout_ms = Some(5000));
    assign_all(&mut sim, &["a", "b"]);
    for kills in [0, 1] {
        sim.train_in(0, &[1.0]);
        sim.pass(2500);
        assert_eq!(sim.count(&Command::Kill), [0, kills]);
    }
}

#[test]
fn a_clone_takes_over_its_own_slot_though_another_is_free_or_wanted() {
    for queued in [&[][..], &["c", "d"]] {
        let mut sim = Sim::shaped(packed(3), |_| {});
        let waiting = Assignment { barrier: Some(round_at(1)), ..assignment("b", 1) };
        sim.order(|orders| orders.assignments = vec![assignment("a", 1), waiting]);
        sim.train_in(0, &[9.0]);
        sim.train_in(1, &[1.0]);
        let clone = CloneOrder { source: checkpoint("a", 1, 1), since: run(2) };
        sim.order(|orders| {
            orders.assignments.pop();
            orders.assignments.extend(queued.iter().map(|trial| assignment(trial, 1)));
            orders.assignments.push(Assignment { clone: Some(clone), ..assignment("b", 2) });
        });
        assert_eq!((trial_in(&sim, 1), sim.opened[&1].run), ("b", run(2)));
        assert_eq!(sim.count(&COLD), [1, 2, usize::from(!queued.is_empty())]);
    }
}

#[test]
fn a_terminating_pod_saves_every_slot_before_any_seat_is_released() {
    let shape = Shape { replicas: 2, ranks_per_pod: 2, slots: 2 };
    let mut sim = Sim::shaped(shape, |settings| settings.save.every = 0);
    assign_all(&mut sim, &["a", "b", "c"]);
    sim.train(&[1.0]);
    sim.event(2, Event::Terminating);
    assert_eq!(sim.count(&Command::Interrupt), [1; 8]);
    sim.train_in(0, &[2.0]);
    sim.pass(10_000);
    assert_eq!((sim.saved("a"), sim.count(&Command::Release)), (vec![2], vec![0; 8]));

    sim.train_in(1, &[2.0]);
    assert_eq!((sim.saved("b"), sim.count(&Command::Release)), (vec![2], vec![0, 0, 1, 1, 0, 0, 1, 1]));
    let disrupted = Ending::Disrupted { cause: "the pod of ranks 2, 3 was terminated".into() };
    assert_eq!([ending_of(&sim, "a"), ending_of(&sim, "b")], [Some(&disrupted); 2]);
    assert!(!sim.store.trials.contains_key("c"));
}

#[test]
fn a_lost_pod_ends_every_slot() {
    let mut sim = Sim::shaped(Shape { replicas: 2, ..packed(2) }, |_| {});
    assign_all(&mut sim, &["a", "b"]);
    sim.lose(1);
    let disrupted = Ending::Disrupted { cause: "the pod of rank 1 was lost".into() };
    assert_eq!([ending_of(&sim, "a"), ending_of(&sim, "b")], [Some(&disrupted); 2]);
}

#[test]
fn a_long_trial_beside_very_many_short_ones_is_never_started_twice() {
    let mut sim = Sim::shaped(packed(2), |settings| (settings.folder, settings.iterations) = (None, Some(1)));
    for short in 0..600 {
        assign_all(&mut sim, &["long", &short.to_string()]);
        sim.train_in(1, &[1.0]);
    }
    sim.train_in(0, &[1.0]);
    // The operator may list it for a while after its end.
    assign_all(&mut sim, &["last", "long"]);
    sim.order(|_| {});
    assert_eq!((sim.count(&COLD), ending_of(&sim, "long")), (vec![2, 600], Some(&Ending::Completed)));
}

#[test]
fn kept_processes_are_used_only_if_every_rank_has_one() {
    let mut sim = Sim::shaped(Shape { replicas: 2, ..packed(2) }, |_| {});
    for (runner, warm) in sim.runners.iter_mut().zip([true, false, true, true]) {
        runner.warm = warm;
    }
    assign_all(&mut sim, &["a", "b"]);
    assert_eq!((sim.count(&COLD), sim.count(&WARM)), (vec![1, 1, 0, 0], vec![0, 0, 1, 1]));
}

#[test]
fn one_slots_full_upload_queue_holds_up_no_other() {
    let mut sim = Sim::shaped(packed(2), |_| {});
    assign_all(&mut sim, &["a", "b"]);
    sim.stall(Lane::Uploads(0));
    sim.train(&[1.0, 2.0, 3.0]);
    assert_eq!((sim.count(&CONTINUE), sim.saved("b")), (vec![2, 3], vec![3]));
}

#[test]
fn news_that_a_slot_had_during_an_unacknowledged_report_follows_at_once() {
    let mut sim = Sim::shaped(packed(2), |settings| settings.progress_interval_ms = 60_000);
    let to_barrier = |trial| Assignment { barrier: Some(round_at(1)), ..assignment(trial, 1) };
    sim.order(|orders| orders.assignments = vec![to_barrier("a"), to_barrier("b")]);
    sim.stall(Lane::Operator);
    sim.train(&[1.0]);
    sim.unstall(Lane::Operator);
    assert!(sim.recorded.values().all(|run| matches!(run.state, RunState::Waiting(_))), "{:?}", sim.recorded);
}

#[test]
fn one_slots_news_neither_brings_along_nor_starves_the_progress_of_another() {
    let mut sim = Sim::shaped(packed(2), |settings| {
        (settings.progress_interval_ms, settings.iterations) = (1000, Some(9));
    });
    assign_all(&mut sim, &["a", "b", "c", "d"]);
    sim.train_in(0, &[1.0]);
    sim.pass(1000);
    sim.train_in(0, &[2.0, 3.0]);
    for (ended, iteration, saved) in [("b", 1, &[1, 3][..]), ("c", 3, &[3])] {
        sim.train_in(1, &[1.0; 9]);
        sim.pass(600);
        assert_eq!(ending_of(&sim, ended), Some(&Ending::Completed));
        assert_eq!((sim.progress().iteration, sim.saved("a").as_slice()), (iteration, saved));
    }
}

#[test]
fn a_short_trial_costs_the_operator_one_report() {
    let mut sim = Sim::running(1, |settings| (settings.progress_interval_ms, settings.iterations) = (1000, Some(1)));
    let sent = sim.reports.len();
    for next in ["b", "c", "d"] {
        sim.stall(Lane::Operator);
        sim.event(0, scored(1.0, false));
        sim.orders.assignments = vec![assignment(next, 1)];
        sim.unstall(Lane::Operator);
    }
    assert_eq!((sim.reports.len() - sent, sim.starts()), (3, 4));
    sim.pass(1000);
    assert_eq!(sim.recorded["d"].state, RunState::Running);
}

#[test]
fn a_warning_for_every_slot_at_once_reaches_the_operator() {
    let mut sim = Sim::shaped(packed(64), |_| {});
    sim.stall(Lane::Operator);
    let restarted = |trial: u32| Assignment { reached: 5, ..assignment(&trial.to_string(), 2) };
    sim.order(|orders| orders.assignments = (0..64).map(restarted).collect());
    sim.unstall(Lane::Operator);
    assert_eq!(sim.notices("ProgressLost").len(), 64);
}
