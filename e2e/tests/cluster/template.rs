//! The pod template is the user's.

use cultivar_e2e::{Json, Sandbox, merge, wait_for, yaml};
use serde_json::json;

/// Both nodes get one, so that only the affinity chooses between them.
fn advertise_gpus(sandbox: &Sandbox) {
    for node in ["node/node1", "node/node2"] {
        let patch = r#"--patch={"status": {"capacity": {"nvidia.com/gpu": "1"}}}"#;
        sandbox.kubectl(&["patch", node, "--subresource=status", patch]);
        wait_for("the kubelet to offer the GPU", || {
            sandbox.get(node)["status"]["allocatable"]["nvidia.com/gpu"] == "1"
        });
    }
}

#[test]
fn gpus_affinity_and_volumes_reach_the_pod_and_shared_memory_is_roomy() {
    let sandbox = Sandbox::new("template");
    advertise_gpus(&sandbox);
    sandbox.kubectl(&["create", "configmap", "data", "--from-literal=greeting=hello"]);
    let mut affinity = yaml(
        "
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node2]}]}]
        ",
    );
    let mut manifest = sandbox.manifest(
        "gpu",
        "workers: {template: {metadata: {labels: {team: vision}}}}",
        r#"gate look; report greeting="$(cat /data/greeting)""#,
    );
    let pod = &mut manifest["spec"]["workers"]["template"]["spec"];
    pod["affinity"] = affinity.clone();
    pod["volumes"] = json!([pod["volumes"][0], {"name": "data", "configMap": {"name": "data"}}]);
    let container = &mut pod["containers"][0];
    let mounts = json!([container["volumeMounts"][0], {"name": "data", "mountPath": "/data"}]);
    merge(container, json!({"volumeMounts": mounts, "resources": {"limits": {"nvidia.com/gpu": 1}}}));
    let experiment = sandbox.submit(&manifest);

    experiment.wait_for_gate("look");
    let pods = experiment.pods();
    let pod = pods.iter().find(|pod| pod["metadata"]["labels"]["team"] == "vision").expect("the template's label");
    let rules = &mut affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0];
    let architecture = json!({"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]});
    rules["matchExpressions"].as_array_mut().unwrap().push(architecture);
    assert_eq!(pod["spec"]["affinity"], affinity);
    assert_eq!(pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"], "true");
    assert_eq!(pod["spec"]["nodeName"], "node2");
    assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"], "1");
    // The runtime's own /dev/shm holds 64 MiB.
    let fill = "dd if=/dev/zero of=/dev/shm/tensor bs=1M count=80; stat -fc %T /dev/shm";
    assert_eq!(sandbox.exec(pod["metadata"]["name"].text(), fill).trim(), "tmpfs");

    sandbox.gates.open("look");
    experiment.succeeds();
    assert_eq!(experiment.trial(0)["status"]["metrics"]["greeting"], "hello");
}
