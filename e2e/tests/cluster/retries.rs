//! A program that fails.

use cultivar_e2e::{Json, Sandbox, wait_for};
use serde_json::json;

use crate::{resilience::assert_says, truth::plugin};

#[test]
fn a_retry_goes_on_from_the_latest_checkpoint_in_the_same_pod_and_says_what_it_lost() {
    let sandbox = Sandbox::new("retry");
    let experiment = sandbox.start(
        "retry",
        "{stop: {iterations: 6}, checkpoints: {every: 2}}",
        r#"
        while next; do
          echo "$i" >>"$state/steps"
          report --checkpoint "$state" steps="$(wc -l <"$state/steps")" from="$CULTIVAR_ITERATION"
          if [ "$i" = 5 ] && [ ! -f /tmp/crashed ]; then
            touch /tmp/crashed
            gate crash
            exit 7
          fi
        done
        "#,
    );

    experiment.wait_for("a checkpoint behind the trial's progress", || {
        experiment.saved_iterations(0) == [4] && experiment.trial(0)["status"]["iteration"] == 5
    });
    sandbox.gates.open("crash");
    experiment.succeeds();

    let rows = experiment.results(0);
    let column = |name: &str| rows.iter().map(|row| row[name].count()).collect::<Vec<_>>();
    assert_eq!(column("training_iteration"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(column("steps"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(column("from"), [0, 0, 0, 0, 4, 4]);
    let status = &experiment.trial(0)["status"];
    assert_eq!((status["attempts"].count(), status["failures"].count()), (2, 1));
    assert!(experiment.wait_for_trial_event(0, "Retrying")[0].contains("code 7"));
    experiment.wait_for_trial_event(0, "ProgressLost");
}

#[test]
fn a_trial_out_of_retries_fails_with_the_programs_own_words() {
    let sandbox = Sandbox::new("hopeless");
    let experiment =
        sandbox.start("hopeless", "failures: {retries: 1}", "note started; echo 'no such data set' >&2; exit 5");

    assert_eq!(experiment.ends()["phase"], "Failed");
    sandbox.kubectl(&["wait", "--for=condition=Failed", "cexp/hopeless"]);
    assert_eq!(sandbox.gates.notes("started").len(), 2);
    let status = &experiment.trial(0)["status"];
    assert_eq!(status["phase"], "Failed");
    let message = status["message"].text();
    assert!(message.contains("code 5") && message.contains("no such data set"), "{message}");
    experiment.wait_for_trial_event(0, "Failed");
    experiment.wait_for_event("Failed");
    wait_for("the pods to go", || experiment.pods().is_empty());
}

#[test]
fn a_listed_exit_code_is_not_retried_and_every_one_line_view_shows_the_exception() {
    let sandbox = Sandbox::new("no-retry");
    let script = r#"
        [ ! -e /gates/mended.open ] || { report score=1; exit; }
        printf 'Traceback (most recent call last):\n  File "train.py", line 3\n    fit()\nValueError: bad lr\nbye\n' >&2
        exit $((index + 2))
    "#;
    let spec = "{search: {samples: 2}, failures: {retries: 1, noRetryExitCodes: [2]}}";
    let experiment = sandbox.start("run", spec, script);
    assert_eq!(experiment.ends()["phase"], "Failed");
    let [listed, other] = [0, 1].map(|index| experiment.trial(index)["status"].take());
    assert_eq!((listed["attempts"].count(), other["attempts"].count()), (1, 2));
    assert_eq!(listed["failure"]["cause"], json!({"kind": "Exit", "rank": 0, "exitCode": 2}));
    assert_says(
        &experiment.events("Retrying").concat(),
        &["run-1: retry 1 of 1: rank 0 exited with code 3: ValueError: bad lr"],
    );
    for view in [
        sandbox.kubectl(&["get", "ctrial", "run-0", "--output=wide"]),
        sandbox.kubectl(&["get", "cexp", "run", "--output=wide"]),
        plugin(&sandbox, "status run"),
    ] {
        assert_says(&view, &["ValueError: bad lr"]);
    }

    sandbox.gates.open("mended");
    plugin(&sandbox, "retry run-0");
    // The Experiment stays Failed until the operator has seen the edit to its Trial.
    cultivar_e2e::wait_for("the retry", || experiment.trial(0)["status"]["phase"] == "Succeeded");
}

#[test]
fn a_program_that_keeps_leaving_unasked_is_not_restarted_for_ever() {
    let sandbox = Sandbox::new("no-progress");
    let experiment =
        sandbox.start("run", "failures: {retries: 1}", r#"cultivar-agent save-and-leave "$state" || true"#);
    assert_eq!(experiment.ends()["phase"], "Failed");
    let status = experiment.trial(0)["status"].take();
    assert_eq!((status["attempts"].count(), status["failure"]["cause"]["kind"].text()), (12, "NoProgress"));
    assert_says(status["message"].text(), &["12 times without getting past iteration 0", "without being asked"]);
}
