//! The API server, as one user sees one namespace of it, or a store that answers for it.

mod flags;
mod stored;
mod target;
mod watch;

use std::{fmt::Debug, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use cultivar_api::{EXPERIMENT_LABEL, Experiment, Trial, guard::Guard};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    core::Status,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    flags::{Flags, duration},
    stored::Stored,
    target::{Kind, Name, Object, Scope},
    watch::{News, Watch},
};
use crate::terminal::warn;

pub const FIELD_MANAGER: &str = "kubectl-cultivar";
const PAGE: u32 = 500;
const LABEL_LIMIT: usize = 63;

pub trait Namespaced:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned + 'static
{
}
impl<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned + 'static>
    Namespaced for K
{
}

/// The API server's answer to a request that it didn't carry out, in kubectl's words.
#[derive(Debug, thiserror::Error)]
#[error("Error from server ({}): {}", .0.reason, .0.message)]
pub struct Refusal(pub Box<Status>);

/// The HTTP status behind an error, if the API server gave one.
pub fn refusal_code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.0.code)
}

#[derive(Clone)]
enum Source {
    Api(Client),
    Store(Arc<dyn Stored>),
}

#[derive(Clone)]
pub struct Cluster {
    source: Source,
    pub namespace: String,
    pub pod_running_timeout: Duration,
    server: String,
    request_timeout: Duration,
}

impl Cluster {
    pub async fn connect(flags: &Flags) -> anyhow::Result<Self> {
        let config = flags.config().await?;
        let namespace = config.default_namespace.clone();
        ensure!(target::is_object_name(&namespace), "{namespace:?} can't be the name of a namespace");
        Ok(Self {
            namespace,
            server: config.cluster_url.to_string(),
            source: Source::Api(Client::try_from(config).context("cannot use the kubeconfig")?),
            request_timeout: flags.request_timeout,
            pod_running_timeout: flags.pod_running_timeout,
        })
    }

    /// Answers for a cluster, for as long as it is only read.
    pub fn of_store(store: Arc<dyn Stored>, namespace: Option<&str>) -> Self {
        Self {
            server: store.place().to_owned(),
            source: Source::Store(store),
            namespace: namespace.unwrap_or_default().to_owned(),
            pod_running_timeout: Duration::ZERO,
            request_timeout: Duration::ZERO,
        }
    }

    pub fn store(&self) -> Option<&(dyn Stored + 'static)> {
        if let Source::Store(store) = &self.source { Some(&**store) } else { None }
    }

    /// Where objects are looked for, in words.
    pub fn place(&self) -> String {
        match self.store() {
            None => format!("the namespace {}", self.namespace),
            Some(store) if self.namespace.is_empty() => format!("the store {}", store.place()),
            Some(store) => format!("the namespace {} of the store {}", self.namespace, store.place()),
        }
    }

    pub fn client(&self) -> Client {
        let Source::Api(client) = &self.source else { unreachable!("only reading verbs take --store") };
        client.clone()
    }

    pub fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(self.client(), &self.namespace)
    }

    /// Every request goes through here, for `--request-timeout` and for errors that read well.
    pub async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
        let limit = if self.request_timeout.is_zero() { Duration::MAX } else { self.request_timeout };
        let answer = tokio::time::timeout(limit, Box::pin(request)).await;
        let answer = answer.map_err(|_| anyhow!("{} didn't answer within --request-timeout", self.server))?;
        answer.map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: kube::Error) -> anyhow::Error {
        match error {
            kube::Error::Api(status) if status.code == 404 && !status.message.contains('"') => {
                anyhow!("{} doesn't know Experiments: is Cultivar installed there?", self.server)
            }
            kube::Error::Api(status) => Refusal(status).into(),
            kube::Error::Service(_) | kube::Error::HyperError(_) => {
                anyhow!("cannot reach {}: {}", self.server, anyhow::Error::from(error).root_cause())
            }
            other => anyhow!("{other}"),
        }
    }

    pub async fn get<K: Namespaced>(&self, name: &str) -> anyhow::Result<K> {
        let Some(store) = self.store() else { return self.call(self.api().get(name)).await };
        let message = format!("{name:?} is not in {}", self.place());
        let missing = Status { code: 404, reason: "NotFound".into(), message, ..Status::default() };
        Ok(store.get(name).await?.ok_or_else(|| Refusal(missing.into()))?)
    }

    pub async fn patch<K: Namespaced>(&self, name: &str, change: Value) -> anyhow::Result<K> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        self.call(self.api().patch(name, &params, &Patch::Merge(change))).await
    }

    /// The Experiment's Trials or pods.
    pub async fn children<K: Namespaced>(&self, experiment: &Experiment) -> anyhow::Result<Vec<K>> {
        if let Some(store) = self.store() {
            return store.of(name(experiment)).await;
        }
        let mut children = self.list(&selector(experiment)).await?;
        children.retain(|child| is_child(child, experiment));
        Ok(children)
    }

    /// Reads a page at a time.
    pub async fn list<K: Namespaced>(&self, selector: &str) -> anyhow::Result<Vec<K>> {
        let (api, mut params) = (self.api::<Guard<K>>(), ListParams::default().labels(selector).limit(PAGE));
        let mut objects = Vec::new();
        loop {
            let page = self.call(api.list(&params)).await?;
            objects.extend(page.items.into_iter().filter_map(readable));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// In the order of their indexes.
    pub async fn trials(&self, experiment: &Experiment) -> anyhow::Result<Vec<Trial>> {
        let mut trials: Vec<Trial> = self.children(experiment).await?;
        sort_by_index(&mut trials);
        Ok(trials)
    }
}

/// An object that can't be read is passed over with a warning, as the operator does.
fn readable<K: Namespaced>(object: Guard<K>) -> Option<K> {
    why_ignored(&object).inspect(|warning| warn(warning));
    let mut object = object.0.ok()?;
    object.meta_mut().managed_fields = None;
    Some(object)
}

fn why_ignored<K: Namespaced>(object: &Guard<K>) -> Option<String> {
    let error = &object.0.as_ref().err()?.error;
    Some(format!("ignoring the {} {}, which can't be read: {error}", K::kind(&()), name(object)))
}

pub fn name<K: Resource>(object: &K) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

/// Sorts `tour-2` before `tour-10`.
pub fn index_order(name: &str) -> (&str, usize, &str) {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    (stem, name.len(), name)
}

pub fn sort_by_index(trials: &mut [Trial]) {
    trials.sort_by(|a, b| index_order(name(a)).cmp(&index_order(name(b))));
}

/// Selects at least the Experiment's children. The label holds a long name in a shortened form.
pub fn selector(experiment: &Experiment) -> String {
    match name(experiment) {
        name if name.len() <= LABEL_LIMIT => format!("{EXPERIMENT_LABEL}={name}"),
        _ => EXPERIMENT_LABEL.to_owned(),
    }
}

/// By UID, because the children of a deleted namesake may still be there.
pub fn is_child(child: &impl Resource, experiment: &Experiment) -> bool {
    child.owner_references().iter().any(|owner| Some(&owner.uid) == experiment.metadata.uid.as_ref())
}
