//! A pass's writes, against the real API server.

use std::{sync::Arc, time::Duration};

use cultivar_api::{EXPERIMENT_LABEL, Experiment, Trial, guard::Guard};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ObjectReference, Pod},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    core::Status,
};
use serde_json::json;

use super::Operator;
use crate::{
    pass::{Cluster, WriteError},
    plan::{Event, NAMESPACE_TERMINATING, QUOTA_EXCEEDED},
    view::Obstacle,
};

/// The client retries by itself and has no deadline of its own.
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);

impl Operator {
    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, object: &K) -> Api<K> {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }

    /// A Trial of this name exists. If it can be read and has the Experiment's label, the watch will bring it or its
    /// deletion.
    async fn explain_conflict(&self, trial: &Trial) -> WriteError {
        let (name, namespace) = (trial.name_any(), trial.namespace().unwrap_or_default());
        let api = Api::<Guard<Trial>>::namespaced(self.client.clone(), &namespace);
        let flaw = match call(api.get(&name)).await {
            Ok(Guard(Err(unreadable))) => format!("can't be read ({})", unreadable.error),
            Ok(holder) if holder.labels().get(EXPERIMENT_LABEL) != trial.labels().get(EXPERIMENT_LABEL) => {
                "is not this Experiment's".to_owned()
            }
            _ => return WriteError::Stale,
        };
        WriteError::Refused(Obstacle::new("NameTaken", format!("a Trial called {name} exists and {flaw}; delete it")))
    }
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, WriteError> {
    match tokio::time::timeout(WRITE_TIMEOUT, request).await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(kube::Error::Api(status))) => Err(classify(&status)),
        Ok(Err(error)) => Err(WriteError::Unknown(error.to_string())),
        Err(_) => Err(WriteError::Unknown("the API server did not answer in time".to_owned())),
    }
}

fn classify(status: &Status) -> WriteError {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let reason = match status.code {
        404 | 409 => return WriteError::Stale,
        403 if causes.any(|cause| cause.reason == NAMESPACE_TERMINATING) => NAMESPACE_TERMINATING,
        // With the space, because the message also quotes the object's name.
        403 if status.message.contains(" quota") => QUOTA_EXCEEDED,
        400 | 403 | 413 | 422 => "WriteRefused",
        _ => return WriteError::Unknown(status.message.clone()),
    };
    WriteError::Refused(Obstacle::new(reason, &status.message))
}

impl Cluster for Operator {
    async fn create_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        match call(self.api(trial).create(&PostParams::default(), trial)).await {
            Err(WriteError::Stale) => Err(self.explain_conflict(trial).await),
            created => Ok(self.memory.trials.written(created?)),
        }
    }

    async fn replace_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        Ok(self
            .memory
            .trials
            .written(call(self.api(trial).replace(&trial.name_any(), &PostParams::default(), trial)).await?))
    }

    async fn replace_trial_status(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let written = call(self.api(trial).replace_status(&trial.name_any(), &PostParams::default(), trial)).await?;
        Ok(self.memory.trials.written(written))
    }

    async fn create_pod(&self, pod: &Pod) -> Result<Arc<Pod>, WriteError> {
        Ok(self.memory.pods.written(call(self.api(pod).create(&PostParams::default(), pod)).await?))
    }

    async fn delete_pod(&self, pod: &Pod) -> Result<Option<Arc<Pod>>, WriteError> {
        let params = DeleteParams::default().preconditions(Preconditions { uid: pod.uid(), resource_version: None });
        let grace_period_seconds =
            pod.metadata.deletion_grace_period_seconds.and_then(|seconds| seconds.try_into().ok());
        let params = DeleteParams { grace_period_seconds, ..params };
        match call(self.api(pod).delete(&pod.name_any(), &params)).await {
            Ok(result) => Ok(result.left().map(|terminating| self.memory.pods.written(terminating))),
            Err(WriteError::Stale) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn replace_status(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        Ok(self
            .memory
            .experiments
            .written(call(self.api(of).replace_status(&of.name_any(), &PostParams::default(), of)).await?))
    }

    async fn set_finalizers(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        let patch = json!({"metadata": {"resourceVersion": of.resource_version(), "finalizers": of.finalizers()}});
        let written = call(self.api(of).patch(&of.name_any(), &PatchParams::default(), &Patch::Merge(patch))).await?;
        Ok(self.memory.experiments.written(written))
    }

    fn announce(&self, regarding: ObjectReference, event: Event) {
        self.events.publish(regarding, event);
    }
}
