//! Turns the template into that of a helper pod, which needs the store and no GPU.

use std::collections::BTreeSet;

use cultivar_api::HelperPlacement;
use k8s_openapi::api::core::v1::{PodSpec, Toleration};

use super::{cpu_and_memory, trainer};

/// The beginnings of the labels by which GKE, NVIDIA's operator, EKS, Karpenter and AKS mark a GPU node.
const GPU_LABELS: [&str; 6] = [
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-gpu-",
    "nvidia.com/",
    "k8s.amazonaws.com/accelerator",
    "karpenter.k8s.aws/instance-gpu-",
    "kubernetes.azure.com/accelerator",
];

/// A queue may send it to GPU nodes whatever it asks for.
pub fn adapt(spec: &mut PodSpec, placement: Option<&HelperPlacement>, is_queued: bool) {
    if let Some(HelperPlacement { node_selector, tolerations }) = placement {
        (spec.node_selector, spec.tolerations) = (Some(node_selector.clone()), Some(tolerations.clone()));
        (spec.affinity, spec.node_name, spec.topology_spread_constraints) = (None, None, None);
    } else {
        keep_schedulable(spec, is_queued);
    }
    // Only GPU nodes have its handler.
    spec.runtime_class_name.take_if(|class| class.starts_with("nvidia"));
    spec.containers.truncate(1);
    (spec.init_containers, spec.resource_claims) = (None, None);
    // The API server refuses such a volume in a pod that doesn't ask for its pages.
    for volume in spec.volumes.iter_mut().flatten().filter_map(|volume| volume.empty_dir.as_mut()) {
        volume.medium.take_if(|medium| medium.starts_with("HugePages"));
    }
    let container = trainer(spec);
    container.resources = container.resources.as_ref().map(cpu_and_memory);
    (container.command, container.args, container.lifecycle) = (None, None, None);
    (container.liveness_probe, container.readiness_probe, container.startup_probe) = (None, None, None);
}

fn keep_schedulable(spec: &mut PodSpec, is_queued: bool) {
    // A folder of the node's may be on the GPU nodes alone.
    if spec.volumes.iter().flatten().all(|volume| volume.host_path.is_none())
        && let Some(selector) = &mut spec.node_selector
    {
        let is_gke = selector.contains_key(GPU_LABELS[0]);
        selector.retain(|label, _| GPU_LABELS.iter().all(|start| !label.starts_with(start)));
        // GKE always has untainted nodes, and Autopilot refuses the toleration in a pod without a GPU.
        if is_gke && selector.is_empty() && spec.affinity.is_none() && !is_queued {
            return;
        }
    }
    // A cluster adds these tolerations only to a pod that asks for the resource, which a helper doesn't.
    let limits = spec.containers.iter().filter_map(|container| container.resources.as_ref()?.limits.as_ref()).flatten();
    let extended: BTreeSet<_> = limits.map(|(name, _)| name.clone()).filter(|name| name.contains('/')).collect();
    for name in extended {
        let (operator, effect) = (Some("Exists".to_owned()), Some("NoSchedule".to_owned()));
        spec.tolerations.get_or_insert_default().push(Toleration {
            key: Some(name),
            operator,
            effect,
            ..Toleration::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn helper(volume: &Value, placement: Value) -> Value {
        let template = json!({
            "containers": [{"name": "t", "resources": {"limits": {"nvidia.com/gpu": "1", "hugepages-2Mi": "8Mi"}}}],
            "nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4", "zone": "a"},
            "affinity": {}, "volumes": [volume],
        });
        let mut spec = serde_json::from_value(template).unwrap();
        adapt(&mut spec, serde_json::from_value::<Option<HelperPlacement>>(placement).unwrap().as_ref(), false);
        let spec = json!(spec);
        json!([spec["nodeSelector"], spec["tolerations"], spec["affinity"], spec["volumes"][0]["emptyDir"]])
    }

    #[test]
    fn a_helper_that_nothing_ties_to_gkes_gpu_nodes_has_neither_their_toleration_nor_their_runtime() {
        let template = json!({
            "containers": [{"name": "t", "resources": {"limits": {"nvidia.com/gpu": "1"}}}],
            "nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}, "runtimeClassName": "nvidia",
        });
        let mut spec = serde_json::from_value(template).unwrap();
        adapt(&mut spec, None, false);
        assert_eq!((spec.tolerations, spec.runtime_class_name), (None, None));
    }

    #[test]
    fn a_helper_may_use_a_gpu_node_and_asks_for_none_unless_it_needs_its_disk() {
        let pages = json!({"name": "v", "emptyDir": {"medium": "HugePages"}});
        let tolerates = json!([{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]);
        assert_eq!(helper(&pages, Value::Null), json!([{"zone": "a"}, tolerates, {}, {}]));
        assert_eq!(
            helper(&json!({"name": "v", "hostPath": {"path": "/d"}}), Value::Null)[0].as_object().unwrap().len(),
            2
        );
        assert_eq!(helper(&pages, json!({"nodeSelector": {"pool": "cpu"}})), json!([{"pool": "cpu"}, [], null, {}]));
    }
}
