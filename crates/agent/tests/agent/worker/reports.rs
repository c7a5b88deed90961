//! Reports, verdicts and the questions that a rank may ask.

use serde_json::json;

use super::*;

#[test]
fn a_report_waits_for_its_verdict_and_leaving_is_final() {
    let script =
        "report loss=0.5 tag=007 gap=nan; echo $?; report --last --checkpoint . loss=1; echo $?; report; echo $?";
    let mut worker = Worker::with_script(script);
    worker.start(launch());
    let metrics = serde_json::from_value(json!({"loss": 0.5, "tag": "007", "gap": "NaN"})).unwrap();
    assert_eq!(worker.event(), Event::Reported { metrics, offers: false, last: false });
    worker.send(&CONTINUE);
    let metrics = [("loss".into(), json!(1))].into();
    assert_eq!(worker.event(), Event::Reported { metrics, offers: true, last: true });
    worker.send(&LEAVE);
    assert_eq!(worker.succeeded(), "0\n3\n3");
}

#[test]
fn the_questions_follow_what_the_lead_has_said() {
    let script =
        "for _ in 1 2; do cultivar-agent wants-checkpoint; wants=$?; cultivar-agent interrupted; note $wants $?; done";
    let mut worker = Worker::with_script(script);
    for _ in ["the first run", "the next, which inherits nothing"] {
        assert_eq!(worker.prepare(launch()), Event::Prepared { warm: false });
        worker.send(&Command::Expect { wants_checkpoint: true });
        worker.send(&Command::Start { master_port: 29500, warm: false });
        assert_eq!(worker.held_note(), "0 1");
        worker.send(&Command::Expect { wants_checkpoint: false });
        worker.send(&Command::Interrupt);
        worker.send(&CONTINUE);
        assert_eq!(worker.note(), "1 0");
        worker.succeeded();
        worker.finish();
    }
}

#[test]
fn reports_from_two_processes_take_turns() {
    let mut worker = Worker::with_script("note a & note b; wait");
    worker.start(launch());
    let mut notes = [worker.note(), worker.note()];
    notes.sort();
    assert_eq!(notes, ["a", "b"]);
    worker.succeeded();
}

#[test]
fn a_rank_whose_reports_dont_count_is_answered_by_its_pod() {
    let script = "mkdir state; touch state/w; report --checkpoint state a=1; echo $?; cultivar-agent save-and-leave state; echo $?";
    let mut worker = Worker::with_script(script);
    worker.start(Launch { reports: false, ..launch() });
    let exit = worker.exited();
    assert_eq!((exit.output.as_str(), exit.still_offers), ("0\n3", false));
    worker.finish();
    assert_eq!(files_in(&worker.path("store")), ["tour/tour-0/worker_1/stdout.log"]);
}

#[test]
fn a_bad_offer_is_refused_with_its_cause_and_ends_no_iteration() {
    let script = "touch file; for dir in absent file $TEST_DIR/home; do report --checkpoint $dir a=1; echo $?; done";
    let mut worker = Worker::with_script(script);
    worker.start(launch());
    let output = worker.succeeded();
    assert!(output.starts_with("2\n2\n2\n"), "{output}");
    for cause in ["cannot offer absent", "file is not a folder", "holds the folder that checkpoints are copied to"] {
        assert!(output.contains(cause), "{output}");
    }
}
