//! Keeps a feed's Experiment and Trials current.

use std::{
    collections::HashMap,
    pin::pin,
    time::{Duration, Instant},
};

use cultivar_api::{Experiment, Trial, guard::Guard};
use futures::StreamExt;
use kube::runtime::{WatchStreamExt, watcher, watcher::Event};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{
    feed::{Feed, REST, TICK},
    preview,
};
use crate::cluster::{self, Cluster, Stored, index_order, name};

const POLL: Duration = Duration::from_secs(2);

pub async fn follow(feed: &Feed) {
    let is_first = feed.state().report.is_none();
    // Whatever is wrong, the whole reading meets it too and tells of it.
    if is_first
        && let Ok(Some((experiment, trials))) = preview::read(&feed.cluster, &feed.name).await
        && !trials.is_empty()
    {
        feed.preview(experiment, trials);
    }
    loop {
        let began = Instant::now();
        let (outcome, rest) = match feed.cluster.store() {
            Some(store) => (read(feed, store).await, began.elapsed() * REST),
            None => (watch(feed).await, Duration::ZERO),
        };
        if let Err(error) = outcome {
            feed.fail(format!("{error:#}"));
        }
        sleep(POLL.max(rest)).await;
    }
}

/// A store tells of no change, so it is read again and again.
async fn read(feed: &Feed, store: &dyn Stored) -> anyhow::Result<()> {
    if !store.names().contains(&feed.name) {
        store.search_again().await?;
    }
    let Some(((experiment, mut trials), warnings)) = store.read_afresh(&feed.name).await? else {
        anyhow::bail!("{:?} is not in {}", feed.name, feed.cluster.place());
    };
    trials.sort_by(|a, b| index_order(name(a)).cmp(&index_order(name(b))));
    feed.show(experiment, trials, warnings);
    Ok(())
}

/// Ends at the first trouble, so that the page says so until a new list has come.
async fn watch(feed: &Feed) -> anyhow::Result<()> {
    let cluster = &feed.cluster;
    let mut experiment: Experiment = cluster.get(&feed.name).await?;
    let by_name = watcher::Config::default().fields(&format!("metadata.name={}", feed.name));
    let by_label = watcher::Config::default().labels(&cluster::selector(&experiment));
    let mut experiments = pin!(watcher(cluster.api::<Experiment>(), by_name).default_backoff());
    let mut changes = pin!(watcher(cluster.api::<Guard<Trial>>(), by_label).default_backoff());
    let (mut trials, mut unreadable) = (HashMap::new(), HashMap::new());
    let (mut is_listed, mut is_there, mut has_changed, mut ticks) = (false, true, true, interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(event) = experiments.next() => match unless_expired(cluster, event)? {
                Some(Event::Apply(now) | Event::InitApply(now)) => (experiment, is_there, has_changed) = (now, true, true),
                Some(Event::Init) => is_there = false,
                Some(Event::InitDone) if is_there => {}
                Some(Event::InitDone | Event::Delete(_)) => anyhow::bail!("{} was deleted", feed.name),
                None => {}
            },
            Some(event) = changes.next() => {
                match unless_expired(cluster, event)? {
                    Some(Event::Init) => (trials, unreadable, is_listed) = Default::default(),
                    Some(Event::InitDone) => is_listed = true,
                    Some(Event::Apply(trial) | Event::InitApply(trial)) => take(trial, &mut trials, &mut unreadable),
                    Some(Event::Delete(trial)) => drop((trials.remove(name(&trial)), unreadable.remove(name(&trial)))),
                    None => {}
                }
                has_changed = true;
            },
            _ = ticks.tick(), if is_listed && has_changed => {
                let began = Instant::now();
                let mut own: Vec<_> = trials.values().filter(|it| cluster::is_child(*it, &experiment)).collect();
                own.sort_by_key(|trial| index_order(name(*trial)));
                feed.show(experiment.clone(), own.into_iter().cloned().collect(), unreadable.values().cloned().collect());
                has_changed = false;
                ticks.reset_after(TICK + began.elapsed() * REST);
            }
        }
    }
}

fn take(trial: Guard<Trial>, trials: &mut HashMap<String, Trial>, unreadable: &mut HashMap<String, String>) {
    let name = name(&trial).to_owned();
    match trial.0 {
        Ok(mut trial) => {
            trial.metadata.managed_fields = None;
            unreadable.remove(&name);
            trials.insert(name, trial);
        }
        Err(fault) => {
            trials.remove(&name);
            unreadable.insert(name.clone(), format!("{name} is left out, as it can't be read: {}", fault.error));
        }
    }
}

/// A watch that has expired lists again by itself.
fn unless_expired<T>(cluster: &Cluster, event: Result<T, watcher::Error>) -> anyhow::Result<Option<T>> {
    match event {
        Ok(event) => Ok(Some(event)),
        Err(watcher::Error::WatchError(status)) if status.code == 410 => Ok(None),
        Err(watcher::Error::WatchError(status)) => Err(cluster::Refusal(status).into()),
        Err(
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error),
        ) => Err(cluster.explain(error)),
        Err(other @ watcher::Error::NoResourceVersion) => Err(other.into()),
    }
}
