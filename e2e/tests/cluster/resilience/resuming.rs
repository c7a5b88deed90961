//! The store alone is enough to go on from. `e2e/tests/rebuild.sh` takes the whole cluster away as well.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, merge, yaml};
use serde_json::{Value, json};

use super::{assert_nothing_lost, assert_says, noted, stepper, wait_for_hold};

#[test]
fn a_grid_that_saves_only_at_the_end_goes_on_where_it_was_and_its_ended_trials_stay_ended() {
    let sandbox = Sandbox::on(Backend::S3, "grid");
    let spec = "
        parameters:
        - {name: fate, grid: [finish, fail, overfit, hold, hold-too, wait]}
        - {name: lr, float: {min: 0, max: 1}}
        parallelism: 2
        stop: {iterations: 5, when: [\"params.fate == 'overfit' && steps > 1\"]}
        checkpoints: {every: 0}
        failures: {retries: 0}
    ";
    let script = "case $PARAM_fate in fail) echo 'diverged' >&2; exit 1 ;; hold*) hold 3 ;; esac";
    let manifest = sandbox.manifest("run", spec, &stepper(script));
    let experiment = sandbox.submit(&manifest);
    wait_for_hold(&experiment, 3, 1, 3);
    wait_for_hold(&experiment, 4, 1, 3);
    experiment.wait_for("the ended trials to be recorded in the store", || {
        experiment.trials().iter().all(|trial| trial["status"]["end"]["unsettled"].is_null())
    });
    let (before, seed) = (experiment.trials(), experiment.status()["seed"].take());
    assert_eq!(experiment.saved_iterations(3), [0; 0]);

    experiment.delete();
    experiment.wait_for_leftovers_to_go();
    let status = sandbox.submit(&manifest).succeeds();

    assert_eq!(status["seed"], seed);
    assert_says(&experiment.wait_for_event("Resumed")[0], &["3 finished trials and 2 unfinished"]);
    let after = experiment.trials();
    for (index, phase) in ["Succeeded", "Failed", "Stopped"].into_iter().enumerate() {
        assert_eq!(after[index]["status"]["phase"], phase);
        for field in ["message", "iteration", "metrics", "checkpoint", "attempts"] {
            assert_eq!(after[index]["status"][field], before[index]["status"][field], "{field} of trial {index}");
        }
        assert_eq!(noted(&sandbox, "started", &format!("run-{index}"), 0), [0]);
    }
    for (before, after) in before.iter().zip(&after) {
        assert_eq!(before["spec"]["parameters"], after["spec"]["parameters"]);
    }
    for index in [0, 3, 4, 5] {
        assert_nothing_lost(&sandbox, &experiment, index, 1, 5);
    }
}

#[test]
fn a_population_deleted_at_a_barrier_and_again_just_after_a_clone_ends_like_an_undisturbed_one() {
    let sandbox = Sandbox::new("population");
    let spec = "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: gain, int: {min: 10, max: 1000}}]
        search: {samples: 3, seed: 5, points: [{gain: 100}, {gain: 200}, {gain: 300}]}
        scheduler: {pbt: {interval: 2}}
        stop: {iterations: 8}
        checkpoints: {every: 100}
    ";
    let script = r#"
        score=$(cat "$state/score" 2>/dev/null || echo 0)
        while next; do
          case $CULTIVAR_TRIAL in run-1) hold 2 ;; run-0) hold 3 ;; esac
          score=$((score + PARAM_gain))
          echo "$score" >"$state/score"
          report --checkpoint "$state" score="$score"
        done
    "#;
    let script = [include_str!("steps.sh"), script].concat();
    let undisturbed = sandbox.start("undisturbed", spec, &script);
    let manifest = sandbox.manifest("run", spec, &script);
    let experiment = sandbox.submit(&manifest);

    wait_for_hold(&experiment, 1, 1, 2);
    experiment.wait_for("two members at the barrier", || experiment.at_barrier() == 2);
    experiment.delete();
    sandbox.submit(&manifest);

    wait_for_hold(&experiment, 0, 1, 3);
    assert_eq!(experiment.trial(0)["spec"]["clone"]["donor"], "run-2");
    experiment.delete();
    let best = sandbox.submit(&manifest).succeeds()["best"].take();

    assert_eq!(best["value"], undisturbed.succeeds()["best"]["value"]);
    let course = |experiment: &Experiment, index| -> (Vec<_>, Value) {
        let step = |row: &Value| [&row["training_iteration"], &row["config"]["gain"], &row["score"]].map(Value::count);
        (experiment.results(index).iter().map(step).collect(), experiment.trial(index)["status"]["clones"].take())
    };
    for index in 0..3 {
        assert_eq!(course(&experiment, index), course(&undisturbed, index), "trial {index}");
    }
    assert_eq!(experiment.events("ProgressLost"), [""; 0]);
}

#[test]
fn a_folder_that_is_empty_taken_or_of_another_spec_is_refused_by_name_and_never_overwritten() {
    let sandbox = Sandbox::on(Backend::S3, "conflicts");
    let manifest = |name: &str, change: &str| {
        let spec = "{parameters: [{name: lr, float: {min: 0, max: 1}}], stop: {iterations: 2}, storage: {path: work}}";
        let mut manifest = sandbox.manifest(name, spec, &stepper("hold 2"));
        merge(&mut manifest["spec"], yaml(change));
        manifest
    };
    let refused = |manifest: &Value, words: &[&str]| {
        let experiment = sandbox.submit(manifest);
        experiment.wait_for_phase("Failed");
        let condition = experiment.condition("Failed");
        assert_eq!(condition["reason"], "FolderConflict");
        assert_says(condition["message"].text(), words);
        assert_eq!(experiment.trials().len(), 0);
        experiment
    };

    refused(&manifest("run", "storage: {resume: Required}"), &["Required", "work holds no Experiment"]);
    assert_eq!(sandbox.store.list(""), [""; 0]);
    let owner = sandbox.submit(&manifest("run", "storage: {resume: Auto}"));
    wait_for_hold(&owner, 0, 1, 2);

    refused(&manifest("rival", "{}"), &["work", &format!("{}/run", sandbox.namespace)]).delete();
    sandbox.gates.open("run-0-at-2");
    owner.succeeds();
    owner.delete();
    owner.wait_for_leftovers_to_go();
    let stored = sandbox.store.contents("work");

    let wider = "parameters: [{name: lr, float: {min: 0, max: 2}}]";
    let misfit = refused(&manifest("run", wider), &["parameters[0].float.max is 1", "storage.resume to Never"]);
    sandbox.store.assert_unchanged("work", &stored);

    misfit.patch("storage: {resume: Never}");
    assert_eq!(misfit.succeeds()["folder"], "work-2");
    sandbox.store.assert_unchanged("work", &stored);
    assert_eq!(noted(&sandbox, "trained", "run-0", 0), [1, 2, 1, 2]);
    misfit.delete();

    let status = sandbox.submit(&manifest("run", "storage: {resume: Required}")).succeeds();
    assert_eq!((&status["folder"], &status["trials"]["succeeded"]), (&json!("work"), &json!(1)));
    assert_eq!(noted(&sandbox, "started", "run-0", 0), [0, 0]);
}
