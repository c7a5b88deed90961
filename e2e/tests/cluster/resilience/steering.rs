//! People change their minds while an Experiment runs, and after it has finished.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox};
use serde_json::json;

use super::{assert_nothing_lost, assert_says, assert_whole_history, noted, stepper, wait_for_hold};

fn patch_trial(sandbox: &Sandbox, trial: &str, spec: &str) {
    sandbox.kubectl(&["patch", "ctrial", trial, "--type=merge", &format!("--patch=spec: {{{spec}}}")]);
}

#[track_caller]
fn wait_for_phases(experiment: &Experiment, phases: &[&str]) {
    experiment.wait_for(&format!("the trials to be {phases:?}"), || {
        experiment.trials().iter().map(|trial| &trial["status"]["phase"]).eq(phases.iter().copied())
    });
}

#[test]
fn samples_iterations_and_parallelism_can_be_changed_while_it_runs_and_after_it_has_finished() {
    let sandbox = Sandbox::on(Backend::S3, "more");
    let spec = "
        parameters: [{name: lr, float: {min: 0, max: 1}}]
        search: {samples: 2}
        parallelism: 1
        stop: {iterations: 3}
    ";
    let experiment = sandbox.start("run", spec, &stepper("hold 2"));
    wait_for_hold(&experiment, 0, 1, 2);
    wait_for_phases(&experiment, &["Running"]);

    experiment.patch("{search: {samples: 3}, parallelism: 3, stop: {iterations: 4}}");
    wait_for_hold(&experiment, 1, 1, 2);
    wait_for_hold(&experiment, 2, 1, 2);

    experiment.patch("parallelism: 1");
    experiment.wait_for("two trials to make way, and their pods to go", || {
        experiment.status()["trials"]["paused"] == 2 && experiment.pods().len() == 1
    });
    for index in 0..4 {
        sandbox.gates.open(&format!("run-{index}-at-2"));
    }
    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 3);
    for index in 0..3 {
        assert_nothing_lost(&sandbox, &experiment, index, 1, 4);
    }
    let before = experiment.trials();

    experiment.patch("{search: {samples: 4}, stop: {iterations: 6}}");
    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 4);
    for index in 0..4 {
        assert_nothing_lost(&sandbox, &experiment, index, 1, 6);
    }
    for (before, after) in before.iter().zip(experiment.trials()) {
        assert_eq!(before["spec"]["parameters"], after["spec"]["parameters"]);
    }
}

#[test]
fn one_trial_can_be_stopped_continued_retried_or_added_and_the_store_remembers_it() {
    let sandbox = Sandbox::new("one-trial");
    let spec = "
        parameters: [{name: lr, float: {min: 0, max: 1}}, {name: width, int: {min: 8, max: 64}}]
        search: {samples: 2}
        stop: {iterations: 4}
        checkpoints: {every: 100}
        failures: {retries: 0}
    ";
    let script = r#"
        [ "$i" != 1 ] || note "values-$index" "$PARAM_lr $PARAM_width"
        case $index in 0) hold 2 ;; 1) if first_time_at 3; then exit 1; fi ;; esac
    "#;
    let manifest = sandbox.manifest("run", spec, &stepper(script));
    let experiment = sandbox.submit(&manifest);
    wait_for_hold(&experiment, 0, 1, 2);

    patch_trial(&sandbox, "run-0", "stop: true");
    experiment.succeeds();
    wait_for_phases(&experiment, &["Stopped", "Failed"]);
    assert_says(experiment.trial(0)["status"]["message"].text(), &["spec.stop", "iteration 2"]);
    assert_eq!(experiment.saved_iterations(0), [2]);

    patch_trial(&sandbox, "run-0", "stop: false");
    patch_trial(&sandbox, "run-1", "retries: 1");
    sandbox.apply(
        "
        apiVersion: cultivar.dev/v1alpha1
        kind: Trial
        metadata: {name: my-hunch, labels: {cultivar.dev/experiment: run}}
        spec: {parameters: {lr: 1}}
        ",
    );
    wait_for_phases(&experiment, &["Succeeded"; 3]);
    experiment.wait_for("status to count all three", || experiment.succeeds()["trials"]["succeeded"] == 3);
    assert_nothing_lost(&sandbox, &experiment, 0, 1, 4);
    assert_whole_history(&sandbox, &experiment, 1, 4);
    assert_says(experiment.trial(1)["status"]["message"].text(), &["started over", "losing 2 iterations", "code 1"]);
    let parameters = sandbox.get("ctrial/my-hunch")["spec"]["parameters"].take();
    assert_eq!(sandbox.gates.notes("values-hunch"), [format!("1.0 {}", parameters["width"].count())]);

    experiment.delete();
    let counts = sandbox.submit(&manifest).succeeds()["trials"].take();
    assert_eq!((&counts["total"], &counts["succeeded"]), (&json!(3), &json!(3)));
    assert_eq!(sandbox.get("ctrial/my-hunch")["spec"]["parameters"], parameters);
    assert_eq!(noted(&sandbox, "started", "my-hunch", 0), [0]);
}
