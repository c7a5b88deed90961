//! A rank's output folder and logs.

use super::*;

const STORED: &str = "store/tour/tour-0/worker_1";

#[test]
fn a_failed_ranks_files_reach_the_store_and_are_back_in_the_next_run() {
    let script = "mkdir -p plots; echo run >>plots/a; echo $(cat plots/a); echo oops >&2; [ -e once ] && rm once || touch once; exit 1";
    let mut worker = Worker::with_script(script);
    for number in 1..=2 {
        worker.start(Launch { run: Run { incarnation: 1, number }, ..launch() });
        assert!(worker.exited().failure.is_some());
        worker.finish();
    }
    assert_eq!(files_in(&worker.path(STORED)), ["plots/a", "stderr.log", "stdout.log"]);
    assert_eq!(worker.read(&format!("{STORED}/stdout.log")), "run\nrun run\n");
    assert_eq!(worker.read(&format!("{STORED}/stderr.log")), "oops\noops\n");
    let pod_log = worker.read("log");
    assert!(pod_log.contains("run run\n") && pod_log.contains("oops\n"), "{pod_log}");
}

#[test]
fn files_reach_the_store_while_the_rank_runs_and_skipped_ones_are_told_once() {
    let mut worker = Worker::with_script("echo plot >small; seq 1000 >big; touch cache.tmp; sleep 600");
    let artifacts = ArtifactFilter { include: vec![], exclude: vec!["*.tmp".into()], max_bytes: 100 };
    worker.start(Launch { artifacts, ..launch() });
    let message = "rank 1: big is not stored: it would take the folder past artifacts.maxSize".into();
    assert_eq!(worker.event(), Event::Notice { reason: "ArtifactsSkipped".into(), message });
    assert_eq!(files_in(&worker.path(STORED)), ["small"]);
    worker.finish();
}

#[test]
fn a_run_that_never_started_leaves_the_stored_files_alone() {
    let mut worker = Worker::with_script("true");
    fs::create_dir_all(worker.path(STORED)).unwrap();
    fs::write(worker.path(STORED).join("plot"), "").unwrap();
    assert_eq!(worker.prepare(launch()), Event::Prepared { warm: false });
    worker.finish();
    assert_eq!(files_in(&worker.path(STORED)), ["plot"]);
}

#[test]
fn finish_waits_for_the_store_and_abandon_does_not() {
    for abandon in [false, true] {
        let mut worker = Worker::with_script("note started; touch plot");
        worker.start(launch());
        worker.held_note();
        worker.break_store();
        worker.send(&CONTINUE);
        worker.succeeded();
        worker.send(&Command::Finish);
        assert!(matches!(worker.event(), Event::Trouble(Some(_))));

        if abandon {
            worker.send(&Command::Abandon);
        } else {
            worker.mend_store();
        }
        assert_eq!([worker.event(), worker.event()], [Event::Trouble(None), Event::Finished]);
        assert_eq!(worker.path(STORED).join("plot").exists(), !abandon);
        assert_eq!(worker.files_of_runs(), [""; 0]);
    }
}

#[test]
fn a_terminating_pod_gives_up_on_its_output_in_time_for_the_ending_and_says_what_it_left() {
    let mut worker = Worker::with_setup("note started; touch a b", |setup| setup.grace_seconds = 12);
    worker.start(launch());
    worker.held_note();
    worker.break_store();
    worker.send(&CONTINUE);
    worker.succeeded();
    worker.terminate();
    assert_eq!(worker.event(), Event::Terminating);
    worker.send(&Command::Finish);
    let mut events = std::iter::repeat_with(|| worker.event()).filter(|event| !matches!(event, Event::Trouble(_)));
    let Some(Event::Notice { reason, message }) = events.next() else { panic!("nothing was told") };
    assert_eq!(reason, "ArtifactsLost");
    assert!(message.starts_with("rank 1: 2 output files, such as a, did not reach the store"), "{message}");
    assert_eq!(events.next(), Some(Event::Finished));
}

#[test]
fn the_next_run_tells_what_an_earlier_pod_never_sent() {
    let mut worker = Worker::with_script("ls -A");
    fs::create_dir_all(worker.path(STORED)).unwrap();
    let unsent = r#"{"formatVersion": 1, "new": ["plot"], "changed": []}"#;
    fs::write(worker.path(STORED).join(".cultivar-unsent.json"), unsent).unwrap();
    worker.start(Launch { run: Run { incarnation: 1, number: 2 }, ..launch() });
    assert!(matches!(worker.event(), Event::Notice { message, .. } if message.contains("file plot did not reach")));
    assert!(!worker.succeeded().contains("unsent"));
    worker.finish();
}

#[test]
fn a_pod_without_storage_runs_trials_too() {
    let mut worker = Worker::unjoined(&["sh", "-c", "touch plot; cultivar-agent report --checkpoint . a=1"], |setup| {
        setup.store = None;
    });
    worker.join("key");
    worker.start(Launch { folder: None, ..launch() });
    worker.reported();
    worker.send(&CONTINUE);
    let exit = worker.exited();
    assert_eq!((exit.failure, exit.still_offers), (None, false));
    worker.finish();
}

#[test]
fn a_pod_whose_trial_has_a_later_run_uploads_nothing_and_leaves_that_runs_files_alone() {
    let mut worker = Worker::with_script("mkdir state; echo stale | tee plot >state/w; report --checkpoint state i=1");
    worker.start(launch());
    worker.reported();
    let later = r#"{"formatVersion": 1, "trial": "tour-0", "run": {"incarnation": 1, "number": 2}, "record": null}"#;
    fs::create_dir_all(worker.path(STORED)).unwrap();
    fs::write(worker.path("store/tour/tour-0/trial.json"), later).unwrap();
    fs::write(worker.path(&format!("{STORED}/plot")), "fresh").unwrap();

    worker.send(&Command::Save { id: id(1) });
    assert_eq!(worker.event(), Event::Staged { id: id(1) });
    assert!(matches!(worker.event(), Event::SaveFailed { cause, .. } if cause.contains("a later run")));
    worker.finish();
    assert_eq!(worker.read(&format!("{STORED}/plot")), "fresh");
    assert!(!worker.path("store/tour/tour-0/checkpoints").exists());
}
