//! Which of an Experiment's pods can be read through, and why one can't.

use cultivar_api::{GROUP_LABEL, HELPER_LABEL};
use cultivar_protocol::pod::{SETUP_VAR, Setup};
use k8s_openapi::api::core::v1::{Container, Pod};
use kube::ResourceExt;

use crate::cluster::name;

/// The kubelet goes on trying, but only a person can put these right.
const HOPELESS: [&str; 4] = ["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"];

pub struct Obstacle {
    pub message: String,
    pub is_hopeless: bool,
}

/// Not simply the first, since a service mesh may have put its own ahead.
fn container_with_setup(pod: &Pod) -> Option<(&Container, &str)> {
    pod.spec.as_ref()?.containers.iter().find_map(|container| {
        let setup = container.env.as_ref()?.iter().find(|variable| variable.name == SETUP_VAR)?;
        Some((container, setup.value.as_deref()?))
    })
}

pub fn agent_container(pod: &Pod) -> Option<&str> {
    container_with_setup(pod).map(|(container, _)| container.name.as_str())
}

/// Its agent runs, though perhaps not for long.
pub fn is_running(pod: &Pod) -> bool {
    let mut containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let agent = containers.find(|container| Some(container.name.as_str()) == agent_container(pod));
    agent.and_then(|agent| agent.state.as_ref()?.running.as_ref()).is_some()
}

pub fn is_leaving(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

pub fn is_helper(pod: &Pod) -> bool {
    pod.labels().contains_key(HELPER_LABEL)
}

/// By the pod's own shape, which the spec may have moved on from.
fn has_rank(pod: &Pod, group: &str, rank: u32) -> bool {
    let setup = container_with_setup(pod).and_then(|(_, setup)| serde_json::from_str::<Setup>(setup).ok());
    pod.labels().get(GROUP_LABEL).is_some_and(|label| label == group)
        && setup.is_some_and(|setup| setup.shape.ranks_in(setup.index).contains(&rank))
}

pub fn running_rank<'a>(pods: &'a [Pod], group: &str, rank: u32) -> Option<&'a Pod> {
    pods.iter().find(|pod| has_rank(pod, group, rank) && is_running(pod))
}

/// Why the pod isn't running, if it says.
pub fn obstacle(pod: &Pod) -> Option<Obstacle> {
    let status = pod.status.as_ref()?;
    let containers = [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten();
    let waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let unscheduled =
        status.conditions.iter().flatten().filter(|it| it.type_ == "PodScheduled" && it.status == "False");
    let (reason, message) = (waiting.map(|waiting| (&waiting.reason, &waiting.message)))
        .chain(unscheduled.map(|condition| (&condition.reason, &condition.message)))
        .chain([(&status.reason, &status.message)])
        .find_map(|(reason, message)| reason.as_deref().zip(message.as_deref()))?;
    let message = format!("the pod {} can't start: {reason}: {message}", name(pod));
    Some(Obstacle { message, is_hopeless: HOPELESS.contains(&reason) })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: &Value) -> Pod {
        let agent = json!({"name": "trainer", "env": [{"name": SETUP_VAR, "value": "{}"}]});
        let spec = json!({"containers": [{"name": "mesh"}, agent]});
        serde_json::from_value(json!({"metadata": {"name": "p"}, "spec": spec, "status": status})).unwrap()
    }

    fn container(name: &str, state: &Value) -> Value {
        json!({"name": name, "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0})
    }

    #[test]
    fn only_the_agents_container_counts_as_running() {
        let running = |name| pod(&json!({"containerStatuses": [container(name, &json!({"running": {}}))]}));
        assert!(is_running(&running("trainer")) && !is_running(&running("mesh")));
    }

    #[test]
    fn a_missing_image_is_hopeless_and_a_full_cluster_is_not() {
        let waiting =
            |state: Value| pod(&json!({"containerStatuses": [container("trainer", &json!({"waiting": state}))]}));
        assert!(obstacle(&waiting(json!({"reason": "PodInitializing"}))).is_none());
        assert!(obstacle(&waiting(json!({"reason": "ImagePullBackOff", "message": "gone"}))).unwrap().is_hopeless);
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"});
        let full = obstacle(&pod(&json!({"conditions": [condition]}))).unwrap();
        assert_eq!((full.message.as_str(), full.is_hopeless), ("the pod p can't start: Unschedulable: full", false));
    }
}
