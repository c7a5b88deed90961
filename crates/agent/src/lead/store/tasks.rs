//! Carries out the operator's store tasks, and keeps the heartbeat in `experiment.json`.

use std::{future::pending, sync::Arc};

use cultivar_lead::effects::Input;
use cultivar_protocol::{
    Settings,
    store_task::{Findings, Loss, Outcome, Settlement, StoreTask, StoreTaskReport},
};
use cultivar_storage::{Error, Result, Store, lineage, records};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::{sync::Mutex, task::JoinSet};

pub use super::opening::refresh_heartbeat;
use super::{
    audit, earlier,
    opening::{Confirmation, confirm, open},
    settle::settle,
    stored_trials::read_page,
};

const PARALLEL_SETTLEMENTS: usize = 8;

pub struct StoreTasks {
    store: Option<Store>,
    /// Held while `experiment.json` is read and written, or a late heartbeat could bring back a reclaimed folder.
    record: Arc<Mutex<()>>,
    running: JoinSet<Option<Input>>,
}

impl StoreTasks {
    pub fn new(store: Option<Store>) -> Self {
        Self { store, record: Arc::default(), running: JoinSet::new() }
    }

    pub fn begin(&mut self, task: StoreTask, settings: Settings) {
        let (store, record) = (self.store.clone(), self.record.clone());
        self.running.spawn(async move {
            let outcome = match &store {
                Some(store) => carry_out(store, &record, &task, &settings, Timestamp::now()).await,
                None => Outcome::Failed("this pod has no store".to_owned()),
            };
            Some(Input::StoreTaskDone(Box::new(StoreTaskReport { chore: task, outcome })))
        });
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Input {
        while let Some(ended) = self.running.join_next().await {
            if let Some(input) = ended.expect("a store task neither panics nor is cancelled") {
                return input;
            }
        }
        pending().await
    }

    /// Skips the beat if the last one is still under way.
    pub fn heartbeat(&mut self, folder: String, owner: String) {
        let (Some(store), Ok(guard)) = (self.store.clone(), self.record.clone().try_lock_owned()) else { return };
        self.running.spawn(async move {
            let beat = refresh_heartbeat(&store, &folder, &owner, Timestamp::now()).await;
            drop(guard);
            let is_owner =
                beat.inspect_err(|error| tracing::warn!("cannot refresh the heartbeat in {folder}: {error}"));
            Some(Input::HeartbeatDone { is_owner: is_owner.ok()? })
        });
    }
}

pub async fn carry_out(
    store: &Store,
    record: &Mutex<()>,
    task: &StoreTask,
    settings: &Settings,
    now: Timestamp,
) -> Outcome {
    attempt(store, record, task, settings, now).await.unwrap_or_else(|error| Outcome::Failed(error.to_string()))
}

async fn attempt(
    store: &Store,
    record: &Mutex<()>,
    task: &StoreTask,
    settings: &Settings,
    now: Timestamp,
) -> Result<Outcome> {
    let folder = || settings.folder.as_deref().ok_or_else(|| Error::Refused("no folder has been opened".to_owned()));
    match task {
        StoreTask::Open(request) => {
            let _guard = record.lock().await;
            open(store, request, now).await
        }
        StoreTask::ReadTrials { after } => {
            let objective = settings.objective.as_ref().map(|objective| objective.metric.as_str());
            read_page(store, folder()?, after.as_deref(), objective).await
        }
        StoreTask::ReadSchedule { checkpoint, iteration } => {
            let mut stretches = lineage::schedule(store, checkpoint).await?;
            let later = stretches.split_off(stretches.partition_point(|stretch| stretch.after <= *iteration));
            let params = stretches.pop().expect("a schedule begins at iteration 0").params;
            Ok(Outcome::Schedule { params, until: later.first().map(|stretch| stretch.after) })
        }
        StoreTask::ReadResults { folder: theirs, owner } => {
            earlier::read(store, theirs, owner.as_deref(), folder()?).await
        }
        StoreTask::Settle(settlements) => {
            let folder = folder()?;
            let work: Vec<_> =
                settlements.iter().map(|settlement| settle_and_check(store, folder, settings, settlement)).collect();
            let results: Vec<_> = stream::iter(work).buffered(PARALLEL_SETTLEMENTS).collect().await;
            let losses: Vec<_> = results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
            Ok(if losses.is_empty() {
                Outcome::Done
            } else {
                Outcome::Found(Findings { losses, ..Findings::default() })
            })
        }
        StoreTask::Audit(request) => {
            let guard = record.lock().await;
            let mended = match confirm(store, &request.claim, now).await? {
                Confirmation::Owned { mended } => mended,
                Confirmation::Lost(owner) => return Ok(Outcome::Held(owner)),
            };
            drop(guard);
            Ok(Outcome::Found(Findings { mended, ..audit::check(store, request).await? }))
        }
        StoreTask::RecordWarnings { owner, warnings } => {
            // With no record, the folder may just have been reclaimed. A damaged one is an audit's to mend.
            let found = records::load_experiment(store, folder()?).await?;
            if found.is_some_and(|found| found.content.ok().is_none_or(|stored| stored.owner.uid == *owner)) {
                records::write_warnings(store, folder()?, warnings).await?;
            }
            Ok(Outcome::Done)
        }
        StoreTask::Reclaim { owner } => {
            let (_guard, folder) = (record.lock().await, folder()?);
            if records::read_experiment(store, folder).await?.is_none_or(|stored| stored.owner.uid == *owner) {
                records::delete_experiment(store, folder, settings.initial_checkpoint.as_deref()).await?;
            }
            Ok(Outcome::Done)
        }
    }
}

/// A run that was cut off may have been sending its output, and no later run is going to look.
async fn settle_and_check(
    store: &Store,
    folder: &str,
    settings: &Settings,
    settlement: &Settlement,
) -> Result<Option<Loss>> {
    settle(store, folder, settings, settlement).await?;
    if !settlement.stored.typed_record().is_ok_and(|record| record.status.cut_off) {
        return Ok(None);
    }
    audit::lost_output(store, folder, &settlement.stored.trial).await
}
