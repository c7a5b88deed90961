//! A folder has one owner, every loss in it is told, and nothing that is in order draws a warning.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, signal_container};
use serde_json::json;

use crate::{
    resilience::{assert_nothing_lost, assert_says, pod_spec, stepper, wait_for_hold},
    stores::relay::{Action, Relay},
};

const TWO_IN_TURN: &str =
    "{objective: {metric: steps, mode: Maximize}, search: {samples: 2}, parallelism: 1, stop: {iterations: 3}}";

/// Makes forty files in its first run, and then trains until it is told to leave.
const LITTERER: &str = r#"
    [ "$i" != 0 ] || for number in $(seq 10 49); do echo "$number" >"file$number"; done
    while next; do sleep 0.3; report --checkpoint "$state" step="$i"; done
"#;

#[track_caller]
fn assert_named_checkpoints_exist(sandbox: &Sandbox, experiment: &Experiment) {
    let statuses = experiment.trials().into_iter().map(|mut trial| trial["status"].take()).chain([experiment.status()]);
    for status in statuses {
        for folder in [&status["checkpoint"], &status["best"]["checkpoint"]].into_iter().filter_map(|it| it.as_str()) {
            sandbox.store.json(&format!("{folder}/manifest.json"));
        }
    }
}

#[test]
fn of_two_claims_that_cross_one_is_refused() {
    let sandbox = Sandbox::on(Backend::S3, "crossing");
    // With two endpoints, the operator can't tell that there is one bucket.
    let relays = [Relay::start(), Relay::start()];
    let claim: &[&str] = &["PUT ", "work/experiment.json"];
    let [first, second] = [("first", &relays[0]), ("second", &relays[1])].map(|(name, relay)| {
        relay.only_spoil(claim, Action::Hold);
        relay.submit(&sandbox, sandbox.manifest(name, "{stop: {iterations: 1}, storage: {path: work}}", &stepper("")))
    });
    first.wait_for("both to have found the folder empty", || relays.iter().all(|relay| relay.count(claim) > 0));
    relays[1].forward_all();
    second.succeeds();
    relays[0].forward_all();

    let status = first.ends();
    assert_eq!((&status["phase"], &status["folder"]), (&json!("Failed"), &json!(null)));
    assert_says(status["message"].text(), &[&format!("{}/second", sandbox.namespace)]);
    assert_eq!(sandbox.store.json("work/experiment.json")["owner"]["name"], format!("{}/second", sandbox.namespace));
}

