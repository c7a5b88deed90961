//! Keeps a pod that was written off, and lives on, from writing over its successor. The lead and each rank ask before
//! they write to a trial's folder.

use cultivar_lead::fence::fence;
use cultivar_model::{Run, StoredTrial};
use cultivar_storage::{Error, Result, Store, Version, records};

/// What `trial.json` and `experiment.json` say about who may write to a trial's folder.
pub struct Ownership {
    pub stored: Option<StoredTrial>,
    /// That of `trial.json`, be it damaged.
    pub version: Option<Version>,
    pub incarnation: Option<u32>,
}

impl Ownership {
    pub async fn read(store: &Store, experiment_folder: &str, trial_folder: &str) -> Result<Self> {
        let (trial, experiment) =
            tokio::join!(Self::of_trial(store, trial_folder), records::read_experiment(store, experiment_folder));
        let incarnation = unless_damaged(experiment)?.map(|experiment| experiment.incarnation);
        Ok(Self { incarnation, ..trial? })
    }

    /// Without `experiment.json`. That is enough for a write that can harm only a later run of the same trial.
    pub async fn of_trial(store: &Store, trial_folder: &str) -> Result<Self> {
        let Some(loaded) = records::load_trial(store, trial_folder).await? else {
            return Ok(Self { stored: None, version: None, incarnation: None });
        };
        let stored = unless_damaged(loaded.content.map(Some).map_err(Error::Damaged))?;
        Ok(Self { stored, version: Some(loaded.version), incarnation: None })
    }

    pub fn fence(&self, run: Run) -> Option<String> {
        fence(run, self.stored.as_ref().map(|stored| stored.run), self.incarnation)
    }

    /// `trial.json` is of another Trial of the same name.
    pub fn is_of_another(&self, origin: Option<&String>) -> bool {
        let record = self.stored.as_ref().and_then(|stored| stored.typed_record().ok());
        record.is_some_and(|record| record.status.origin.as_ref() != origin)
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
