use cultivar_model::{Cause, Ending, Failure, Metrics};
use cultivar_protocol::peer::{Command, Event, Exit};

use super::sim::{CONTINUE, Lane, Sim, assignment, scored};

const CODE_1: Option<Cause> = Some(Cause::exit(1));
const RESET: &str = "gloo: Read error: Connection reset by peer";

#[test]
fn one_failing_rank_ends_the_others_at_once_and_is_named() {
    let mut sim = Sim::running(3, |_| {});
    sim.exit(1, CODE_1, "out of memory");
    assert_eq!(sim.count(&Command::Kill), [1, 0, 1]);
    sim.pass(200);
    let (cause, output) = ("rank 1 exited with code 1".into(), "out of memory".into());
    let reason = Some(Box::new(Cause { rank: Some(1), ..Cause::exit(1) }));
    assert_eq!(sim.failure(), &Failure { cause, output, loading_clone: false, reason });
}

#[test]
fn the_earlier_of_two_failures_is_the_cause_whichever_is_heard_first() {
    let mut sim = Sim::running(2, |_| {});
    let exit = |at_ms| Exit::new(CODE_1, String::new(), at_ms);
    sim.stall(Lane::Runner(1));
    sim.event(0, Event::Exited(exit(20)));
    sim.event(1, Event::Exited(exit(10)));
    sim.runners[1].alive = false;
    sim.unstall(Lane::Runner(1));
    sim.pass(200);
    assert_eq!(sim.failure().cause, "rank 1 exited with code 1");
}

#[test]
fn a_broken_connection_does_not_hide_the_rank_that_broke_it() {
    let mut sim = Sim::running(3, |_| {});
    sim.exit(1, CODE_1, RESET);
    sim.pass(500);
    sim.exit(0, CODE_1, "model.pt: no such file");
    assert_eq!(sim.failure().output, "model.pt: no such file");
}

#[test]
fn a_broken_connection_is_the_cause_when_there_is_no_other() {
    let mut sim = Sim::running(2, |_| {});
    sim.exit(1, CODE_1, RESET);
    sim.pass(2000);
    assert_eq!(sim.failure().output, RESET);
}

#[test]
fn a_failure_does_not_hide_a_lost_or_terminating_pod() {
    let mut sim = Sim::running(2, |_| {});
    sim.stall(Lane::Runner(1));
    sim.exit(0, CODE_1, "timed out");
    sim.pass(30_000);
    sim.lose(1);
    assert_eq!(sim.disruption(), "the pod of rank 1 was lost");

    let mut sim = Sim::running(2, |_| {});
    sim.exit(0, CODE_1, "");
    sim.pass(100);
    sim.event(1, Event::Terminating);
    assert_eq!(sim.disruption(), "the pod of rank 1 was terminated");
}

#[test]
fn a_pod_that_takes_a_lost_ones_place_has_no_part_in_its_run() {
    let mut sim = Sim::running(2, |_| {});
    sim.stall(Lane::Uploads(1));
    sim.stall(Lane::Runner(0));
    sim.train(&[1.0]);
    sim.lose(1);
    sim.runners[1].commands.clear();
    sim.join(1);
    sim.unstall(Lane::Runner(0));
    assert_eq!((sim.disruption(), sim.folders("a")), ("the pod of rank 1 was lost", vec![]));
    assert_eq!((sim.runners[1].commands.len(), sim.notices("SaveFailed").len()), (0, 1));
    assert!(sim.reports.last().unwrap().ready);
}

#[test]
fn checkpoints_that_every_rank_had_staged_are_committed_after_a_failure() {
    let mut sim = Sim::running(2, |_| {});
    sim.stall(Lane::Uploads(1));
    sim.train(&[1.0, 2.0]);
    sim.exit(1, CODE_1, "");
    sim.pass(1000);
    assert_eq!(sim.ending(), None);
    sim.unstall(Lane::Uploads(1));
    assert_eq!((sim.saved("a"), sim.failure().cause.as_str()), (vec![2], "rank 1 exited with code 1"));
}

#[test]
fn a_rank_that_dies_while_saving_leaves_no_checkpoint_and_no_debris() {
    let mut sim = Sim::running(2, |_| {});
    sim.stall(Lane::Runner(1));
    sim.train(&[1.0]);
    sim.exit(1, CODE_1, "");
    sim.unstall(Lane::Runner(1));
    sim.pass(200);
    assert_eq!((sim.folders("a"), sim.failure().cause.as_str()), (vec![], "rank 1 exited with code 1"));
}

#[test]
fn a_silent_rank_is_named_first_as_a_problem_and_then_by_the_progress_timeout() {
    let mut sim = Sim::running(2, |settings| settings.progress_timeout_ms = Some(60_000));
    sim.event(0, scored(1.0, true));
    sim.pass(10_000);
    assert!(sim.status().problem.as_ref().unwrap().starts_with("waiting for rank 1 to report iteration 1"));
    sim.pass(51_000);
    assert_eq!(sim.failure().cause, "rank 1 did not report within the progress timeout of 60s");
    assert_eq!((sim.failure().output.as_str(), &sim.status().problem), ("last words", &None));
}

#[test]
fn rank_0_may_report_on_alone_but_a_checkpoint_that_lacks_a_rank_is_not_saved() {
    let mut sim = Sim::running(2, |_| {});
    sim.train(&[1.0]);
    sim.event(0, scored(2.0, true));
    sim.exit(1, None, "");
    assert_eq!(sim.count(&CONTINUE), [2, 1]);
    sim.exit(0, None, "");
    assert_eq!((sim.saved("a"), sim.rows("a"), sim.ending()), (vec![1], vec![1, 2], Some(&Ending::Completed)));
    assert_eq!(sim.notices("CheckpointSkipped").len(), 1);
}

#[test]
fn the_others_may_not_report_on_without_rank_0() {
    let mut sim = Sim::running(2, |_| {});
    sim.exit(0, None, "");
    sim.event(1, scored(1.0, true));
    sim.pass(200);
    assert_eq!(sim.failure().cause, "rank 0 exited with code 0 while rank 1 went on reporting");
}

#[test]
fn a_trial_that_never_reports_the_objective_fails_with_the_names_it_did_report() {
    let mut sim = Sim::running(1, |_| {});
    let metrics = Metrics::from([("acc".into(), 1.into()), ("loss".into(), 2.into())]);
    sim.all(&Event::Reported { metrics, offers: false, last: false });
    sim.exit(0, None, "");
    assert_eq!(sim.failure().cause, r#"the objective "score" was never reported; the trial reported "acc", "loss""#);
}

#[test]
fn an_objective_from_an_earlier_attempt_counts_as_reported_even_if_it_was_not_finite() {
    let mut sim = Sim::running(1, |_| {});
    sim.train(&[f64::NAN]);
    for number in [2, 3] {
        sim.exit(0, CODE_1, "");
        sim.pass(200);
        assert_eq!(sim.failure().cause, "rank 0 exited with code 1");
        sim.assign(assignment("a", number));
    }
    sim.exit(0, None, "");
    assert_eq!((sim.status().run.number, sim.ending(), &sim.progress().best), (3, Some(&Ending::Completed), &None));
}
