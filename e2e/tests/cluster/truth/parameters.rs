//! People edit and delete Trials, and records get damaged. In these tests a row's score is the `lr` of its process.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox};
use serde_json::{Value, json};

use super::{OBJECTIVE, plugin};
use crate::resilience::assert_says;

/// It waits in its third iteration, for the gate or an interrupt.
const SCRIPT: &str = r#"
    while next; do
      if [ "$i" = 3 ]; then
        touch "/gates/$CULTIVAR_TRIAL.reached"
        until [ -e /gates/all.open ] || cultivar-agent interrupted; do sleep 0.2; done
      fi
      echo "$i" >>"$state/steps"
      report --checkpoint "$state" score="$PARAM_lr" steps="$(wc -l <"$state/steps")"
    done
"#;

fn spec(rest: &str) -> String {
    format!("{{{OBJECTIVE}, parameters: [{{name: lr, float: {{min: 0.1, max: 0.9}}}}], {rest}}}")
}

fn edit(sandbox: &Sandbox, trial: &str, parameters: &str) {
    sandbox.kubectl(&[
        "patch",
        "ctrial",
        trial,
        "--type=merge",
        &format!("--patch=spec: {{parameters: {parameters}}}"),
    ]);
}

/// The rate of each row, once it is checked that the row was trained with it and that no step was lost or repeated.
#[track_caller]
fn rates(sandbox: &Sandbox, folder: &str) -> Vec<f64> {
    let rate = |(line, step): (&str, u64)| {
        let row: Value = serde_json::from_str(line).unwrap();
        assert_eq!((&row["config"]["lr"], row["steps"].count()), (&row["score"], step), "{row}");
        row["score"].as_f64().unwrap()
    };
    sandbox.store.read(&format!("{folder}/result.json")).lines().zip(1..).map(rate).collect()
}

fn wait_for_successor(experiment: &Experiment, before: &Value, phase: &str) {
    let (name, uid) = (&before["metadata"]["name"], &before["metadata"]["uid"]);
    experiment.wait_for("the Trial to be made again", || {
        experiment.trials().iter().any(|trial| {
            let is_new = trial["metadata"]["name"] == *name && trial["metadata"]["uid"] != *uid;
            is_new && trial["status"]["phase"] == phase
        })
    });
}

