//! An Experiment and its Trials, kept current by the API server's watches.

use std::{collections::HashMap, mem};

use anyhow::anyhow;
use cultivar_api::{Experiment, Trial, guard::Guard};
use futures::{StreamExt, stream::BoxStream};
use kube::runtime::{
    WatchStreamExt,
    watcher::{self, Config, Event},
};

use super::{Cluster, Refusal, index_order, is_child, name, selector, why_ignored};

type Events<K> = BoxStream<'static, watcher::Result<Event<K>>>;

pub struct Watch<'a> {
    cluster: &'a Cluster,
    experiments: Events<Experiment>,
    changes: Events<Guard<Trial>>,
    pub experiment: Experiment,
    /// False while a new list of Experiments has yet to name it.
    is_there: bool,
    /// By name. Absent until the first list is whole.
    trials: Option<HashMap<String, Guard<Trial>>>,
    /// A list that is still coming in.
    listing: HashMap<String, Guard<Trial>>,
}

pub enum News {
    Changed,
    /// The watch tries again by itself.
    Trouble(anyhow::Error),
}

impl<'a> Watch<'a> {
    pub fn new(cluster: &'a Cluster, experiment: Experiment) -> Self {
        let by_name = Config::default().fields(&format!("metadata.name={}", name(&experiment)));
        let by_label = Config::default().labels(&selector(&experiment));
        Self {
            cluster,
            experiments: watcher::watcher(cluster.api(), by_name).default_backoff().boxed(),
            changes: watcher::watcher(cluster.api(), by_label).default_backoff().boxed(),
            experiment,
            is_there: true,
            trials: None,
            listing: HashMap::new(),
        }
    }

    /// Fails once the Experiment has been deleted. Cancel-safe.
    pub async fn next(&mut self) -> anyhow::Result<News> {
        loop {
            let has_changed = tokio::select! {
                Some(event) = self.experiments.next() => event.map(|event| self.take_experiment(event)),
                Some(event) = self.changes.next() => event.map(|event| Ok(self.take_trial(event))),
            };
            match has_changed {
                Ok(Ok(true)) => return Ok(News::Changed),
                Ok(Ok(false)) => {}
                Ok(Err(deleted)) => return Err(deleted),
                // One that has expired lists again.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => return Ok(News::Trouble(self.explain(error))),
            }
        }
    }

    pub fn is_listed(&self) -> bool {
        self.trials.is_some()
    }

    /// In the order of their indexes.
    pub fn trials(&self) -> Vec<&Trial> {
        let readable = self.trials.iter().flat_map(HashMap::values).filter_map(|trial| trial.0.as_ref().ok());
        let mut trials: Vec<_> = readable.filter(|trial| is_child(*trial, &self.experiment)).collect();
        trials.sort_by_cached_key(|trial| index_order(name(*trial)));
        trials
    }

    /// A warning for each Trial that is left out.
    pub fn unreadable(&self) -> impl Iterator<Item = String> {
        self.trials.iter().flat_map(HashMap::values).filter_map(why_ignored)
    }

    fn take_experiment(&mut self, event: Event<Experiment>) -> anyhow::Result<bool> {
        match event {
            Event::Apply(now) | Event::InitApply(now) if now.metadata.uid == self.experiment.metadata.uid => {
                (self.experiment, self.is_there) = (now, true);
                return Ok(true);
            }
            Event::Init => self.is_there = false,
            Event::InitDone if self.is_there => {}
            _ => anyhow::bail!("{} was deleted", name(&self.experiment)),
        }
        Ok(false)
    }

    fn take_trial(&mut self, event: Event<Guard<Trial>>) -> bool {
        let entry = |mut trial: Guard<Trial>| {
            kube::Resource::meta_mut(&mut trial).managed_fields = None;
            [(name(&trial).to_owned(), trial)]
        };
        let shows = !matches!(event, Event::Init | Event::InitApply(_));
        match event {
            Event::Init => self.listing.clear(),
            Event::InitApply(trial) => self.listing.extend(entry(trial)),
            Event::InitDone => self.trials = Some(mem::take(&mut self.listing)),
            Event::Apply(trial) => self.trials.get_or_insert_default().extend(entry(trial)),
            Event::Delete(trial) => drop(self.trials.get_or_insert_default().remove(name(&trial))),
        }
        shows
    }

    fn explain(&self, error: watcher::Error) -> anyhow::Error {
        match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => self.cluster.explain(error),
            watcher::Error::WatchError(status) => Refusal(status).into(),
            other @ watcher::Error::NoResourceVersion => anyhow!(other),
        }
    }
}
