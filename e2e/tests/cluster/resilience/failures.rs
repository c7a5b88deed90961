//! A rank or its agent dies, or hangs.

use cultivar_e2e::{Backend, Json, Sandbox, signal_container};
use serde_json::json;

use super::{assert_says, assert_whole_history, name, noted, pod_spec, stepper, uids, wait_for_hold};

#[test]
fn a_killed_rank_or_agent_is_named_and_the_trial_says_how_far_it_goes_back() {
    let sandbox = Sandbox::on(Backend::S3, "killed");
    let spec = "{stop: {iterations: 9}, checkpoints: {every: 2}, workers: {replicas: 2}}";
    let script = "if first_time_at 4 || first_time_at 6 || first_time_at 8; then block; fi";
    let experiment = sandbox.start("run", spec, &stepper(script));
    let wait_with_unsaved_work = |iteration: u64| {
        wait_for_hold(&experiment, 0, 2, iteration);
        experiment.wait_for("a checkpoint behind the trial's progress", || {
            experiment.saved_iterations(0) == [iteration - 2]
                && experiment.trial(0)["status"]["iteration"] == iteration - 1
        });
        experiment.trial(0)["status"]["message"].as_str().unwrap_or_default().to_owned()
    };

    wait_with_unsaved_work(4);
    let pods = uids(&experiment.pods());
    sandbox.exec(name(&experiment.pod(1)), &format!("kill -KILL {}", noted(&sandbox, "pid", "run-0", 1)[0]));
    assert_says(&wait_with_unsaved_work(6), &["iteration 2, losing 1 iteration", "rank 1 was killed by SIGKILL"]);
    assert_eq!(uids(&experiment.pods()), pods, "a retry restarts processes, not pods");

    signal_container(&experiment.pod(1), "KILL");
    assert_says(&wait_with_unsaved_work(8), &["iteration 4, losing 1 iteration", "rank 1", "code 137"]);

    signal_container(&experiment.pod(0), "KILL");
    experiment.succeeds();
    let status = &experiment.trial(0)["status"];
    assert_says(status["message"].text(), &["iteration 6, losing 1 iteration", "rank 0", "code 137"]);
    assert_eq!((&status["attempts"], &status["failures"]), (&json!(4), &json!(3)), "{status}");
    assert_whole_history(&sandbox, &experiment, 0, 9);
    assert_eq!(experiment.events("ProgressLost").len(), 3);
}

#[test]
fn the_first_cause_is_shown_with_its_ranks_output_and_not_the_peers_broken_connection() {
    let sandbox = Sandbox::new("first-cause");
    let spec = "
        parameters: [{name: case, grid: [peer-blocked, peer-second, peer-first, memory]}]
        parallelism: 1
        failures: {retries: 0}
        workers: {replicas: 2}
    ";
    let script = r#"
        signal() { touch "/gates/$PARAM_case.open"; }
        await() { gate "$PARAM_case"; }
        reset() { echo 'gloo: Connection reset by peer' >&2; signal; exit 1; }
        case $PARAM_case-$RANK in
          peer-blocked-0 | memory-0) signal; block ;;
          peer-blocked-1) await; echo 'shapes 3x4 and 5x6 do not match' >&2; exit 6 ;;
          peer-second-0) cat missing/model.pt || { signal; exit 4; } ;;
          peer-second-1) await; reset ;;
          peer-first-0) await; cat missing/model.pt || exit 4 ;;
          peer-first-1) reset ;;
          memory-1) await; echo 'loading the data'; exec awk 'BEGIN { s = "x"; while (1) s = s s }' ;;
        esac
    "#;
    let mut manifest = sandbox.manifest("run", spec, &stepper(script));
    pod_spec(&mut manifest)["containers"][0]["resources"] = json!({"limits": {"memory": "96Mi"}});
    let experiment = sandbox.submit(&manifest);

    let status = experiment.ends();
    assert_eq!(status["phase"], "Failed");
    assert_says(status["message"].text(), &["run-0", "rank 1 exited with code 6", "shapes 3x4 and 5x6"]);
    let missing_file = ["rank 0 exited with code 4", "missing/model.pt"];
    let causes = [["rank 1 exited with code 6", "shapes 3x4"], missing_file, missing_file, ["rank 1", "OOMKilled"]];
    for (index, cause) in causes.iter().enumerate() {
        let message = experiment.trial(index)["status"]["message"].take();
        assert_says(message.text(), cause);
        assert!(!message.text().contains("Connection reset"), "{message}");
    }
    assert_says(&sandbox.kubectl(&["describe", "ctrial/run-2"]), &missing_file);
}

