//! Keeps a feed's Experiment and Trials current.

use std::time::{Duration, Instant};

use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{
    feed::{Feed, REST, TICK},
    preview,
};
use crate::cluster::{News, Stored, Watch, sort_by_index};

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
    sort_by_index(&mut trials);
    feed.show(experiment, trials, warnings);
    Ok(())
}

/// Ends at the first trouble, so that the page says so until a new list has come.
async fn watch(feed: &Feed) -> anyhow::Result<()> {
    let mut watch = Watch::new(&feed.cluster, feed.cluster.get(&feed.name).await?);
    let (mut has_changed, mut ticks) = (true, interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            news = watch.next() => match news? {
                News::Changed => has_changed = true,
                News::Trouble(error) => return Err(error),
            },
            _ = ticks.tick(), if watch.is_listed() && has_changed => {
                let began = Instant::now();
                let trials = watch.trials().into_iter().cloned().collect();
                feed.show(watch.experiment.clone(), trials, watch.unreadable().collect());
                has_changed = false;
                ticks.reset_after(TICK + began.elapsed() * REST);
            }
        }
    }
}
