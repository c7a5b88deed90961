//! `tracking`, against a real MLflow server.

mod server;

use std::collections::BTreeSet;

use cultivar_e2e::{Json, Sandbox, repository};
use serde_json::{Value, json};

use self::server::Server;
use crate::{
    python::run_on_python,
    stores::relay::{Action, Relay},
};

/// Trial 1 fails once and trial 2 always. All others wait for the gate after two steps.
const SCRIPT: &str = r#"
    mkdir -p state && touch state/model
    i=$CULTIVAR_ITERATION
    while true; do
      if [ "$PARAM_gain" = 3 ] || [ "$PARAM_gain $i $CULTIVAR_ITERATION" = "2 1 0" ]; then exit 7; fi
      if [ $i = 2 ]; then until [ -e /gates/on ] || cultivar-agent interrupted; do sleep 0.1; done; fi
      i=$((i + 1))
      cultivar-agent report --checkpoint state total=$((i * PARAM_gain)) 'top@1 (%)'=1 ../odd=NaN text=words || exit 0
    done
"#;

fn states(runs: &Value) -> Value {
    runs.as_object().unwrap().iter().map(|(name, run)| (name.clone(), run["status"].clone())).collect()
}

#[test]
fn each_trial_has_one_run_through_retries_a_suspension_and_a_server_that_is_away() {
    let (sandbox, server) = (Sandbox::new("mlflow"), Server::start(1));
    let relay = Relay::to(server.address);
    sandbox.kubectl(&["create", "secret", "generic", "mlflow", "--from-literal=MLFLOW_TRACKING_TOKEN=open-sesame\n"]);
    let spec = r#"
        objective: {metric: total, mode: Maximize}
        parameters: [{name: gain, grid: [1, 2, 3, 4]}]
        stop: {iterations: 5, when: ["params.gain == 4 && iteration == 4"]}
        failures: {retries: 1}
        storage: {reclaim: Delete}
        workers: {trialsPerGroup: 2}
    "#;
    let mut manifest = sandbox.manifest("tour", spec, SCRIPT);
    let tracking =
        json!({"uri": relay.uri() + "/", "secretName": "mlflow", "experiment": "a b/é", "waitForRun": "60s"});
    manifest["spec"]["tracking"] = json!({"mlflow": tracking});
    let experiment = sandbox.submit(&manifest);
    let caught_up = || experiment.status()["tracking"]["caughtUp"].clone();

    experiment.wait_for("the running trials' rows", || {
        let runs = server.runs();
        let has_two = |trial: &str| runs[trial]["metrics"]["total"].as_array().is_some_and(|points| points.len() == 2);
        ["tour-0", "tour-1", "tour-3"].into_iter().all(has_two) && runs["tour-2"]["status"] == "FAILED"
    });
    let running = server.runs();
    assert_eq!(
        json!([running["tour-0"]["status"], running["tour-0"]["params"]]),
        json!(["RUNNING", {"config/gain": "1"}])
    );
    assert!(relay.has_seen_header("authorization: Bearer open-sesame"));

    experiment.patch("suspend: true");
    experiment.wait_for("the pause to arrive", || !caught_up().is_null());
    let paused = json!({"tour": "SCHEDULED", "tour-0": "SCHEDULED", "tour-1": "SCHEDULED", "tour-2": "FAILED", "tour-3": "SCHEDULED"});
    assert_eq!(states(&server.runs()), paused);

    relay.set_rule(|_| Action::Hold);
    sandbox.gates.open("on");
    experiment.patch("suspend: false");
    experiment.succeeds();
    relay.set_rule(|_| Action::Refuse(401, ""));
    experiment.wait_for("the cause", || {
        experiment.status()["message"]
            .text()
            .contains("MLflow is behind: MLflow answers 401 Unauthorized; it rejects MLFLOW_TRACKING_TOKEN")
    });
    let login = json!({"stringData": {"MLFLOW_TRACKING_USERNAME": "a", "MLFLOW_TRACKING_PASSWORD": "b"}});
    sandbox.kubectl(&["patch", "secret/mlflow", "--patch", &login.to_string()]);
    experiment.wait_for("the corrected Secret to be used", || {
        // A change to a pod has the kubelet refresh its mounts at once.
        let _ =
            sandbox.try_kubectl(&["annotate", "pods", "--all", "--overwrite", &format!("at={}", relay.count(&[]))], "");
        relay.has_seen_header("authorization: Basic YTpi")
    });
    experiment.wait_for_event("TrackingBehind");
    relay.forward_all();
    experiment.wait_for("the rest to arrive", || !caught_up().is_null() && experiment.pods().is_empty());

    let (runs, status) = (server.runs(), experiment.status());
    let ended =
        json!({"tour": "FINISHED", "tour-0": "FINISHED", "tour-1": "FINISHED", "tour-2": "FAILED", "tour-3": "KILLED"});
    assert_eq!(states(&runs), ended);
    assert!(
        !status["message"].text().contains("MLflow") && status["tracking"]["runId"] == runs["tour"]["id"],
        "{status}"
    );
    for trial in ["tour-0", "tour-1", "tour-2", "tour-3"] {
        let run = &runs[trial];
        let found = json!([run["id"], run["experiment"], run["tags"]["mlflow.parentRunId"]]);
        assert_eq!(found, json!([running[trial]["id"], "a b/é", runs["tour"]["id"]]));
    }
    let metrics = &runs["tour-1"]["metrics"];
    assert_eq!(metrics["total"], json!([[1, 2.0], [2, 4.0], [3, 6.0], [4, 8.0], [5, 10.0]]));
    assert!(metrics.as_object().unwrap().keys().eq(["_../odd", "score/total", "top_1 ___", "total"]), "{metrics}");
    assert_eq!(runs["tour"]["metrics"]["score/total"], json!([[0, 16.0]]));
    assert!(runs["tour-2"]["tags"]["cultivar.message"].text().contains("exited with code 7"));
    assert_eq!(runs["tour-2"]["params"], json!({"config/gain": "3"}));

    let folder = status["folder"].text();
    experiment.delete();
    experiment.wait_for_leftovers_to_go();
    assert_eq!(sandbox.store.list(folder), Vec::<String>::new());
}