#[test]
fn an_edit_takes_another_run_from_the_latest_checkpoint_and_is_undone_on_an_ended_trial() {
    let sandbox = Sandbox::on(Backend::S3, "edit");
    let experiment = sandbox.start("run", &spec("search: {points: [{lr: 0.75}]}, stop: {iterations: 5}"), SCRIPT);
    experiment.wait_for_gate("run-0");
    edit(&sandbox, "run-0", "{rate: 0.5}");
    assert_says(&experiment.wait_for_trial_event(0, "EditUndone")[0], &[r#"no parameter named "rate""#]);
    assert_eq!(experiment.trial(0)["status"]["run"], 1);

    edit(&sandbox, "run-0", "{lr: 0.25}");
    let best = experiment.succeeds()["best"].take();
    assert_eq!(rates(&sandbox, &experiment.folder(0)), [0.75, 0.75, 0.75, 0.25, 0.25]);
    assert_eq!((&best["value"], &best["parameters"]), (&json!(0.75), &json!({"lr": 0.75})));
    assert_says(&experiment.events("Edited").concat(), &["at iteration 3: lr 0.75 -> 0.25"]);
    let record = sandbox.store.json(&format!("{}/clones/001-0001.json", experiment.folder(0)));
    assert_eq!(
        [&record["iteration"], &record["previousParameters"]["lr"], &record["parameters"]["lr"]],
        [&json!(3), &json!(0.75), &json!(0.25)]
    );
    assert_says(&plugin(&sandbox, "lineage run-0"), &["0.75", "0.25"]);

    assert_says(&sandbox.kubectl(&["get", "ctrial", "run-0", "--output=wide"]), &[r#"{"lr":0.75}"#]);

    edit(&sandbox, "run-0", "{lr: 0.5}");
    experiment.wait_for("the edit to be undone", || experiment.trial(0)["spec"]["parameters"]["lr"] == 0.25);
    experiment.wait_for("a second warning", || experiment.wait_for_trial_event(0, "EditUndone").len() == 2);
    assert_eq!(experiment.status()["best"], best);
    assert_eq!(sandbox.store.json(&format!("{}/params.json", experiment.folder(0))), json!({"lr": 0.25}));
}

#[test]
fn a_deleted_trial_comes_back_with_the_parameters_that_it_trained_with() {
    let sandbox = Sandbox::new("deleted");
    let search = "search: {algorithm: TPE, samples: 16, seed: 1}, stop: {iterations: 1}, workers: {trialsPerGroup: 4}";
    let experiment = sandbox.start("run", &spec(search), SCRIPT);
    experiment.succeeds();
    let (before, files) = (experiment.trial(12), sandbox.store.contents(&experiment.folder(12)));

    sandbox.kubectl(&["delete", "ctrial", "run-12"]);
    wait_for_successor(&experiment, &before, "Succeeded");
    let after = experiment.trial(12);
    assert_eq!((&after["spec"], &after["status"]["best"]), (&before["spec"], &before["status"]["best"]));
    for name in ["result.json", "params.json"] {
        assert_eq!(sandbox.store.contents(&experiment.folder(12))[name], files[name]);
    }
    // The search would have given it another value by now.
    assert_says(&experiment.wait_for_trial_event(12, "Recalled")[0], &["with lr "]);
}

#[test]
fn a_trial_that_is_deleted_while_it_runs_loses_neither_its_work_nor_its_edit() {
    let sandbox = Sandbox::new("deleted-running");
    let script = SCRIPT.replace(r#"[ "$i" = 3 ]"#, r#"[ "$i" -ge 3 ]"#);
    let experiment = sandbox.start("run", &spec("search: {points: [{lr: 0.75}]}, stop: {iterations: 6}"), &script);
    experiment.wait_for_gate("run-0");
    edit(&sandbox, "run-0", "{lr: 0.25}");
    experiment.wait_for("the second run to start", || {
        sandbox.store.try_read(&format!("{}/clones/001-0001.json", experiment.folder(0))).is_some()
    });
    let before = experiment.trial(0);
    sandbox.kubectl(&["delete", "ctrial", "run-0"]);
    wait_for_successor(&experiment, &before, "Running");
    experiment.wait_for_trial_event(0, "Recalled");

    sandbox.gates.open("all");
    experiment.succeeds();
    assert_eq!(rates(&sandbox, &experiment.folder(0)), [0.75, 0.75, 0.75, 0.25, 0.25, 0.25]);
    assert_eq!(experiment.events("ProgressLost"), [""; 0]);
}

#[test]
fn a_resume_takes_the_parameters_of_a_damaged_or_missing_record_from_the_checkpoints() {
    let sandbox = Sandbox::new("damaged");
    sandbox.gates.open("all");
    let experiment = sandbox.start("run", &spec("stop: {iterations: 2}"), SCRIPT);
    let labels = json!({"cultivar.dev/experiment": "run"});
    let mine = json!({
        "apiVersion": "cultivar.dev/v1alpha1", "kind": "Trial", "metadata": {"name": "mine", "labels": labels},
        "spec": {"parameters": {"lr": 2.5}},
    });
    sandbox.apply(&mine.to_string());
    experiment.wait_for("both trials", || experiment.status()["trials"]["succeeded"] == 2);
    let folder = experiment.succeeds()["folder"].text().to_owned();
    let drawn = rates(&sandbox, &format!("{folder}/run-0"))[0];
    experiment.delete();
    experiment.wait_for_leftovers_to_go();

    sandbox.store.write(&format!("{folder}/mine/trial.json"), br#"{"formatVersion": 1, "tri"#);
    sandbox.store.delete(&format!("{folder}/run-0/trial.json"));
    // With another seed the search draws another value, as an adaptive one would.
    let mut record = sandbox.store.json(&format!("{folder}/experiment.json"));
    record["seed"] = (record["seed"].count() + 1).into();
    sandbox.store.write(&format!("{folder}/experiment.json"), record.to_string().as_bytes());

    let experiment = sandbox.start("run", &spec("stop: {iterations: 4}"), SCRIPT);
    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 2);
    assert_eq!(rates(&sandbox, &format!("{folder}/run-0")), [drawn; 4]);
    assert_eq!(rates(&sandbox, &format!("{folder}/mine")), [2.5; 4]);
    assert_eq!(experiment.events("RecordDamaged").len(), 2);
}
