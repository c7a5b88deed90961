//! Replaces worker pods that can never connect, because they were made for another key or address.
//!
//! Deleting a pod is an interrupt like any other: it saves without the operator, and its trial resumes from the store.

use std::time::Duration;

use cultivar_protocol::pod::SETUP_VAR;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::Operator;
use crate::{
    pass::Cluster,
    view::{Installation, PodExt},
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
                Ok(_) => tracing::warn!(namespace, name, "deleted a pod that was made for another TLS key or address"),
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
    // Not as a `Setup`, whose other fields are those of the release that made the pod.
    let setup = || {
        let mut variables = pod.spec.as_ref()?.containers.iter().flat_map(|container| container.env.iter().flatten());
        serde_json::from_str::<Value>(variables.rfind(|variable| variable.name == SETUP_VAR)?.value.as_ref()?).ok()
    };
    setup().is_some_and(|setup| {
        setup["operator"] != installation.address || setup["operatorCertificate"] != installation.certificate
    })
}
