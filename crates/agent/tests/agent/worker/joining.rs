//! Finding a lead, losing it, and being terminated.

use super::*;

#[test]
fn a_pod_with_no_lead_exits_on_sigterm() {
    let mut worker = Worker::unjoined(&["true"], |_| ());
    worker.terminate();
    assert!(worker.agent_exit().success());
}

#[test]
fn a_refused_pod_says_why_and_asks_again() {
    let mut worker = Worker::unjoined(&["true"], |_| ());
    worker.operator_link.send(&Down::Refused("the token has expired".into()));
    worker.operator_link.cut();
    worker.operator_link = Worker::greeted(&worker.operator);
    worker.join("key");
    assert!(worker.read("log").contains("the token has expired"));
}

#[test]
fn sigterm_goes_to_the_lead_and_not_to_the_rank() {
    let mut worker =
        Worker::with_script("note started; mkdir state; echo w >state/w; cultivar-agent save-and-leave state; echo $?");
    worker.start(launch());
    worker.held_note();
    worker.terminate();
    assert_eq!(worker.event(), Event::Terminating);

    worker.send(&CONTINUE);
    assert_eq!(worker.event(), Event::Leaving);
    assert_eq!(worker.save(1).len(), 1);
    worker.send(&LEAVE);
    assert_eq!(worker.succeeded(), "3");
    worker.finish();
    worker.send(&Command::Release);
    assert!(worker.agent_exit().success());
}

#[test]
fn a_pod_that_is_never_released_gives_up_with_its_grace_period() {
    let mut worker = Worker::unjoined(&["true"], |setup| setup.grace_seconds = 1);
    worker.join("key");
    assert_eq!(worker.prepare(launch()), Event::Prepared { warm: false });
    worker.terminate();
    assert!(!worker.agent_exit().success());
    assert!(worker.read("log").lines().last().unwrap().contains("the grace period of 1 s ended"));
}

#[test]
fn a_pod_that_loses_its_lead_abandons_the_run_and_joins_again_without_the_operator() {
    let mut worker = Worker::with_script("note $$; sleep 600");
    worker.start(launch());
    let rank = worker.note();
    worker.operator_link.cut();

    let (listener, link) = worker.lead.take().unwrap();
    drop(link);
    worker.admit(listener, "key");
    await_end_of(&rank);
    assert_eq!(worker.files_of_runs(), [""; 0]);
    worker.start(launch());
    assert_ne!(worker.note(), rank);
}

#[test]
fn a_new_lead_replaces_one_that_went_silent() {
    let mut worker = Worker::with_script("note $$; sleep 600");
    worker.start(launch());
    let rank = worker.note();
    let _still_open = worker.join("new key");
    await_end_of(&rank);
    assert_eq!(worker.prepare(launch()), Event::Prepared { warm: false });
}
