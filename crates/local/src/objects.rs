//! Stands in for the API server. Passes and the node take turns on one task, so no write is ever out of date.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use cultivar_api::{Experiment, Trial};
use cultivar_operator::{
    pass::{Cluster, WriteError},
    plan::Event,
    runtime::{
        cache::ExperimentKey,
        endpoint::{Host, Refusal},
        links::Links,
        memory::Memory,
    },
    view::Installation,
};
use cultivar_protocol::control::Hello;
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use kube::{Resource, ResourceExt};
use tokio::sync::{Notify, mpsc};

use crate::workspace::random_id;

pub struct Objects {
    pub memory: Memory,
    pub key: ExperimentKey,
    pub woken: Notify,
    /// Each pod's UID, by its token.
    pub tokens: Mutex<HashMap<String, String>>,
    version: AtomicU64,
    events: mpsc::UnboundedSender<(ObjectReference, Event)>,
}

impl Objects {
    pub fn new(
        installation: Installation,
        experiment: Experiment,
        events: mpsc::UnboundedSender<(ObjectReference, Event)>,
    ) -> Self {
        let memory = Memory::new(installation);
        let key = memory.experiments.experiment_of(&experiment).expect("it has a namespace");
        let objects = Self { memory, key, woken: Notify::new(), tokens: Mutex::default(), version: 1.into(), events };
        objects.memory.experiments.written(objects.stamped(experiment));
        objects
    }

    pub fn experiment(&self) -> Arc<Experiment> {
        self.memory.experiments.members(&self.key).pop().expect("it is never deleted")
    }

    pub fn suspend(&self) {
        let mut experiment = Experiment::clone(&self.experiment());
        if !std::mem::replace(&mut experiment.spec.suspend, true) {
            *experiment.metadata.generation.get_or_insert_default() += 1;
            self.memory.experiments.written(self.stamped(experiment));
        }
    }

    /// As it is after a write.
    pub fn stamped<K: Resource>(&self, mut object: K) -> K {
        let meta = object.meta_mut();
        meta.resource_version = Some(self.version.fetch_add(1, Ordering::Relaxed).to_string());
        meta.uid.get_or_insert_with(random_id);
        meta.generation.get_or_insert(1);
        meta.creation_timestamp.get_or_insert_with(|| Time(Timestamp::now()));
        object
    }
}

impl Cluster for Objects {
    async fn create_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        Ok(self.memory.trials.written(self.stamped(Trial { status: None, ..trial.clone() })))
    }

    async fn replace_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let old = self.memory.trials.get(&self.key.0, &trial.name_any()).ok_or(WriteError::Stale)?;
        let mut new = Trial { status: old.status.clone(), ..trial.clone() };
        *new.metadata.generation.get_or_insert_default() += i64::from(new.spec != old.spec);
        Ok(self.memory.trials.written(self.stamped(new)))
    }

    async fn replace_trial_status(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        Ok(self.memory.trials.written(self.stamped(trial.clone())))
    }

    async fn create_pod(&self, pod: &Pod) -> Result<Arc<Pod>, WriteError> {
        Ok(self.memory.pods.written(self.stamped(pod.clone())))
    }

    async fn delete_pod(&self, pod: &Pod) -> Result<Option<Arc<Pod>>, WriteError> {
        let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds).unwrap_or_default();
        let mut pod = pod.clone();
        pod.metadata.deletion_timestamp.get_or_insert(Time(Timestamp::now() + SignedDuration::from_secs(grace)));
        Ok(Some(self.memory.pods.written(self.stamped(pod))))
    }

    async fn replace_status(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        Ok(self.memory.experiments.written(self.stamped(of.clone())))
    }

    async fn set_finalizers(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        self.replace_status(of).await
    }

    fn announce(&self, regarding: ObjectReference, event: Event) {
        let _ = self.events.send((regarding, event));
    }
}

impl Host for Objects {
    fn links(&self) -> &Links {
        &self.memory.links
    }

    async fn identify(&self, hello: &Hello) -> Result<(ExperimentKey, String), Refusal> {
        let pod = self.tokens.lock().expect("nothing panics while it holds them").get(&hello.token).cloned();
        Ok((self.key.clone(), pod.ok_or(Refusal::Stranger)?))
    }

    fn wake(&self, _: &ExperimentKey) {
        self.woken.notify_one();
    }
}
