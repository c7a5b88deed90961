//! Keeps a cache fed from the API server.

use std::{fmt::Debug, pin::pin};

use cultivar_api::guard::Guard;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::NamespaceResourceScope,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde::de::DeserializeOwned;

use super::cache::{Cache, ExperimentKey};

/// Where to look.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub client: &'a Client,
    /// Everywhere, if there is none.
    pub namespace: Option<&'a str>,
}

pub enum News {
    Changed(ExperimentKey),
    /// The cache has been filled, for the first time or again.
    Listed,
    /// An object is left out, for this reason.
    Unreadable(Box<ObjectReference>, String),
}

/// Runs for ever. An object that doesn't parse is left out, so that it can't stop the others.
pub async fn feed<K>(scope: Scope<'_>, config: watcher::Config, cache: &Cache<K>, mut tell: impl FnMut(News))
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api: Api<Guard<K>> = match scope.namespace {
        Some(namespace) => Api::namespaced(scope.client.clone(), namespace),
        None => Api::all(scope.client.clone()),
    };
    let mut events = pin!(watcher::watcher(api, config).default_backoff());
    let (mut before, mut listing) = (Vec::new(), Vec::new());
    while let Some(event) = events.next().await {
        let changed = match event {
            Ok(Event::Init) => {
                (before, listing) = (cache.all(), Vec::new());
                None
            }
            Ok(Event::InitApply(object)) => {
                listing.extend(readable(object, &mut tell).ok());
                None
            }
            Ok(Event::InitDone) => {
                cache.relisted(&std::mem::take(&mut before), std::mem::take(&mut listing));
                tell(News::Listed);
                None
            }
            Ok(Event::Apply(object)) => match readable(object, &mut tell) {
                Ok(object) => {
                    let key = cache.experiment_of(&object);
                    cache.watched(object);
                    key
                }
                Err(unreadable) => cache.deleted(&unreadable),
            },
            Ok(Event::Delete(object)) => cache.deleted(&object),
            Err(error) => {
                tracing::warn!(kind = %K::kind(&()), %error, "the watch failed and will be restarted");
                None
            }
        };
        if let Some(key) = changed {
            tell(News::Changed(key));
        }
    }
}

fn readable<K: Resource<DynamicType = ()>>(object: Guard<K>, tell: &mut impl FnMut(News)) -> Result<K, Guard<K>> {
    if let Err(unreadable) = &object.0 {
        let (kind, namespace, name) = (K::kind(&()), object.namespace(), object.name_any());
        tracing::warn!(%kind, namespace, name, error = unreadable.error, "ignoring an object that can't be read");
        tell(News::Unreadable(Box::new(object.object_ref(&())), unreadable.error.clone()));
    }
    let mut object = object.0.map_err(|unreadable| Guard(Err(unreadable)))?;
    object.meta_mut().managed_fields = None;
    Ok(object)
}
