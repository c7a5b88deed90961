//! The operator dies, stays away, or hands over to another.

use std::collections::BTreeSet;

use cultivar_e2e::{Backend, Json, Sandbox, operator, run, signal_container, wait_for};
use serde_json::{Value, json};

use super::{assert_nothing_lost, assert_whole_history, name, noted, stepper, uids, wait_for_hold};

/// Objects that the API server accepts and the operator can't read: nested too deep, or with times beyond its clock.
fn add_unreadable_objects(sandbox: &Sandbox) {
    let deep = sandbox.manifest("deep", "{suspend: true, parameters: [{name: a, value: DEEP}]}", "").to_string();
    sandbox.apply(&deep.replace(r#""DEEP""#, &format!("{}{}", "[".repeat(200), "]".repeat(200))));
    sandbox.start("odd", "suspend: true", "");
    let metadata = json!({"name": "odd-one", "labels": {"cultivar.dev/experiment": "odd"}});
    let trial = json!({"apiVersion": "cultivar.dev/v1alpha1", "kind": "Trial", "metadata": metadata, "spec": {}});
    sandbox.apply(&trial.to_string());
    let counts = "phase: Pending, iteration: 0, attempts: 0, failures: 0, clones: 0, run: 0,";
    for (object, required) in [("ctrial/odd-one", counts), ("cexp/odd", "")] {
        let patch = format!("--patch=status: {{{required} startTime: '9999-12-31T23:59:59Z'}}");
        sandbox.kubectl(&["patch", object, "--subresource=status", "--type=merge", &patch]);
    }
}

#[test]
fn training_commits_and_rounds_outlast_the_operators_death_and_absence_and_objects_that_it_cannot_read() {
    let sandbox = Sandbox::alone(Backend::S3, "away");
    add_unreadable_objects(&sandbox);
    let script = "hold 3; if first_time_at 8; then block; fi";
    let steady = sandbox.start("steady", "stop: {iterations: 9}", &stepper(script));
    let round = sandbox.start(
        "round",
        "
        objective: {metric: score, mode: Maximize}
        search: {samples: 3}
        scheduler: {pbt: {interval: 2}}
        stop: {iterations: 4}
        ",
        r#"
        note "runs-$index" "$(hostname) from $i"
        while next; do
          [ "$index $i" != "2 2" ] || gate last
          [ "$i" != 4 ] || gate "end-$index"
          report --checkpoint "$state" score="$index"
        done
        "#,
    );
    wait_for_hold(&steady, 0, 1, 3);
    steady.wait_for("status to name the second checkpoint", || {
        steady.trial(0)["status"]["checkpoint"].as_str().is_some_and(|folder| folder.ends_with('2'))
    });
    round.wait_for("two members at the barrier", || round.at_barrier() == 2);
    let pods = uids(&round.pods());

    operator::kill();
    let absence = operator::scale(0);
    sandbox.gates.open("steady-0-at-3");
    sandbox.gates.open("last");
    wait_for_hold(&steady, 0, 1, 8);
    steady.wait_for("five more commits", || steady.saved_iterations(0).contains(&7));
    round.wait_for("the last member's commit", || round.saved_iterations(2).contains(&2));
    let stale = &steady.trial(0)["status"];
    assert_eq!(stale["iteration"], 2);
    assert_eq!(sandbox.store.json(&format!("{}/manifest.json", stale["checkpoint"].text()))["iteration"], 2);
    signal_container(&steady.pod(0), "KILL");
    drop(absence);

    steady.succeeds();
    assert_eq!(noted(&sandbox, "started", "steady-0", 0), [0, 7], "the store decides, whatever status says");
    assert_whole_history(&sandbox, &steady, 0, 9);
    assert_eq!(steady.saved_iterations(0), [9]);

    let ends = ["end-0", "end-1", "end-2"];
    for gate in ends {
        round.wait_for_gate(gate);
    }
    assert_eq!(uids(&round.pods()), pods);
    for gate in ends {
        sandbox.gates.open(gate);
    }
    round.succeeds();
    for (index, clones) in [1, 0, 0].into_iter().enumerate() {
        let status = &round.trial(index)["status"];
        assert_eq!((status["attempts"].count(), status["clones"].count()), (1, clones), "{status}");
        assert_eq!(sandbox.gates.notes(&format!("runs-{index}")).len() as u64, 1 + clones);
    }
    let log = operator::log();
    for (kind, name) in [("Experiment", "odd"), ("Trial", "odd-one"), ("Experiment", "deep")] {
        let is_about_it =
            |line: &&Value| line["kind"] == kind && line["namespace"] == *sandbox.namespace && line["name"] == name;
        let complaint = log.iter().find(is_about_it).unwrap_or_else(|| panic!("nothing about {name} in {log:?}"));
        assert_eq!(complaint["message"], "ignoring an object that can't be read");
    }
}

#[test]
fn a_standby_takes_over_a_stalled_leaders_agents_and_no_grid_point_is_repeated_when_that_wakes() {
    let sandbox = Sandbox::alone(Backend::Pvc, "failover");
    let _replicas = operator::scale(2);
    let experiment = sandbox.start(
        "grid",
        "
        parameters: [{name: a, grid: [1, 2, 3]}, {name: b, grid: [1, 2, 3]}]
        search: {points: [{a: 2, b: 3}]}
        parallelism: 2
        ",
        r#"note points "$PARAM_a $PARAM_b"; gate first; report step=1; gate finish"#,
    );
    experiment.wait_for("two trials", || sandbox.gates.notes("points").len() == 2);
    let stalled = operator::leader();
    wait_for("the standby to be ready", || operator::ready().len() == 2);

    // It wakes with a cache that has two Trials, and the news that there is room for nine.
    let stall = operator::stall(&stalled);
    experiment.patch("parallelism: 9");
    experiment.wait_for("the standby to make the other trials", || experiment.trials().len() == 9);
    let successor = operator::leader();
    assert_ne!(name(&successor), name(&stalled));
    sandbox.gates.open("first");
    experiment.wait_for("the first two agents to come over too", || {
        experiment.trials().iter().all(|trial| trial["status"]["iteration"] == 1)
    });
    drop(stall);
    wait_for("the old leader to stand by", || {
        operator::ready().len() == 2 && operator::metrics(&stalled)["cultivar_leader"] == "0"
    });
    sandbox.gates.open("finish");

    assert_eq!(experiment.succeeds()["trials"]["total"], 9);
    let points = sandbox.gates.notes("points");
    assert_eq!((points.len(), BTreeSet::from_iter(&points).len()), (9, 9), "{points:?}");
    let trials = experiment.trials();
    assert_eq!(trials[0]["spec"]["parameters"], json!({"a": 2, "b": 3}));
    assert!(trials.iter().all(|trial| trial["status"]["attempts"] == 1), "{trials:?}");
}

#[test]
fn a_deleted_key_is_put_back_and_an_uninstall_that_loses_it_costs_the_pods_but_no_work() {
    let sandbox = Sandbox::alone(Backend::Pvc, "uninstall");
    let experiment = sandbox.start("kept", "{stop: {iterations: 5}, checkpoints: {every: 0}}", &stepper("hold 3"));
    wait_for_hold(&experiment, 0, 1, 3);
    let pods = uids(&experiment.pods());
    let on_key = |verb, option| run("kubectl", &[verb, operator::NAMESPACE, "secret/cultivar-operator", option]);
    let key = on_key("get", "--output=jsonpath={.data}");
    on_key("delete", "--wait=false");
    wait_for("the Secret to be back", || !on_key("get", "--ignore-not-found").is_empty());
    assert!(on_key("get", "--output=jsonpath={.data}") == key, "the key has changed");

    let reinstall = operator::reinstall_later();
    run("helm", &["uninstall", operator::NAMESPACE, "cultivar"]);
    wait_for("the operator to go", || operator::pods().is_empty());
    assert_eq!((experiment.trials().len(), uids(&experiment.pods())), (1, pods), "uninstalling takes nothing away");
    on_key("delete", "--wait=false");
    drop(reinstall);

    experiment.succeeds();
    assert_eq!(noted(&sandbox, "started", "kept-0", 0), [0, 3], "the pod that trusted the lost key saved as it went");
    assert_nothing_lost(&sandbox, &experiment, 0, 1, 5);
}
