//! A store's records, in place of the API server's objects.

use std::{any::Any, io, process::Command};

use cultivar_api::{Experiment, Trial};
use futures::future::LocalBoxFuture;

use super::{Namespaced, name};

pub type Objects = (Experiment, Vec<Trial>);
pub type WithWarnings = (Objects, Vec<String>);

pub trait Stored: Send + Sync {
    /// As the user gave it.
    fn place(&self) -> &str;
    /// Of its Experiments.
    fn names(&self) -> Vec<String>;
    fn objects<'a>(&'a self, name: &'a str) -> LocalBoxFuture<'a, anyhow::Result<Option<Objects>>>;
    /// What is asked for next is read afresh.
    fn forget(&self);
    /// With what its records lack. It neither uses nor fills what `objects` has kept.
    fn read_afresh<'a>(&'a self, name: &'a str) -> LocalBoxFuture<'a, anyhow::Result<Option<WithWarnings>>>;
    /// The first `count` trials, if the search has over `of_over`. The Experiment's status tells nothing of them.
    fn read_first<'a>(
        &'a self,
        name: &'a str,
        count: u64,
        of_over: u64,
    ) -> LocalBoxFuture<'a, anyhow::Result<Option<Objects>>>;
    /// Finds the Experiments that have come since it was opened.
    fn search_again(&self) -> LocalBoxFuture<'_, anyhow::Result<()>>;
    /// Serves the reader's protocol.
    fn reader(&self) -> io::Result<Command>;
}

impl dyn Stored {
    pub async fn get<K: Namespaced>(&self, wanted: &str) -> anyhow::Result<Option<K>> {
        // A Trial's name begins with its Experiment's, unless a person chose it.
        let mut names = self.names();
        names.retain(|name| K::kind(&()) == "Trial" || name == wanted);
        names.sort_by_key(|name| !wanted.starts_with(name));
        for experiment in names {
            if let Some(found) = self.of::<K>(&experiment).await?.into_iter().find(|it| name(it) == wanted) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The Experiment or its Trials, whichever `K` is. There are no pods.
    pub async fn of<K: Namespaced>(&self, experiment: &str) -> anyhow::Result<Vec<K>> {
        let Some((experiment, trials)) = self.objects(experiment).await? else { return Ok(Vec::new()) };
        let kinds: [Box<dyn Any>; 2] = [Box::new(vec![experiment]), Box::new(trials)];
        Ok(kinds.into_iter().find_map(|list| list.downcast().ok()).map_or_else(Vec::new, |list| *list))
    }
}
