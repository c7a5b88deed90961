//! The store task `Settle`: records and tidies a trial that no run is alive in.

use cultivar_lead::retention::{CheckpointSet, Policy, assessor};
use cultivar_model::{StoredTrial, TrialRecord};
use cultivar_protocol::{Settings, store_task::Settlement};
use cultivar_storage::{Error, Result, Store, checkpoint, history, records};

use super::{abort_uploads, take_inventory};
use crate::links::ownership::Ownership;

pub async fn settle(
    store: &Store,
    experiment_folder: &str,
    settings: &Settings,
    settlement: &Settlement,
) -> Result<()> {
    let Settlement { run, keep, holds: pins, stored } = settlement;
    let folder = format!("{experiment_folder}/{}", stored.trial);
    let record =
        stored.typed_record().map_err(|error| Error::Refused(format!("{} has no record: {error}", stored.trial)))?;
    let (phase, parameters) = (record.status.phase.name(), record.parameters());
    loop {
        let ownership = Ownership::read(store, experiment_folder, &folder).await?;
        // A Trial that was made again, and ended before it had looked into the folder, knows less than the store.
        let is_stranger = record.status.iteration == 0 && ownership.is_of_another(record.status.origin.as_ref());
        if is_stranger || ownership.fence(*run).is_some() {
            return Ok(());
        }
        if ownership.stored.as_ref().is_some_and(|found| found.run == stored.run && is_later(found, &record)) {
            return Ok(());
        }
        if ownership.version.is_some() && !ownership.stored.as_ref().is_some_and(has_whole_results) {
            for damage in history::write_files(store, &folder, parameters).await? {
                tracing::warn!("{damage}");
            }
        }
        // A run that has recorded no ending may be alive, and its successor must know that.
        let has_ending = ownership.stored.as_ref().is_some_and(|found| found.report.is_some());
        let stored = &StoredTrial { report: stored.report.clone().filter(|_| has_ending), ..stored.clone() };
        // Before any deletion: a resume that took the trial for unfinished would need what is about to go.
        if records::replace_trial(store, &folder, stored, phase, parameters, ownership.version.as_ref())
            .await?
            .is_some()
        {
            break;
        }
    }

    let mut checkpoints = CheckpointSet::new(take_inventory(store, &folder).await?, &stored.trial, *run, settings);
    checkpoints.condemn_unfinished();
    let assessor = assessor(settings);
    let policy = Policy { objective: settings.objective.as_ref(), assessor: &assessor, keep: *keep, resumable: false };
    let mut outcome = Ok(());
    for id in checkpoints.take_unpinned(policy, |id| pins.contains(id)) {
        outcome = outcome.and(checkpoint::delete(store, &checkpoint::folder(&folder, id)).await);
    }
    abort_uploads(store, &folder, *run).await;
    outcome
}

/// A pod that was cut off may bring an old settlement, which names checkpoints that `keepTrials` has taken since, or
/// is of a clone that has been stopped since.
fn is_later(found: &StoredTrial, ours: &TrialRecord) -> bool {
    let Some(TrialRecord { status: theirs, .. }) = found.typed_record().ok().filter(|_| found.report.is_none()) else {
        return false;
    };
    let has_given_up = theirs.phase == ours.status.phase && theirs.checkpoint.is_none();
    (has_given_up && ours.status.checkpoint.is_some()) || (theirs.phase.has_ended() && !ours.status.phase.has_ended())
}

/// Both a run's ending and an earlier settlement are recorded after the result files.
fn has_whole_results(stored: &StoredTrial) -> bool {
    stored.report.is_some() || stored.typed_record().is_ok_and(|record| record.status.phase.has_ended())
}
