use cultivar_model::{Cause, CauseKind, Ending, Metrics, Params, RunState, TrialReport, text::json_size};
use cultivar_protocol::{
    control::{Assignment, Directive, MAX_REPORT_BYTES},
    peer::Event,
    pod::Shape,
    store_task::{Outcome, StoreTask, StoreTaskReport},
};

use super::sim::{Lane, Sim, assignment};
use crate::effects::Input;

fn finish(sim: &mut Sim, outcome: Outcome) {
    let task = sim.orders.chore.clone().unwrap();
    sim.send(Input::StoreTaskDone(Box::new(StoreTaskReport { chore: task, outcome })));
}

#[test]
fn progress_is_coalesced_and_an_ending_is_not() {
    let mut sim = Sim::running(1, |settings| (settings.progress_interval_ms, settings.iterations) = (5000, Some(51)));
    let sent = sim.reports.len();
    sim.train(&[1.0; 50]);
    assert_eq!(sim.reports.len(), sent);
    sim.pass(60_000);
    assert_eq!((sim.reports.len(), sim.progress().iteration), (sent + 1, 50));
    sim.train(&[1.0]);
    assert_eq!(sim.ending(), Some(&Ending::Completed));
}

#[test]
fn only_one_report_is_unacknowledged_and_an_ending_is_repeated_until_one_is() {
    let mut sim = Sim::new(1, |settings| settings.iterations = Some(3));
    sim.stall(Lane::Operator);
    let sent = sim.reports.len();
    sim.assign(assignment("a", 1));
    sim.train(&[1.0, 2.0, 3.0]);
    assert_eq!(sim.reports.len(), sent + 1);
    for _ in 0..2 {
        sim.lose_acknowledgement();
        assert!(matches!(sim.reports.last().unwrap().trials[0].state, RunState::Ended { .. }));
    }
    sim.unstall(Lane::Operator);
    assert_eq!((sim.reports.last().unwrap().trials.len(), sim.starts()), (0, 1));
}

#[test]
fn assignments_wait_for_the_whole_group_and_then_for_each_other() {
    let mut sim = Sim::new(2, |settings| settings.iterations = Some(1));
    sim.lose(1);
    let declined = Assignment { directive: Directive::Leave, ..assignment("c", 1) };
    sim.order(|orders| orders.assignments = vec![assignment("a", 1), assignment("b", 1), declined]);
    assert_eq!((sim.starts(), sim.reports.last().unwrap().ready), (0, false));
    assert_eq!(sim.recorded["c"].state, RunState::Ended { ending: Ending::Left, surplus: false });

    sim.join(1);
    assert_eq!(sim.starts(), 1);
    sim.train(&[1.0, 2.0]);
    assert_eq!((sim.starts(), sim.saved("a"), sim.saved("b")), (2, vec![1], vec![1]));
}

#[test]
fn a_store_task_is_done_once_unless_it_fails() {
    let mut sim = Sim::new(1, |_| {});
    sim.order(|orders| orders.chore = Some(StoreTask::ReadTrials { after: None }));
    sim.pass(60_000);
    finish(&mut sim, Outcome::Failed("away".into()));
    assert_eq!(sim.errands.len(), 1);
    sim.pass(3000);
    finish(&mut sim, Outcome::Done);
    sim.pass(60_000);
    assert_eq!((sim.errands.len(), &sim.reports.last().unwrap().chore.as_ref().unwrap().outcome), (2, &Outcome::Done));

    sim.order(|orders| orders.chore = None);
    assert_eq!(sim.reports.last().unwrap().chore, None);
}

#[test]
fn the_heartbeat_beats_every_ten_seconds_until_the_folder_is_reclaimed() {
    let mut sim = Sim::new(1, |_| {});
    sim.order(|orders| orders.heartbeat = Some("uid".into()));
    sim.pass(25_000);
    assert_eq!(sim.errands.len(), 3);
    sim.order(|orders| orders.chore = Some(StoreTask::Reclaim { owner: "uid".into() }));
    sim.errands.clear();
    sim.pass(60_000);
    assert_eq!(sim.errands, []);
}

#[test]
fn a_heartbeat_that_finds_the_claim_gone_is_reported_at_once_and_for_as_long_as_it_holds() {
    let mut sim = Sim::new(1, |_| {});
    sim.order(|orders| orders.heartbeat = Some("uid".into()));
    for is_owner in [false, true, false] {
        sim.send(Input::HeartbeatDone { is_owner });
        assert_eq!(sim.reports.last().unwrap().claim_in_doubt, !is_owner);
    }
    sim.order(|orders| orders.heartbeat = None);
    assert!(!sim.reports.last().unwrap().claim_in_doubt);
}

#[test]
fn the_largest_group_with_the_largest_reports_and_failures_fits_in_a_message() {
    const SLOTS: u32 = 256;
    let mut sim = Sim::shaped(Shape { slots: SLOTS, ..Shape::SINGLE }, |_| {});
    sim.stall(Lane::Operator);
    let params = Params::from([("essay".to_owned(), "a".repeat(8000).into())]);
    let assignment = |slot| Assignment { params: params.clone(), ..assignment(&format!("trial-{slot}"), 1) };
    sim.order(|orders| orders.assignments = (0..SLOTS).map(assignment).collect());
    // A control character takes six bytes in JSON.
    let text = "\u{1}".repeat(2048);
    let mut metrics: Metrics = (0..40).map(|index| (format!("{index:0>256}"), text.as_str().into())).collect();
    metrics.insert("score".to_owned(), 1.into());
    sim.all(&Event::Reported { metrics, offers: true, last: false });
    for number in 0..5 {
        sim.all(&Event::Notice { reason: format!("Reason{number}"), message: text.clone() });
    }
    (0..SLOTS as usize).for_each(|at| sim.exit(at, Some(Cause::new(CauseKind::Start, &text)), &text));
    sim.pass(200);
    sim.lose_acknowledgement();

    let report = sim.reports.last().unwrap();
    let is_whole = |run: &&TrialReport| {
        matches!(run.state, RunState::Ended { .. }) && run.progress.as_ref().unwrap().metrics["score"] == 1
    };
    assert_eq!(report.trials.iter().filter(is_whole).count(), SLOTS as usize);
    // The rest is for a store task.
    assert!(json_size(report) < MAX_REPORT_BYTES - (4 << 20), "{} bytes", json_size(report));
}
