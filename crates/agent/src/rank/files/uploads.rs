//! Uploads the checkpoints that the report relay has staged, in order, while training goes on.

use std::{convert::Infallible, path::PathBuf};

use cultivar_model::{CheckpointId, StoredFile};
use cultivar_protocol::peer::Event;
use cultivar_storage::{Error, checkpoint};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::{layout, trouble::Work};
use crate::rank::context::RunContext;

/// This rank's share of one checkpoint, from the lead's order until it has left the pod's disk.
pub struct Save {
    pub id: CheckpointId,
    pub dir: PathBuf,
    /// Cancelled by the lead's `Discard`, and also once the save has been dropped.
    pub unwanted: CancellationToken,
}

impl Drop for Save {
    fn drop(&mut self) {
        self.unwanted.cancel();
    }
}

pub async fn serve(run: &RunContext, mut staged: mpsc::UnboundedReceiver<Save>) -> Infallible {
    // A fair lock rather than a plain queue, so that a discarded save frees its disk space without waiting its turn.
    let turn = Mutex::new(());
    let mut pending = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(()) = pending.next() => {}
            save = staged.recv() => pending.push(store(run, &turn, save.expect("the relay serves just as long"))),
        }
    }
}

async fn store(run: &RunContext, turn: &Mutex<()>, save: Save) {
    let in_turn = async { (turn.lock().await, upload(run, &save).await) };
    let outcome = save.unwanted.run_until_cancelled(in_turn).await;
    // Before the lead hears of it and allows another save, so the disk never holds more than the lead counts.
    layout::remove([save.dir.clone()]).await;
    if let Some((_turn, result)) = outcome
        && !save.unwanted.is_cancelled()
    {
        run.emit(match result {
            Ok(files) => Event::Stored { id: save.id, files },
            Err(error) => Event::SaveFailed { id: save.id, cause: error.to_string() },
        });
    }
}

async fn upload(run: &RunContext, save: &Save) -> Result<Vec<StoredFile>, Error> {
    let (store, trial_folder) = run.storage().ok_or_else(|| Error::Refused("the Experiment has no storage".into()))?;
    let folder = checkpoint::folder(trial_folder, save.id);
    let attempt = || async {
        // The first pod need not ask: its lead does so at the commit.
        let superseded = async { if run.pod.setup.index == 0 { Ok(None) } else { run.superseded().await } };
        let (superseded, uploaded) =
            tokio::join!(superseded, checkpoint::upload_rank(store, &folder, run.rank(), &save.dir));
        // Nobody would commit these files and, if the trial has ended elsewhere, nobody would collect them.
        if let Some(cause) = superseded? {
            checkpoint::delete_rank(store, &folder, run.rank()).await?;
            return Err(Error::Refused(cause));
        }
        uploaded
    };
    run.troubles.persist(Work::Upload, attempt).await
}
