//! A run's first look at its trial's folder, in as few round trips as the folder allows.

use std::collections::BTreeSet;

use cultivar_lead::job::{Snapshot, Survey, TrialFolder};
use cultivar_model::{CheckpointId, CheckpointRef};
use cultivar_storage::{Error, Result, Store, Version, checkpoint, history::Recorder};

use super::{abort_uploads, inventory, last_row, snapshot};
use crate::links::ownership::Ownership;

pub struct Found {
    pub survey: Survey,
    /// That of `trial.json`, if there is one.
    pub version: Option<Version>,
    pub recorder: Recorder,
}

pub async fn survey(
    store: &Store,
    trial: &TrialFolder,
    folder: &str,
    donor: Option<&CheckpointRef>,
    likely: &BTreeSet<CheckpointId>,
) -> Result<Found> {
    let run = trial.run;
    if run.number == 1 && donor.is_none() && store.list_files(folder).await?.is_empty() {
        return Ok(Found {
            survey: Survey::default(),
            version: None,
            recorder: Recorder::in_new_folder(store, folder, run),
        });
    }
    let (ownership, listing, mut recorder, donor) = tokio::try_join!(
        Ownership::read(store, &trial.experiment, folder),
        checkpoint::list_expecting(store, folder, likely),
        Recorder::open(store, folder, run),
        read_donor(store, &trial.experiment, donor),
    )?;
    // A run that hands over to a clone leaves no ending either, but no uploads, and the clone should start at once.
    let cut_short = ownership.stored.as_ref().is_some_and(|stored| stored.run < run && stored.report.is_none());
    if cut_short && donor.is_none() && ownership.fence(run).is_none() {
        abort_uploads(store, folder, run).await;
    }
    let Ownership { stored, version, incarnation } = ownership;
    let has_record = stored.as_ref().is_some_and(|stored| stored.typed_record().is_ok());
    let last_row = if has_record { None } else { last_row(store, folder).await? };
    if stored.is_none() && last_row.is_none() {
        recorder.clear_later_runs().await?;
    }
    Ok(Found {
        survey: Survey { stored, incarnation, inventory: inventory(listing), last_row, donor },
        version,
        recorder,
    })
}

async fn read_donor(
    store: &Store,
    experiment: &str,
    donor: Option<&CheckpointRef>,
) -> Result<Option<Result<Snapshot, String>>> {
    let Some(donor) = donor else { return Ok(None) };
    match checkpoint::read_ahead(store, &donor.folder(experiment)).await {
        Err(Error::Damaged(cause)) => Ok(Some(Err(cause))),
        read => Ok(Some(Ok(snapshot(read?)))),
    }
}
