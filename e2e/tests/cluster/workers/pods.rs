//! Trials that can't, or mustn't, have another's pods.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_e2e::{Json, Sandbox};
use serde_json::json;

use crate::resilience::pod_spec;

#[test]
fn without_reuse_each_trial_finds_a_new_pod() {
    let sandbox = Sandbox::new("never");
    let script = r#"note found "$(ls /dev/shm | wc -l)"; touch /dev/shm/mine; report score=1"#;
    let experiment = sandbox.start("never", "{search: {samples: 3}, parallelism: 1, workers: {reuse: Never}}", script);

    experiment.succeeds();
    assert_eq!(sandbox.gates.notes("found"), ["0"; 3]);
}

#[test]
fn parameters_in_the_image_and_resources_give_a_trial_pods_to_match_also_after_a_clone() {
    let sandbox = Sandbox::new("variants");
    // The better member has the most memory, so the clone can't stay where it is.
    let spec = "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: image, value: busybox}, {name: memory, grid: [64, 96]}]
        scheduler: {pbt: {}}
        stop: {iterations: 2}
    ";
    let script = r#"
        while next; do
          note pods "$index $i $PARAM_memory $MEMORY"
          report --checkpoint "$state" score="$PARAM_memory"
        done
    "#;
    let mut manifest = sandbox.manifest("sizes", spec, script);
    let container = &mut pod_spec(&mut manifest)["containers"][0];
    container["image"] = json!("localhost/${params.image}:dev");
    container["resources"] = json!({"requests": {"memory": "${params.memory}Mi"}});
    let request = json!({"resourceFieldRef": {"resource": "requests.memory", "divisor": "1Mi"}});
    container["env"] = json!([{"name": "MEMORY", "valueFrom": request}]);
    let experiment = sandbox.submit(&manifest);

    experiment.succeeds();
    let mut seen = sandbox.gates.notes("pods");
    seen.sort();
    assert_eq!(seen, ["0 1 64 64", "0 2 96 96", "1 1 96 96", "1 2 96 96"]);
    assert_eq!(experiment.events("ProgressLost"), [""; 0]);
}

#[test]
fn naming_a_queue_makes_each_group_a_kueue_pod_group_that_may_wait_without_being_stuck() {
    let sandbox = Sandbox::new("kueue");
    let mut manifest = sandbox.manifest("queued", "{search: {samples: 2}, workers: {replicas: 2}}", "report score=1");
    manifest["metadata"]["labels"] = json!({"kueue.x-k8s.io/queue-name": "research"});
    // As Kueue's webhook would.
    pod_spec(&mut manifest)["schedulingGates"] = json!([{"name": "kueue.x-k8s.io/admission"}]);
    let experiment = sandbox.submit(&manifest);
    let pod_groups = || {
        experiment.wait_for("four pods", || experiment.pods().len() == 4);
        let mut sizes = BTreeMap::<String, usize>::new();
        for pod in experiment.pods() {
            let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
            assert_eq!(labels["kueue.x-k8s.io/queue-name"], "research");
            assert_eq!(annotations["kueue.x-k8s.io/pod-group-total-count"], "2");
            assert_eq!(annotations["kueue.x-k8s.io/retriable-in-group"], "false");
            *sizes.entry(labels["kueue.x-k8s.io/pod-group-name"].text().to_owned()).or_default() += 1;
        }
        assert_eq!(sizes.values().copied().collect::<Vec<_>>(), [2, 2]);
        sizes.into_keys().collect::<BTreeSet<_>>()
    };

    let first = pod_groups();
    experiment.wait_for_phase("Pending");
    assert!(experiment.condition("Stuck").is_null());

    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");
    experiment.patch("suspend: false");
    assert!(pod_groups().is_disjoint(&first));
}
