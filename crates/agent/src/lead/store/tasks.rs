//! Carries out the operator's store tasks, and keeps the heartbeat in `experiment.json`.

use std::{future::pending, sync::Arc};

use cultivar_model::Resume;
use cultivar_protocol::{
    Settings,
    store_task::{Open, Outcome, StoreTask, StoreTaskReport},
};
use cultivar_storage::{Error, Result, Store, lineage, records};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::{sync::Mutex, task::JoinSet};

use super::{
    claim::{Decision, Found, decide},
    settle::settle,
    stored_trials::{TRIALS_PER_PAGE, is_unchanged, read_page},
};

const PARALLEL_SETTLEMENTS: usize = 8;

pub struct StoreTasks {
    store: Option<Store>,
    /// Held while `experiment.json` is read and written, or a late heartbeat could bring back a reclaimed folder.
    record: Arc<Mutex<()>>,
    running: JoinSet<StoreTaskReport>,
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
            StoreTaskReport { chore: task, outcome }
        });
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> StoreTaskReport {
        match self.running.join_next().await {
            Some(report) => report.expect("a store task neither panics nor is cancelled"),
            None => pending().await,
        }
    }

    /// Skips the beat if the last one is still under way.
    pub fn heartbeat(&self, folder: String, owner: String) {
        let (Some(store), Ok(guard)) = (self.store.clone(), self.record.clone().try_lock_owned()) else { return };
        tokio::spawn(async move {
            if let Err(error) = refresh_heartbeat(&store, &folder, &owner, Timestamp::now()).await {
                tracing::warn!("cannot refresh the heartbeat in {folder}: {error}");
            }
            drop(guard);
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
        StoreTask::Settle(settlements) => {
            let folder = folder()?;
            let work: Vec<_> =
                settlements.iter().map(|settlement| settle(store, folder, settings, settlement)).collect();
            let results: Vec<_> = stream::iter(work).buffer_unordered(PARALLEL_SETTLEMENTS).collect().await;
            results.into_iter().collect::<Result<()>>().map(|()| Outcome::Done)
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

async fn open(store: &Store, request: &Open, now: Timestamp) -> Result<Outcome> {
    let mut folder = request.folder.clone();
    let mut suffix = 1;
    loop {
        let resume = match (request.resume, &request.revision) {
            (Resume::IfUnchanged, Some(revision)) if is_unchanged(store, &folder, revision).await? => Resume::Auto,
            (Resume::IfUnchanged, _) => Resume::Never,
            (resume, _) => resume,
        };
        let decision = match look_into(store, &folder).await {
            Err(Error::Damaged(_)) if resume == Resume::Never => Decision::TryNext,
            found => decide(&Open { resume, ..request.clone() }, &folder, found?, now),
        };
        match decision {
            Decision::Claim(claim) => {
                records::write_experiment(store, &folder, &claim).await?;
                // Not every store has conditional writes. Of two claims that cross, this turns most losers away.
                return Ok(match records::read_experiment(store, &folder).await? {
                    Some(stored) if stored.owner.uid != claim.owner.uid => Outcome::Held(stored.owner),
                    _ => Outcome::Opened { folder, incarnation: claim.incarnation, seed: claim.seed },
                });
            }
            Decision::Held(owner) => return Ok(Outcome::Held(owner)),
            Decision::Refuse(conflict) => return Ok(Outcome::Refused(conflict)),
            Decision::TryNext => {
                suffix += 1;
                folder = format!("{}-{suffix}", request.folder);
            }
        }
    }
}

async fn look_into(store: &Store, folder: &str) -> Result<Found> {
    if let Some(stored) = records::read_experiment(store, folder).await? {
        return Ok(Found::Experiment(Box::new(stored)));
    }
    let mut after = None;
    loop {
        let page = records::read_trials(store, folder, after.as_deref(), TRIALS_PER_PAGE).await?;
        if !page.trials.is_empty() || !page.unreadable.is_empty() {
            return Ok(Found::Orphans);
        }
        after = page.next;
        if after.is_none() {
            return Ok(Found::Nothing);
        }
    }
}

pub async fn refresh_heartbeat(store: &Store, folder: &str, owner: &str, now: Timestamp) -> Result<()> {
    match records::read_experiment(store, folder).await? {
        Some(mut stored) if stored.owner.uid == owner => {
            stored.heartbeat = now;
            records::write_experiment(store, folder, &stored).await
        }
        _ => Ok(()),
    }
}
