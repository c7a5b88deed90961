//! A pass's way to the API server. Each write becomes a request that the world carries out in its own time.

use std::{
    any::Any,
    sync::{Arc, mpsc},
};

use cultivar_api::{Experiment, Trial};
use cultivar_operator::{
    pass::{Cluster, WriteError},
    plan::Event,
    runtime::memory::Memory,
};
use futures::channel::oneshot;
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    jiff::Timestamp,
};
use kube::{ResourceExt, api::ObjectMeta};

use super::api::Api;

/// A write's result, whose type depends on the write.
type Reply = Box<dyn Any + Send>;
pub type Answer = oneshot::Sender<Reply>;
pub type Write = Box<dyn FnOnce(&mut Api, Timestamp) -> Reply + Send>;

pub enum Request {
    Write(Write, Answer),
    Announce(Event),
}

pub struct Client {
    pub memory: Arc<Memory>,
    pub requests: mpsc::Sender<Request>,
    pub sends_versions: bool,
}

impl Client {
    fn request(&self, request: Request) {
        self.requests.send(request).expect("a pass ends with its operator");
    }

    async fn call<T: Send + 'static>(
        &self,
        write: impl FnOnce(&mut Api, Timestamp) -> Result<T, WriteError> + Send + 'static,
    ) -> Result<T, WriteError> {
        let (answer, answered) = oneshot::channel();
        self.request(Request::Write(Box::new(|api, now| Box::new(write(api, now))), answer));
        let reply = answered.await.map_err(|_| WriteError::Unknown("no answer came".to_owned()))?;
        *reply.downcast().expect("the reply is this write's result")
    }

    fn precondition(&self, seen: &ObjectMeta) -> ObjectMeta {
        ObjectMeta { resource_version: seen.resource_version.clone().filter(|_| self.sends_versions), ..seen.clone() }
    }
}

impl Cluster for Client {
    async fn create_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let trial = Trial { status: None, ..trial.clone() };
        let created = self.call(|api, now| api.trials.create(trial, now)).await?;
        Ok(self.memory.trials.written(Trial::clone(&created)))
    }

    async fn replace_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let (seen, wanted) = (self.precondition(&trial.metadata), trial.clone());
        let edit = |trial: &mut Trial| {
            *trial.metadata.generation.get_or_insert(0) += i64::from(trial.spec != wanted.spec);
            (trial.spec, trial.metadata.owner_references) = (wanted.spec, wanted.metadata.owner_references);
        };
        let written = self.call(move |api, _| api.trials.replace(&seen, edit)).await?;
        Ok(self.memory.trials.written(Trial::clone(&written)))
    }

    async fn replace_trial_status(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let (seen, status) = (self.precondition(&trial.metadata), trial.status.clone());
        let written = self.call(move |api, _| api.trials.replace(&seen, |trial| trial.status = status)).await?;
        Ok(self.memory.trials.written(Trial::clone(&written)))
    }

    async fn create_pod(&self, pod: &Pod) -> Result<Arc<Pod>, WriteError> {
        let pod = pod.clone();
        let created = self.call(|api, now| api.create_pod(pod, now)).await?;
        Ok(self.memory.pods.written(Pod::clone(&created)))
    }

    async fn delete_pod(&self, pod: &Pod) -> Result<Option<Arc<Pod>>, WriteError> {
        let (name, uid) = (pod.name_any(), pod.uid());
        let delete = move |api: &mut Api, now| {
            let is_there = api.pods.get(&name).is_some_and(|pod| pod.uid() == uid);
            Ok(is_there.then(|| api.delete_pod(&name, now)).flatten())
        };
        Ok(self.call(delete).await?.map(|terminating| self.memory.pods.written(Pod::clone(&terminating))))
    }

    async fn replace_status(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        let (seen, status) = (self.precondition(&of.metadata), of.status.clone());
        let written = self.call(move |api, _| api.experiments.replace(&seen, |old| old.status = status)).await?;
        Ok(self.memory.experiments.written(Experiment::clone(&written)))
    }

    async fn set_finalizers(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        let wanted = self.precondition(&of.metadata);
        let written = self.call(move |api, _| api.set_finalizers(&wanted)).await?;
        Ok(self.memory.experiments.written(Experiment::clone(&written)))
    }

    fn announce(&self, _: ObjectReference, event: Event) {
        self.request(Request::Announce(event));
    }
}
