//! A node is drained, or cut off.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, cordon, operator, partition, run, wait_for};
use serde_json::json;

use super::{assert_nothing_lost, assert_says, assert_whole_history, name, noted, stepper, wait_for_hold};

fn other_node(node: &str) -> &'static str {
    if node == "node1" { "node2" } else { "node1" }
}

/// Its pods start on `node`, and may go anywhere later.
fn start_on<'a>(sandbox: &'a Sandbox, node: &str, spec: &str, script: &str) -> Experiment<'a> {
    let _elsewhere = cordon(other_node(node));

    let experiment = sandbox.start("run", spec, script);
    experiment.wait_for("the trial to start", || !noted(sandbox, "started", "run-0", 0).is_empty());
    experiment
}

#[test]
fn draining_the_node_of_both_the_operator_and_a_trial_loses_nothing() {
    let sandbox = Sandbox::alone(Backend::S3, "drain");
    let leader = operator::leader();
    let node = leader["spec"]["nodeName"].text();
    let spec = "{stop: {iterations: 5}, checkpoints: {every: 100}, failures: {retries: 0}, workers: {replicas: 2}}";
    let experiment = start_on(&sandbox, node, spec, &stepper("hold 3"));
    wait_for_hold(&experiment, 0, 2, 3);

    // The label spares whatever else a developer has on this cluster.
    let label = format!("drain={}", sandbox.namespace);
    sandbox.kubectl(&["label", "pods", "--all", &label]);
    run("kubectl", &["label", "--namespace=cultivar-system", "pod", name(&leader), &label]);
    let _drained = cordon(node);
    run("kubectl", &["drain", node, "--delete-emptydir-data", "--pod-selector", &label, "--timeout=5m"]);

    experiment.succeeds();
    assert_ne!(operator::leader()["spec"]["nodeName"], node);
    assert_nothing_lost(&sandbox, &experiment, 0, 2, 5);
}

#[test]
fn a_trial_leaves_a_partitioned_node_and_the_pod_that_comes_back_changes_nothing() {
    let on_claim = Sandbox::alone(Backend::Pvc, "partition");
    let on_bucket = on_claim.beside(Backend::S3, "partition");
    let node = other_node(operator::leader()["spec"]["nodeName"].text());
    let spec = "{stop: {iterations: 6}, failures: {retries: 0}}";
    let script = stepper(
        r#"
        if first_time_at 3; then
          gate zombie
          echo zombie >>"$state/zombie"
        fi
        if [ -e "$state/zombie" ]; then echo zombie >author; else echo heir >author; fi
        "#,
    );
    let runs = [&on_claim, &on_bucket].map(|sandbox| (sandbox, start_on(sandbox, node, spec, &script)));
    for (_, experiment) in &runs {
        experiment.wait_for_gate("zombie");
        experiment.wait_for("the second commit", || experiment.saved_iterations(0) == [2]);
    }

    let cut = partition(node);
    let stores = runs.each_ref().map(|(sandbox, experiment)| {
        experiment.succeeds();
        let status = &experiment.trial(0)["status"];
        assert_eq!((&status["attempts"], &status["failures"]), (&json!(2), &json!(0)), "{status}");
        assert_says(&experiment.wait_for_event("Disrupted")[0], &["stopped answering"]);
        assert_whole_history(sandbox, experiment, 0, 6);
        sandbox.store.contents(&experiment.folder(0))
    });

    // A claim is a host folder here, so that zombie reaches its store at once, and the other after the healing.
    for (sandbox, _) in &runs {
        sandbox.gates.open("zombie");
        wait_for("the zombie's step", || noted(sandbox, "trained", "run-0", 0).len() > 6);
    }
    drop(cut);
    for ((sandbox, experiment), before) in runs.iter().zip(stores) {
        experiment.wait_for("the zombie to end", || experiment.pods().is_empty());
        sandbox.store.assert_unchanged(&experiment.folder(0), &before);
        assert_eq!(experiment.status()["phase"], "Succeeded");
    }
}