#[test]
fn a_server_that_never_answers_holds_up_no_trial_and_is_told_of_a_population_and_of_deletions_afterwards() {
    let (sandbox, server) = (Sandbox::new("mlflow-late"), Server::start(2));
    let relay = Relay::to(server.address);
    relay.set_rule(|_| Action::Hold);
    let spec = "
        objective: {metric: total, mode: Maximize}
        parameters: [{name: gain, float: {min: 1, max: 9}}]
        search: {samples: 2, seed: 1}
        scheduler: {pbt: {interval: 1}}
        stop: {iterations: 3}
        workers: {processesPerPod: 2}
    ";
    let script =
        r#"mkdir -p s && touch s/model; while cultivar-agent report --checkpoint s total="$PARAM_gain"; do :; done"#;
    let mut manifest = sandbox.manifest("tour", spec, script);
    manifest["spec"]["tracking"] = json!({"mlflow": {"uri": relay.uri()}});
    let experiment = sandbox.submit(&manifest);
    assert!(experiment.succeeds()["warnings"].items().iter().any(|warning| warning["reason"] == "TrackingLate"));

    relay.forward_all();
    experiment.wait_for("all to arrive", || !experiment.status()["tracking"]["caughtUp"].is_null());
    assert_eq!(states(&server.runs()), json!({"tour": "FINISHED", "tour-0": "FINISHED", "tour-1": "FINISHED"}));
    for index in 0..2 {
        let (run, best) = (&server.runs()[format!("tour-{index}")], &experiment.trial(index)["status"]["best"]);
        // Sent late, it still starts when the trial did. Its first start waited a second for the server.
        assert!(run["seconds"].number() >= 1.0, "{run}");
        assert_eq!(run["params"]["config/gain"].text().parse::<f64>().ok(), best["parameters"]["gain"].as_f64());
        assert_eq!(
            (run["metrics"]["total"].items().len(), &run["metrics"]["total"]),
            (3, &run["metrics"]["params/gain"])
        );
    }

    a_pod_waits_for_its_runs_again_once_the_server_answers(&sandbox, &server, &relay);

    // With a finalizer the operator sees the Experiment go, and without one it doesn't.
    let endless = "while next; do report total=1; sleep 0.5; done";
    let deleted = [("kept", "Retain"), ("reclaimed", "Delete")].map(|(name, reclaim)| {
        let mut manifest = sandbox.manifest(name, &format!("storage: {{reclaim: {reclaim}}}"), endless);
        manifest["spec"]["tracking"] = json!({"mlflow": {"uri": relay.uri(), "waitForRun": "60s"}});
        (name, sandbox.submit(&manifest))
    });
    for (name, experiment) in &deleted {
        experiment.wait_for("its rows", || server.runs()[format!("{name}-0")]["metrics"]["total"].is_array());
        if *name == "reclaimed" {
            server.crowd(name);
        }
        experiment.delete();
        experiment.wait_for_leftovers_to_go();
    }
    let states = states(&server.runs());
    assert_eq!(["kept", "kept-0", "reclaimed", "reclaimed-0"].map(|run| states[run].text()), ["SCHEDULED"; 4]);
    assert_eq!(states["other"], "RUNNING");
}

