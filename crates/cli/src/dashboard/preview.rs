//! A few Trials of a large search, for the page to draw while all are read.

use cultivar_api::{Experiment, Trial, guard::Guard};
use kube::api::ListParams;

use crate::cluster::{self, Cluster, name};

const TRIALS: u32 = 200;
/// A search up to this size is read whole soon enough.
const LARGE: u64 = 1000;

/// Nothing if the search isn't large. A cluster also gives the best Trial, which a store can't tell yet.
pub async fn read(cluster: &Cluster, wanted: &str) -> anyhow::Result<Option<(Experiment, Vec<Trial>)>> {
    if let Some(store) = cluster.store() {
        return store.read_first(wanted, TRIALS.into(), LARGE).await;
    }
    let experiment: Experiment = cluster.get(wanted).await?;
    let large = experiment.status.as_ref().filter(|status| status.trials.is_some_and(|counts| counts.total > LARGE));
    let Some(status) = large else { return Ok(None) };
    let first = ListParams::default().labels(&cluster::selector(&experiment)).limit(TRIALS);
    let listed = cluster.call(cluster.api::<Guard<Trial>>().list(&first)).await?;
    let mut trials: Vec<_> = listed.items.into_iter().filter_map(|trial| trial.0.ok()).collect();
    if let Some(best) = status.best.as_ref().filter(|best| trials.iter().all(|trial| name(trial) != best.trial)) {
        trials.extend(cluster.get(&best.trial).await.ok());
    }
    trials.retain(|trial| cluster::is_child(trial, &experiment));
    Ok(Some((experiment, trials)))
}

pub fn warning(trials: usize) -> String {
    format!(
        "Only {trials} of the trials have been read so far. The totals, ranks, charts and best trial are of those alone."
    )
}
