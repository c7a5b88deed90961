//! The store task `Audit`: looks for what statuses say that the store has. The operator decides what follows.

use std::collections::HashSet;

use cultivar_model::text::fit;
use cultivar_protocol::store_task::{Audit, Expected, Findings, Loss, Lost, Scope};
use cultivar_storage::{Error, Result, Store, artifacts, checkpoint, history, lineage, records};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};

const PARALLEL_TRIALS: usize = 16;
const CAUSE_BYTES: usize = 512;

pub async fn check(store: &Store, Audit { claim, trials, scope, .. }: &Audit) -> Result<Findings> {
    let checks: Vec<_> = trials.iter().map(|expected| check_trial(store, &claim.folder, expected)).collect();
    let losses = stream::iter(checks).buffered(PARALLEL_TRIALS).try_concat();
    let (losses, lacks_folders) = tokio::try_join!(losses, lacks_folders(store, &claim.folder, scope))?;
    Ok(Findings { mended: None, lacks_folders, losses })
}

async fn lacks_folders(store: &Store, folder: &str, scope: &Scope) -> Result<bool> {
    let Scope::Sample { prefix, count } = scope else { return Ok(false) };
    let names: HashSet<_> = store.list_folders(folder, None, usize::MAX).await?.into_iter().collect();
    Ok((0..*count).any(|index| !names.contains(&format!("{prefix}{index}"))))
}

async fn check_trial(store: &Store, experiment: &str, expected: &Expected) -> Result<Vec<Loss>> {
    let (trial, folder) = (&expected.trial, &format!("{experiment}/{}", expected.trial));
    let checkpoints = expected.checkpoints.iter().map(|id| {
        let read = async move { checkpoint::read_manifest(store, &checkpoint::folder(folder, *id)).await.map(drop) };
        look(trial, Lost::Checkpoint(*id), true, read)
    });
    let (checkpoints, record, results, lineage, output) = tokio::try_join!(
        try_join_all(checkpoints),
        look(trial, Lost::Record, expected.record, read_record(store, folder)),
        look(trial, Lost::Results, expected.results, history::mend_files(store, folder, expected.rows)),
        look(trial, Lost::Lineage, expected.lineage, async { lineage::clones(store, folder).await.map(drop) }),
        lost_output(store, experiment, trial),
    )?;
    Ok(checkpoints.into_iter().chain([record, results, lineage, output]).flatten().collect())
}

/// Only damage is a loss. A store that is away says nothing of the data, and fails the task.
async fn look(
    trial: &str,
    of: Lost,
    is_expected: bool,
    read: impl Future<Output = Result<()>>,
) -> Result<Option<Loss>> {
    if !is_expected {
        return Ok(None);
    }
    match read.await {
        Err(Error::Damaged(cause)) => Ok(Some(loss(trial, of, cause))),
        read => read.map(|()| None),
    }
}

async fn read_record(store: &Store, folder: &str) -> Result<()> {
    let damaged = |how: String| Error::Damaged(format!("{folder}/trial.json is {how}"));
    let stored = records::read_trial(store, folder).await?.ok_or_else(|| damaged("missing".to_owned()))?;
    stored.typed_record().map(drop).map_err(|error| damaged(format!("damaged: {error}")))
}

/// That of the lowest rank which has lost any, in the words that a run would use.
pub async fn lost_output(store: &Store, experiment: &str, trial: &str) -> Result<Option<Loss>> {
    let found = artifacts::first_shortfall(store, &format!("{experiment}/{trial}")).await?;
    Ok(found.map(|(rank, shortfall)| loss(trial, Lost::Output, format!("rank {rank}: {shortfall}"))))
}

fn loss(trial: &str, of: Lost, mut cause: String) -> Loss {
    fit(&mut cause, CAUSE_BYTES);
    Loss { trial: trial.to_owned(), of, cause }
}
