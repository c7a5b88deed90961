//! What managed clusters do to pods: taints, autoscalers, injected sidecars and restored backups.

use cultivar_e2e::{Backend, Json, Sandbox, Undo, merge, run, signal_container, wait_for, yaml};
use serde_json::{Value, json};

use super::Gpus;
use crate::resilience::pod_spec;

#[test]
fn a_helper_reaches_a_tainted_gpu_pool_or_goes_where_it_is_told() {
    let sandbox = Sandbox::alone(Backend::Pvc, "tainted");
    let gpus = Gpus::advertise(&sandbox, [0, 1]);
    let taint = format!("{}=present:NoSchedule", gpus.resource);
    run("kubectl", &["taint", "node", "node2", &taint]);
    let _undo = Undo::with("kubectl", &["taint", "node", "node2", &format!("{taint}-")]);
    let mut manifest = sandbox.manifest("tour", "{}", "report done=1");
    gpus.request(&mut manifest, 1);
    pod_spec(&mut manifest)["nodeSelector"] = json!({"kubernetes.io/hostname": "node2"});
    let experiment = sandbox.submit(&manifest);
    experiment.succeeds();

    for (placement, node) in [("null", "node2"), ("{nodeSelector: {kubernetes.io/hostname: node1}}", "node1")] {
        experiment.patch(&format!("workers: {{helper: {placement}}}"));
        let rows = run("kubectl", &["cultivar", "export", "tour", "--namespace", &sandbox.namespace]);
        assert_eq!(rows.lines().count(), 2);
        let is_helper_there =
            |pod: &Value| pod["metadata"]["labels"]["cultivar.dev/helper"] == "true" && pod["spec"]["nodeName"] == node;
        experiment.wait_for("a helper on that node", || experiment.pods().iter().any(is_helper_there));
    }
}

/// A pod lists its containers' statuses by name, and `signal_container` takes the first.
fn add_stubborn_sidecar(manifest: &mut Value) {
    let sidecar =
        yaml(r#"{name: watcher, image: "localhost/busybox:dev", command: [sh, -c, "trap '' TERM; sleep 9999"]}"#);
    pod_spec(manifest)["containers"].as_array_mut().unwrap().push(sidecar);
    pod_spec(manifest)["terminationGracePeriodSeconds"] = 3600.into();
}

#[test]
fn a_trainer_that_is_killed_beside_a_sidecar_fails_its_trial_and_its_pod_goes() {
    let sandbox = Sandbox::new("widow");
    let mut manifest = sandbox.manifest("tour", "failures: {retries: 0}", "gate end; report done=1");
    add_stubborn_sidecar(&mut manifest);
    let experiment = sandbox.submit(&manifest);
    experiment.wait_for_gate("end");
    experiment.wait_for("both containers to show", || experiment.pod(0)["status"]["phase"] == "Running");

    signal_container(&experiment.pod(0), "KILL");
    let failure = experiment.wait_for_trial_event(0, "Failed").remove(0);
    assert!(failure.contains("container trainer") && failure.contains("was killed"), "{failure}");
    wait_for("the pod to go, long before its hour of grace is over", || experiment.pods().is_empty());
}

#[test]
fn a_sidecar_that_ignores_sigterm_keeps_no_finished_pod_and_a_copy_with_no_owner_goes() {
    let sandbox = Sandbox::new("sidecar");
    let mut manifest = sandbox.manifest("tour", "{}", "gate end; report done=1");
    add_stubborn_sidecar(&mut manifest);
    let experiment = sandbox.submit(&manifest);
    experiment.wait_for_gate("end");

    // As Velero restores one.
    let mut copy = experiment.pod(0);
    let owner = json!({"name": "restored", "ownerReferences": null, "uid": null, "resourceVersion": null, "managedFields": null});
    merge(&mut copy, json!({"metadata": owner, "status": null, "spec": {"terminationGracePeriodSeconds": 1}}));
    sandbox.try_kubectl(&["create", "--filename=-"], &copy.to_string()).unwrap();
    experiment.wait_for("the copy to go", || experiment.pods().iter().all(|pod| pod["metadata"]["name"] != "restored"));

    sandbox.gates.open("end");
    experiment.succeeds();
    experiment.wait_for("the pod to go, long before its hour of grace is over", || experiment.pods().is_empty());
    assert_eq!(experiment.trial(0)["status"]["attempts"].count(), 1);
}