#[test]
fn an_experiment_whose_folder_is_taken_over_stops_and_says_by_whom() {
    let sandbox = Sandbox::on(Backend::S3, "displaced");
    let experiment = sandbox.start("run", TWO_IN_TURN, &stepper(r#"[ "$index" = 0 ] || hold 2"#));
    wait_for_hold(&experiment, 1, 1, 2);
    let key = format!("{}/run/experiment.json", sandbox.namespace);
    let mut record = sandbox.store.json(&key);
    record["owner"] = json!({"uid": "heir", "name": "far/away", "installation": "elsewhere", "created": 0});
    record["incarnation"] = 2.into();
    sandbox.store.write(&key, record.to_string().as_bytes());

    let status = experiment.ends();
    assert_eq!(experiment.condition("Failed")["reason"], "FolderLost");
    assert_says(status["message"].text(), &["far/away has taken over", "storage.path"]);
    assert_eq!(status["best"]["checkpoint"], json!(null));
    assert_eq!(sandbox.store.json(&key), record);
}

#[test]
fn a_folder_that_is_emptied_midway_is_told_and_mended_and_no_status_names_what_is_gone() {
    let sandbox = Sandbox::new("emptied");
    let experiment = sandbox.start("run", TWO_IN_TURN, &stepper(r#"[ "$index" = 0 ] || hold 1"#));
    wait_for_hold(&experiment, 1, 1, 1);
    let folder = format!("{}/run", sandbox.namespace);
    // The ended trial first: the heartbeat notices only the second loss.
    sandbox.store.delete(&experiment.folder(0));
    sandbox.store.delete(&format!("{folder}/experiment.json"));

    assert_says(&experiment.wait_for_trial_event(0, "StoreDamaged").join("\n"), &["manifest.json is missing"]);
    sandbox.gates.open("run-1-at-1");
    let status = experiment.succeeds();
    assert_says(status["message"].text(), &["warning: the store was found damaged", "run-0"]);
    assert_eq!(status["best"]["trial"], "run-1");
    assert_named_checkpoints_exist(&sandbox, &experiment);
    assert_eq!(experiment.trial(0)["status"]["best"]["value"].count(), 3);
    assert_eq!(sandbox.store.json(&format!("{folder}/experiment.json"))["seed"], status["seed"]);
    assert_eq!(sandbox.store.json(&format!("{}/trial.json", experiment.folder(0)))["phase"], "Succeeded");
}

#[test]
fn a_resume_rebuilds_a_damaged_claim_and_names_a_damaged_checkpoint_whose_files_it_keeps() {
    let sandbox = Sandbox::new("rebuilt");
    let manifest = sandbox.manifest("run", TWO_IN_TURN, &stepper(""));
    let experiment = sandbox.submit(&manifest);
    let before = experiment.succeeds();
    experiment.delete();
    experiment.wait_for_leftovers_to_go();
    let best = before["best"]["checkpoint"].text();
    for key in [format!("{}/experiment.json", before["folder"].text()), format!("{best}/manifest.json")] {
        sandbox.store.delete(&key);
        sandbox.store.write(&key, b"{\"formatVer");
    }

    let after = sandbox.submit(&manifest).succeeds();
    assert_eq!((&after["seed"], after["incarnation"].count()), (&before["seed"], 2));
    assert_says(&experiment.events("StoreDamaged").join("\n"), &["rebuilt from the trials' records", best]);
    assert_ne!(after["best"]["trial"], before["best"]["trial"]);
    assert_named_checkpoints_exist(&sandbox, &experiment);
    assert_eq!(sandbox.store.list(best), ["manifest.json", "rank_0/steps"]);
}

#[test]
fn deleting_an_experiment_and_applying_it_again_at_once_draws_no_warning() {
    let sandbox = Sandbox::new("again");
    // The first pod saves only once its successor has found the folder in use.
    let script = stepper(r#"[ "$index" = 0 ] || ! first_time_at 2 || gate save"#);
    let manifest = sandbox.manifest("run", TWO_IN_TURN, &script);
    let experiment = sandbox.submit(&manifest);
    experiment.wait_for_gate("save");
    experiment.delete();
    sandbox.submit(&manifest);
    experiment.wait_for("the wait for its predecessor", || {
        experiment.status()["message"].as_str().is_some_and(|message| message.contains("the deleted Experiment"))
    });
    sandbox.gates.open("save");

    experiment.succeeds();
    assert_nothing_lost(&sandbox, &experiment, 1, 1, 3);
    let mut events = sandbox.get("events")["items"].items().to_vec();
    events.retain(|event| event["type"] == "Warning" && event["involvedObject"]["kind"] != "Pod");
    assert!(events.is_empty(), "{events:#?}");
}

#[test]
fn output_that_the_grace_period_cuts_off_is_told_once_and_the_checkpoint_and_ending_get_through() {
    let sandbox = Sandbox::on(Backend::S3, "cut-off");
    let relay = Relay::start();
    relay.only_spoil(&["PUT ", "worker_0/file"], Action::Hold);
    let mut manifest = sandbox.manifest("run", "checkpoints: {every: 0}", LITTERER);
    pod_spec(&mut manifest)["terminationGracePeriodSeconds"] = 15.into();
    let experiment = relay.submit(&sandbox, manifest);
    experiment
        .wait_for("a report", || experiment.trials().iter().any(|it| it["status"]["iteration"].as_u64() > Some(0)));
    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");

    let told = ["40 output files, such as file", "terminationGracePeriodSeconds"];
    assert_says(&experiment.wait_for_trial_event(0, "ArtifactsLost")[0], &told);
    let reached = experiment.trial(0)["status"]["iteration"].count();
    assert_eq!(experiment.saved_iterations(0), [reached]);
    assert_eq!(sandbox.store.json(&format!("{}/trial.json", experiment.folder(0)))["phase"], "Paused");

    // What was held must not land after all.
    relay.only_spoil(&["PUT ", "worker_0/file"], Action::HangUp);
    experiment.patch(&format!("{{suspend: false, stop: {{iterations: {}}}}}", reached + 1));
    experiment.succeeds();
    assert_says(experiment.trial(0)["status"]["message"].text(), &told);
    assert_eq!(experiment.events("ArtifactsLost").len(), 1);
}

#[test]
fn output_that_a_killed_pod_was_sending_is_told_though_its_trial_never_runs_again() {
    let sandbox = Sandbox::on(Backend::S3, "killed");
    let relay = Relay::start();
    relay.only_spoil(&["PUT ", "worker_0/file"], Action::Hold);
    let spec = "{checkpoints: {every: 0}, failures: {retries: 0}}";
    let experiment = relay.submit(&sandbox, sandbox.manifest("run", spec, LITTERER));
    experiment.wait_for("the sync to begin", || relay.count(&["PUT ", "worker_0/file"]) > 0);
    signal_container(&experiment.pod(0), "KILL");

    assert_eq!(experiment.ends()["phase"], "Failed");
    let told = ["40 output files, such as file10"];
    assert_says(&experiment.wait_for_trial_event(0, "ArtifactsLost")[0], &told);
    assert_says(experiment.trial(0)["status"]["message"].text(), &told);
}

#[test]
fn an_experiment_behind_a_stuck_older_one_says_so_or_takes_the_next_folder() {
    let sandbox = Sandbox::new("elder");
    let manifest = |name| sandbox.manifest(name, "{stop: {iterations: 1}, storage: {path: work}}", &stepper(""));
    let mut stuck = manifest("elder");
    pod_spec(&mut stuck)["nodeSelector"] = json!({"no": "node"});
    let elder = sandbox.submit(&stuck);
    elder.wait_for_event("Unschedulable");
    // Creation times count whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));

    let younger = sandbox.submit(&manifest("younger"));
    younger.wait_for("it to say why", || younger.condition("Stuck")["reason"] == "FolderReserved");
    assert_says(younger.status()["message"].text(), &[&format!("{}/elder", sandbox.namespace), "storage.resume"]);
    younger.patch("storage: {resume: Never}");
    assert_eq!(younger.succeeds()["folder"], "work-2");

    elder.patch("workers: {template: {spec: {nodeSelector: null}}}");
    assert_eq!(elder.succeeds()["folder"], "work");
}