#[test]
fn the_progress_timeout_catches_a_frozen_rank_and_the_retry_finishes() {
    let sandbox = Sandbox::new("frozen");
    let spec = "{stop: {iterations: 3}, failures: {progressTimeout: 15s}, workers: {replicas: 2}}";
    let experiment =
        sandbox.start("run", spec, &stepper("if [ $RANK = 1 ] && first_time_at 3; then kill -STOP $$; fi"));

    experiment.succeeds();
    let cause = "rank 1 did not report within the progress timeout of 15s";
    assert_says(&experiment.wait_for_trial_event(0, "Retrying").join("\n"), &[cause]);
    assert_eq!(noted(&sandbox, "started", "run-0", 0), [0, 2]);
    assert_whole_history(&sandbox, &experiment, 0, 3);
}

#[test]
fn the_last_attempt_gives_the_result_and_a_trial_without_the_objective_lists_what_it_reported() {
    let sandbox = Sandbox::new("attempts");
    let experiment = sandbox.start(
        "run",
        "{objective: {metric: accuracy, mode: Maximize}, search: {samples: 2}, failures: {retries: 2}}",
        r#"
        [ "$index" = 0 ] || { report acc=0.5 loss=2; exit; }
        note attempts
        attempt=$(wc -l </gates/attempts.notes)
        report accuracy=$((10 - attempt))
        [ "$attempt" = 3 ]
        "#,
    );

    let status = experiment.succeeds();
    assert_eq!((&status["best"]["trial"], &status["best"]["value"]), (&json!("run-0"), &json!(7)));
    assert_says(status["message"].text(), &["1 of them failed"]);
    assert_eq!(experiment.column(0, "accuracy"), [7]);
    assert_eq!(experiment.trial(0)["status"]["attempts"], 3);
    assert_says(&experiment.events("ProgressLost").join("\n"), &["run-0: started over", "losing 1 iteration"]);
    let silent = &experiment.trial(1)["status"];
    assert_eq!(silent["phase"], "Failed");
    assert_says(silent["message"].text(), &[r#""accuracy" was never reported"#, r#""acc", "loss""#]);
}

#[test]
fn a_hopeless_experiment_stops_early_and_goes_on_when_its_limit_is_raised_or_its_template_mended() {
    let sandbox = Sandbox::new("too-many");
    let spec = "{search: {samples: 12}, parallelism: 1, failures: {retries: 0}}";
    let script = r#"[ -n "${DATA:-}" ] || { echo 'DATA is not set' >&2; exit 2; }; report done=1"#;
    let mut manifest = sandbox.manifest("run", spec, script);
    let experiment = sandbox.submit(&manifest);
    let fails_after = |trials: usize, words: &str| {
        experiment.wait_for_phase("Failed");
        let condition = experiment.condition("Failed");
        assert_eq!(condition["reason"], "TooManyFailures");
        assert_says(condition["message"].text(), &[words, "run-0", "code 2", "DATA is not set"]);
        assert_eq!(experiment.trials().len(), trials);
    };

    fails_after(5, "the first 5 trials all failed");
    experiment.patch("failures: {maxFailedTrials: 6}");
    fails_after(7, "failures.maxFailedTrials (6)");

    pod_spec(&mut manifest)["containers"][0]["env"] = json!([{"name": "DATA", "value": "/data"}]);
    assert_eq!(sandbox.submit(&manifest).succeeds()["trials"]["succeeded"], 12);
}

#[test]
fn a_population_with_an_odd_burn_in_goes_on_past_a_member_that_fails_for_good_while_the_others_wait() {
    let sandbox = Sandbox::new("dead-member");
    let experiment = sandbox.start(
        "run",
        "
        objective: {metric: score, mode: Maximize}
        search: {samples: 3}
        scheduler: {pbt: {interval: 2, burnIn: 3}}
        stop: {iterations: 5}
        failures: {retries: 0}
        ",
        r#"
        while next; do
          [ "$index $i" != "2 3" ] || { gate fail; exit 1; }
          report --checkpoint "$state" score="$index"
        done
        "#,
    );

    experiment.wait_for("two members at the barrier", || experiment.at_barrier() == 2);
    sandbox.gates.open("fail");
    let counts = experiment.succeeds()["trials"].take();

    assert_eq!((&counts["succeeded"], &counts["failed"]), (&json!(2), &json!(1)));
    let loser = experiment.trial(0);
    assert_eq!((&loser["spec"]["clone"]["donor"], &loser["status"]["clones"]), (&json!("run-1"), &json!(1)));
}