fn a_pod_waits_for_its_runs_again_once_the_server_answers(sandbox: &Sandbox, server: &Server, relay: &Relay) {
    let spec = "{objective: {metric: has_run, mode: Maximize, goal: 1}, search: {samples: 100}, parallelism: 1}";
    let script = r#"
        note ids "$CULTIVAR_TRIAL ${MLFLOW_RUN_ID:-none}"
        [ -z "${MLFLOW_RUN_ID:-}" ] || report has_run=1
        [ -n "${MLFLOW_RUN_ID:-}" ] || { sleep 3; report has_run=0; }
    "#;
    let mut manifest = sandbox.manifest("again", spec, script);
    manifest["spec"]["tracking"] = json!({"mlflow": {"uri": relay.uri(), "waitForRun": "4s"}});
    relay.set_rule(|_| Action::Hold);
    let experiment = sandbox.submit(&manifest);
    experiment.wait_for("the first trial", || !sandbox.gates.notes("ids").is_empty());
    relay.forward_all();
    experiment.succeeds();
    let notes = sandbox.gates.notes("ids");
    let (trial, id) = notes.last().unwrap().split_once(' ').unwrap();
    assert_eq!([&notes[0], id], ["again-0 none", server.runs()[trial]["id"].text()]);
}

#[test]
fn a_programs_own_calls_land_in_its_trials_run_through_a_retry_and_in_a_reused_process() {
    let (sandbox, server) = (Sandbox::new("own-calls"), Server::start(3));
    let relay = Relay::to(server.address);
    let spec = "
        objective: {metric: total, mode: Maximize}
        parameters: [{name: gain, grid: [1, 2]}]
        parallelism: 1
        workers: {reuse: Process}
    ";
    let mut manifest = sandbox.manifest("tour", spec, "");
    manifest["spec"]["tracking"] = json!({"mlflow": {"uri": relay.uri(), "waitForRun": "60s"}});
    let python = server::python();
    run_on_python(&sandbox, &mut manifest, &[python.to_str().unwrap(), "-B", "/tracking/own_calls.py"]);
    let pod = &mut manifest["spec"]["workers"]["template"]["spec"];
    let trackers = python.ancestors().nth(2).unwrap();
    let folders = [
        ("trackers", trackers, trackers),
        ("tracking", "/tracking".as_ref(), &repository().join("e2e/tests/cluster/tracking")),
    ];
    for (name, inside, outside) in folders {
        pod["volumes"].as_array_mut().unwrap().push(json!({"name": name, "hostPath": {"path": outside}}));
        let mounts = pod["containers"][0]["volumeMounts"].as_array_mut().unwrap();
        mounts.push(json!({"name": name, "mountPath": inside, "readOnly": true}));
    }
    let variables = server::NO_TELEMETRY.into_iter().chain([("WANDB_MODE", "offline"), ("GATES", "/gates")]);
    let container = &mut pod["containers"][0];
    container["env"]
        .as_array_mut()
        .unwrap()
        .extend(variables.map(|(name, value)| json!({"name": name, "value": value})));
    let experiment = sandbox.submit(&manifest);
    experiment.succeeds();
    experiment.wait_for("the Experiment's own ending", || server.runs()["tour"]["status"] == "FINISHED");

    let runs = server.runs();
    assert_eq!(states(&runs), json!({"tour": "FINISHED", "tour-0": "FINISHED", "tour-1": "FINISHED"}));
    for (trial, gain) in [("tour-0", 1.0), ("tour-1", 2.0)] {
        let points = json!([[1, gain], [2, 2.0 * gain]]);
        assert_eq!([&runs[trial]["metrics"]["own"], &runs[trial]["metrics"]["total"]], [&points; 2]);
        assert_eq!(runs[trial]["params"], json!({"gain": format!("{gain:.2}"), "config/gain": format!("{gain}")}));
    }
    // The trial, its W&B run and its process.
    let notes = sandbox.gates.notes("runs");
    let distinct =
        |column| notes.iter().map(|note| note.split(' ').nth(column).unwrap()).collect::<BTreeSet<_>>().len();
    assert_eq!((notes.len(), [0, 1, 2].map(distinct)), (3, [2, 2, 2]), "{notes:?}");
    assert!(notes.iter().all(|note| note.split(' ').nth(1).unwrap().ends_with(&note[..6])), "{notes:?}");
}
