//! A program that fails.

use cultivar_e2e::{Json, Sandbox, wait_for};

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
