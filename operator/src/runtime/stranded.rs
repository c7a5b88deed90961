//! Replaces worker pods that may never connect, because they were made under other settings of the chart.
//!
//! Deleting a pod is an interrupt like any other: it saves without the operator, and its trial resumes from the store.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

use super::Operator;
use crate::{
    pass::Cluster,
    view::{Installation, PodExt},
    worker_pod::INSTALLER,
};

const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// Returns when none is left. It isn't repeated: all later pods are this leader's own.
pub async fn replace(operator: &Operator, installation: &Installation) {
    let mut stranded = operator.memory.pods.all();
    stranded.retain(|pod| !pod.is_terminating() && is_stranded(pod, installation));
    while !stranded.is_empty() {
        for pod in std::mem::take(&mut stranded) {
            let (namespace, name) = (pod.metadata.namespace.as_deref(), pod.name());
            match operator.delete_pod(&pod).await {
                Ok(_) => {
                    tracing::warn!(namespace, name, "deleted a pod that was made for another key, address or image");
                }
                Err(error) => {
                    tracing::warn!(namespace, name, %error, "could not delete a pod that can't connect");
                    stranded.push(pod);
                }
            }
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

fn is_stranded(pod: &Pod, installation: &Installation) -> bool {
    calls_elsewhere(pod, installation) || awaits_another_agent(pod, installation)
}

/// The agent's image or pull secrets may have been corrected. Such a pod has run nothing, so replacing it costs nothing,
/// unless it has a place in a queue.
fn awaits_another_agent(pod: &Pod, installation: &Installation) -> bool {
    let Some(spec) = pod.spec.as_ref().filter(|spec| spec.scheduling_gates.iter().flatten().next().is_none()) else {
        return false;
    };
    let image = spec.init_containers.iter().flatten().find(|it| it.name == INSTALLER).and_then(|it| it.image.as_ref());
    let has_secret = |name: &String| spec.image_pull_secrets.iter().flatten().any(|secret| secret.name == *name);
    let current =
        image == Some(&installation.agent_image) && installation.agent_image_pull_secrets.iter().all(has_secret);
    let pulled = pod.containers().any(|container| container.name == INSTALLER && !container.image_id.is_empty());
    pod.phase() == "Pending" && !current && !pulled
}

fn calls_elsewhere(pod: &Pod, installation: &Installation) -> bool {
    pod.setup().is_some_and(|setup| {
        setup["operator"] != installation.address || setup["operatorCertificate"] != installation.certificate
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(image: &str, image_id: &str) -> Pod {
        let spec = json!({"containers": [], "initContainers": [{"name": INSTALLER, "image": image}]});
        let status = json!({"name": INSTALLER, "image": image, "imageID": image_id, "ready": false, "restartCount": 0});
        serde_json::from_value(json!({"spec": spec, "status": {"initContainerStatuses": [status]}})).unwrap()
    }

    #[test]
    fn correcting_the_agents_image_replaces_only_the_pods_that_never_got_one() {
        let mut installation = Installation { agent_image: "agent:2".into(), ..Installation::default() };
        assert!(is_stranded(&pod("agnet:2", ""), &installation));
        assert!(!is_stranded(&pod("agent:1", "sha256:1"), &installation));
        assert!(!is_stranded(&pod("agent:2", ""), &installation));

        installation.agent_image_pull_secrets.push("registry".into());
        assert!(is_stranded(&pod("agent:2", ""), &installation));
        assert!(!is_stranded(&pod("agent:2", "sha256:2"), &installation));
    }
}
