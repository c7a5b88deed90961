//! The lead's work in the store: `trial` for a run that is alive, and `tasks` for what the operator asks.

pub mod place;
pub mod tasks;
pub mod trial;

mod audit;
mod claim;
mod earlier;
mod opening;
#[cfg(test)]
mod place_tests;
mod record;
mod redact;
mod settle;
mod stored_trials;
mod survey;
#[cfg(test)]
mod tests;

use cultivar_lead::job::{Inventory, LastRow, Snapshot};
use cultivar_model::{Metrics, Run};
use cultivar_storage::{Result, Store, checkpoint, history::Log};

async fn take_inventory(store: &Store, trial_folder: &str) -> Result<Inventory> {
    checkpoint::list(store, trial_folder).await.map(inventory)
}

fn inventory(listing: checkpoint::Listing) -> Inventory {
    Inventory {
        committed: listing.committed.into_iter().map(|manifest| (manifest.id, snapshot(manifest))).collect(),
        damaged: listing.unreadable.into_iter().collect(),
        unfinished: listing.uncommitted.into_iter().collect(),
    }
}

async fn last_row(store: &Store, trial_folder: &str) -> Result<Option<LastRow>> {
    let (mut log, mut last) = (Log::open(store, trial_folder).await?, None);
    log.for_each_row(|row| last = Some(row)).await?;
    Ok(last.map(|row| LastRow { row, run: log.last_run() }))
}

fn snapshot(manifest: checkpoint::Manifest) -> Snapshot {
    let metrics = if manifest.scored { manifest.metrics } else { Metrics::new() };
    Snapshot { iteration: manifest.iteration, metrics, params: manifest.params }
}

/// Some stores don't let us list uploads, and that must not keep a trial from starting or ending.
async fn abort_uploads(store: &Store, trial_folder: &str, through: Run) {
    if let Err(error) = checkpoint::abort_uploads(store, trial_folder, through).await {
        tracing::warn!("cannot abort the unfinished uploads in {trial_folder}: {error}");
    }
}
