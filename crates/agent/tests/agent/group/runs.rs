use std::fs;

use cultivar_model::{CheckpointRef, Ending, RunState, TrialReport};
use cultivar_protocol::control::{Assignment, CloneOrder, Directive};
use nix::sys::signal::Signal;

use super::{Group, assignment, eventually, round_at};

const TRAIN: &str = "while :; do step; done";

fn is_waiting(trial: &TrialReport) -> bool {
    matches!(trial.state, RunState::Waiting(_))
}

#[test]
fn two_pods_run_trials_in_turn_and_keep_the_latest_checkpoints_of_every_rank() {
    let mut group = Group::start(&format!("echo $RANK > rank.txt; {TRAIN}"), |settings| {
        (settings.iterations, settings.save.every, settings.keep.latest) = (Some(7), 2, 2);
    });
    for (trial, gain) in [("a", 1), ("b", 10)] {
        group.assign(assignment(trial, 1, gain));
        assert_eq!(group.ending(), Ending::Completed);
    }
    assert_eq!((group.sums("a"), group.sums("b")), (vec![[6, 1006], [7, 1007]], vec![[60, 1060], [70, 1070]]));
    assert_eq!(group.scores("a"), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    assert_eq!(group.read("a", "progress.csv").lines().count(), 8);
    assert_eq!(group.read("b", "worker_1/rank.txt"), "1\n");
    assert!(group.read("b", "trial.json").contains(r#""phase": "Succeeded""#));
}

#[test]
fn a_clone_goes_on_from_the_donors_state_with_its_new_parameters() {
    let mut group = Group::start(TRAIN, |settings| settings.iterations = Some(4));
    let donor = Assignment { barrier: Some(round_at(2)), ..assignment("a", 1, 100) };
    group.assign(donor.clone());
    let RunState::Waiting(arrival) = group.wait_for(is_waiting).state else { unreachable!() };
    assert_eq!(arrival.score, Some(200.0));
    group.assign(Assignment { directive: Directive::Leave, ..donor });
    assert_eq!(group.ending(), Ending::Left);

    group.assign(Assignment { barrier: Some(round_at(2)), ..assignment("b", 1, 1) });
    group.wait_for(is_waiting);
    let next = assignment("b", 2, 7);
    let source = CheckpointRef { trial: "a".into(), id: arrival.checkpoint.unwrap() };
    group.assign(Assignment { clone: Some(CloneOrder { source, since: next.run }), ..next });
    assert_eq!(group.ending(), Ending::Completed);
    assert_eq!((group.sums("a"), group.sums("b")), (vec![[200, 1200]], vec![[214, 1214]]));
    assert_eq!(group.scores("b"), [1.0, 2.0, 207.0, 214.0]);
}

#[test]
fn sigterm_to_either_pod_saves_and_new_pods_lose_nothing() {
    let script =
        format!("if [ $i = 0 ]; then step; step; until cultivar-agent interrupted; do sleep 0.01; done; fi; {TRAIN}");
    for pod in [0, 1] {
        let mut group = Group::start(&script, |settings| (settings.iterations, settings.save.every) = (Some(5), 0));
        group.assign(assignment("a", 1, 1));
        group.wait_for(|trial| trial.progress.as_ref().is_some_and(|progress| progress.iteration == 2));
        group.signal(pod, Signal::SIGTERM);
        // Nothing is acknowledged from here on.
        assert!(group.exit_of(pod).success());
        assert_eq!(group.sums("a"), [[3, 1003]]);

        group.replace_pods();
        group.assign(Assignment { reached: 2, ..assignment("a", 2, 1) });
        assert_eq!(group.wait_for(|trial| trial.progress.is_some()).setback, None);
        eventually("the run to end", || group.read("a", "trial.json").contains("Succeeded").then_some(()));
        assert_eq!(group.scores("a"), [1.0, 2.0, 3.0, 4.0, 5.0]);
    }
}

#[test]
fn a_failing_rank_is_named_with_its_output_and_the_retry_falls_back_past_a_damaged_checkpoint() {
    let script = format!(
        r#"if [ $i = 0 ]; then step; step; [ $RANK = 0 ] && sleep 1000; echo "bad batch" >&2; exit 7; fi; {TRAIN}"#
    );
    let mut group = Group::start(&script, |settings| (settings.iterations, settings.keep.latest) = (Some(3), 2));
    group.assign(assignment("a", 1, 1));
    let Ending::Failed(failure) = group.ending() else { panic!() };
    assert_eq!((failure.cause.as_str(), failure.output.trim()), ("rank 1 exited with code 7", "bad batch"));
    assert_eq!(group.sums("a"), [[1, 1001], [2, 1002]]);

    fs::write(group.checkpoint_folders("a")[1].join("rank_1/sum"), "10").unwrap();
    group.assign(Assignment { restart_cause: Some(failure.cause), ..assignment("a", 2, 10) });
    let end = group.wait_for(|trial| matches!(trial.state, RunState::Ended { ending: Ending::Completed, .. }));
    assert!(end.setback.unwrap().ends_with("losing 1 iteration (rank 1 exited with code 7)"));
    assert_eq!((group.sums("a"), group.scores("a")), (vec![[11, 1011], [21, 1021]], vec![1.0, 11.0, 21.0]));
}

#[test]
fn a_killed_follower_disrupts_the_run() {
    let mut group = Group::start(TRAIN, |_| {});
    group.assign(Assignment { barrier: Some(round_at(1)), ..assignment("a", 1, 1) });
    group.wait_for(is_waiting);
    group.signal(1, Signal::SIGKILL);
    assert_eq!(group.ending(), Ending::Disrupted { cause: "the pod of rank 1 was lost".into() });
    assert_eq!(group.sums("a"), [[1, 1001]]);
}

#[test]
fn a_trial_runs_to_its_end_while_the_operator_is_away() {
    let script = r#"until [ -e "$TEST_DIR/go" ]; do sleep 0.01; done; step; step; step"#;
    let mut group = Group::start(script, |settings| settings.save.every = 2);
    group.assign(assignment("a", 1, 1));
    group.wait_for(|trial| trial.progress.is_some());
    group.links.clear();
    fs::write(group.path("go"), "").unwrap();
    eventually("the run to end", || {
        let record = fs::read_to_string(group.path("store/tour/a/trial.json"));
        record.is_ok_and(|record| record.contains("Succeeded")).then_some(())
    });

    group.introduce_pods();
    assert_eq!((group.ending(), group.sums("a")), (Ending::Completed, vec![[3, 1003]]));
}
