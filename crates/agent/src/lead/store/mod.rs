//! The lead's work in the store.

pub mod chores;
pub mod trial;

mod claim;
mod settle;
#[cfg(test)]
mod tests;

use cultivar_protocol::{Metrics, Run, chore::StoredTrial};
use cultivar_storage::{Error, Result, Store, checkpoint, records};

use super::machine::job::{Inventory, Snapshot};

/// What `trial.json` and `experiment.json` say about who may write to a trial's folder.
struct Ownership {
    stored: Option<StoredTrial>,
    incarnation: Option<u32>,
}

impl Ownership {
    async fn read(store: &Store, experiment_folder: &str, trial_folder: &str) -> Result<Self> {
        let (trial, experiment) =
            tokio::join!(records::read_trial(store, trial_folder), records::read_experiment(store, experiment_folder));
        let incarnation = unless_damaged(experiment)?.map(|experiment| experiment.incarnation);
        Ok(Self { stored: unless_damaged(trial)?, incarnation })
    }

    fn fence(&self, run: Run) -> Option<String> {
        super::machine::job::fence(run, self.stored.as_ref().map(|stored| stored.run), self.incarnation)
    }
}

/// A damaged record names no later owner, and waiting would not mend it.
fn unless_damaged<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    match read {
        Err(Error::Damaged(cause)) => {
            tracing::warn!("{cause}");
            Ok(None)
        }
        read => read,
    }
}

async fn take_inventory(store: &Store, trial_folder: &str) -> Result<Inventory> {
    let listing = checkpoint::list(store, trial_folder).await?;
    Ok(Inventory {
        committed: listing.committed.into_iter().map(|manifest| (manifest.id, snapshot(manifest))).collect(),
        damaged: listing.unreadable.into_iter().collect(),
        unfinished: listing.uncommitted.into_iter().collect(),
    })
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
