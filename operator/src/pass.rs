//! One pass over one Experiment: each stage's plan is written before the next stage looks.

use std::sync::Arc;

use cultivar_api::{Experiment, Trial};
use cultivar_protocol::control::Down;
use futures::{StreamExt, stream};
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::Resource;

use crate::{
    plan::{self, Event, Step, Write},
    view::{Obstacle, View},
};

/// The Lease's renewals share the API server's queue with these writes.
const CONCURRENT_WRITES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The view was behind. The watch will bring what it lacked.
    #[error("the object has changed")]
    Stale,
    /// The API server won't take this write, now or later.
    #[error("{}", .0.message)]
    Refused(Obstacle),
    /// The write may or may not have happened.
    #[error("{0}")]
    Unknown(String),
}

/// The writes that a pass makes. Each carries the version or UID that it was decided on, and returns the result.
pub trait Cluster: Sync {
    fn create_trial(&self, trial: &Trial) -> impl Future<Output = Result<Arc<Trial>, WriteError>> + Send;
    fn replace_trial(&self, trial: &Trial) -> impl Future<Output = Result<Arc<Trial>, WriteError>> + Send;
    fn replace_trial_status(&self, trial: &Trial) -> impl Future<Output = Result<Arc<Trial>, WriteError>> + Send;
    fn create_pod(&self, pod: &Pod) -> impl Future<Output = Result<Arc<Pod>, WriteError>> + Send;
    /// Returns the pod if it is still terminating.
    fn delete_pod(&self, pod: &Pod) -> impl Future<Output = Result<Option<Arc<Pod>>, WriteError>> + Send;
    fn replace_status(&self, of: &Experiment) -> impl Future<Output = Result<Arc<Experiment>, WriteError>> + Send;
    fn set_finalizers(&self, of: &Experiment) -> impl Future<Output = Result<Arc<Experiment>, WriteError>> + Send;
    fn announce(&self, regarding: ObjectReference, event: Event);
}

/// Returns the messages for the agents, by pod UID. An unfinished pass returns none, so no report is acknowledged.
pub async fn run(cluster: &impl Cluster, view: &mut View) -> Result<Vec<(String, Down)>, WriteError> {
    for (_, stage) in plan::STAGES {
        match apply(cluster, view, stage(view)).await {
            Ok(()) => {}
            Err(WriteError::Refused(obstacle)) => {
                show_refusal(cluster, view, &obstacle).await;
                return Err(WriteError::Refused(obstacle));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(plan::orders(view))
}

/// A refusal would otherwise be visible only in the operator's log.
async fn show_refusal(cluster: &impl Cluster, view: &mut View, obstacle: &Obstacle) {
    let shown = |condition: &Condition| condition.message.starts_with(&obstacle.message);
    if !view.status().conditions.iter().any(shown) {
        view.obstacle = Some(obstacle.clone());
        if let Err(error) = apply(cluster, view, plan::summarize(view)).await {
            tracing::debug!(%error, "could not show a refusal in status");
        }
    }
}

enum Written {
    Trial(Arc<Trial>),
    Experiment(Arc<Experiment>),
    Pods { present: Vec<Arc<Pod>>, refusal: Option<Obstacle> },
    PodGone(Arc<Pod>),
    Refusal(Obstacle),
    Nothing,
}

async fn apply(cluster: &impl Cluster, view: &mut View, steps: Vec<Step>) -> Result<(), WriteError> {
    let experiment = &*view.experiment.clone();
    let writes = steps.into_iter().map(|Step { write, events }| async move {
        let written = match write {
            Some(write) => perform(cluster, experiment, write).await?,
            None => Written::Nothing,
        };
        Ok((written, events))
    });
    let results: Vec<Result<_, WriteError>> = stream::iter(writes).buffered(CONCURRENT_WRITES).collect().await;
    let mut outcome = Ok(());
    for result in results {
        match result {
            Ok((written, events)) => {
                take_in(view, written);
                for event in events {
                    announce(cluster, view, event);
                }
            }
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome
}

async fn perform(cluster: &impl Cluster, experiment: &Experiment, write: Write) -> Result<Written, WriteError> {
    Ok(match write {
        // The trials that exist must still be heard and answered, for instance when a quota allows no more.
        Write::CreateTrial(trial) => match cluster.create_trial(&trial).await {
            Err(WriteError::Refused(obstacle)) => Written::Refusal(obstacle),
            created => Written::Trial(created?),
        },
        Write::RestoreTrial(trial) => {
            Written::Trial(with_status(cluster, cluster.create_trial(&trial).await?, *trial).await?)
        }
        Write::UpdateTrial { old, new } => {
            let unchanged = old.spec == new.spec && old.metadata == new.metadata;
            let current = if unchanged { old } else { cluster.replace_trial(&new).await? };
            Written::Trial(with_status(cluster, current, *new).await?)
        }
        Write::CreatePods(pods) => create_pods(cluster, &pods).await?,
        Write::DeletePod(pod) => match cluster.delete_pod(&pod).await? {
            Some(terminating) => Written::Pods { present: vec![terminating], refusal: None },
            None => Written::PodGone(pod),
        },
        Write::SetStatus(status) => {
            let wanted = Experiment { status: Some(*status), ..experiment.clone() };
            Written::Experiment(cluster.replace_status(&wanted).await?)
        }
        Write::SetFinalizers(finalizers) => {
            let mut wanted = experiment.clone();
            wanted.metadata.finalizers = Some(finalizers);
            let mut written = cluster.set_finalizers(&wanted).await?;
            // When the last finalizer goes, the API server answers with the object as it was.
            Arc::make_mut(&mut written).metadata.finalizers = wanted.metadata.finalizers;
            Written::Experiment(written)
        }
    })
}

async fn with_status(cluster: &impl Cluster, current: Arc<Trial>, wanted: Trial) -> Result<Arc<Trial>, WriteError> {
    if current.status == wanted.status {
        return Ok(current);
    }
    cluster.replace_trial_status(&Trial { metadata: current.metadata.clone(), ..wanted }).await
}

/// A refused pod, such as one over quota, doesn't end the pass: the groups that exist must carry on.
async fn create_pods(cluster: &impl Cluster, pods: &[Pod]) -> Result<Written, WriteError> {
    let mut present = Vec::new();
    for pod in pods {
        match cluster.create_pod(pod).await {
            Ok(created) => present.push(created),
            Err(WriteError::Refused(obstacle)) => return Ok(Written::Pods { present, refusal: Some(obstacle) }),
            Err(error) => return Err(error),
        }
    }
    Ok(Written::Pods { present, refusal: None })
}

fn take_in(view: &mut View, written: Written) {
    match written {
        Written::Trial(trial) => view.put_trial(trial),
        Written::Experiment(experiment) => view.experiment = experiment,
        Written::Pods { present, refusal } => {
            for pod in present {
                view.put_pod(pod);
            }
            view.obstacle = refusal.or(view.obstacle.take());
        }
        Written::PodGone(gone) => view.pods.retain(|pod| pod.metadata.uid != gone.metadata.uid),
        Written::Refusal(obstacle) => view.obstacle = Some(obstacle),
        Written::Nothing => {}
    }
}

fn announce(cluster: &impl Cluster, view: &View, event: Event) {
    let regarding = match &event.trial {
        Some(name) => view.trial(name).map(|trial| trial.object_ref(&())),
        None => Some(view.experiment.object_ref(&())),
    };
    if let Some(regarding) = regarding {
        cluster.announce(regarding, event);
    }
}
