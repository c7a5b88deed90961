//! Uploads the checkpoints that the report relay has staged, in order, while training goes on.

use std::{
    convert::Infallible,
    future::ready,
    path::PathBuf,
    time::{Duration, Instant},
};

use cultivar_model::{CheckpointId, StoredFile};
use cultivar_protocol::peer::Event;
use cultivar_storage::{Error, checkpoint};
use futures::{StreamExt, TryFutureExt, stream::FuturesUnordered};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::{layout, trouble::Work};
use crate::rank::{context::RunContext, mutex::lock};

/// So soon after the last upload, the next doesn't wait to hear whether the run has a successor. It asks meanwhile.
const LOOK_LASTS: Duration = Duration::from_secs(3);

type LastLook = std::sync::Mutex<Option<Instant>>;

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
    let turn = Mutex::default();
    let mut pending = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(()) = pending.next() => {}
            save = staged.recv() => pending.push(store(run, &turn, save.expect("the relay serves just as long"))),
        }
    }
}

async fn store(run: &RunContext, turn: &Mutex<LastLook>, save: Save) {
    let in_turn = async {
        let last_look = turn.lock().await;
        let result = upload(run, &save, &last_look).await;
        (last_look, result)
    };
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

async fn upload(run: &RunContext, save: &Save, last_look: &LastLook) -> Result<Vec<StoredFile>, Error> {
    let (store, trial_folder) = run.storage().ok_or_else(|| Error::Refused("the Experiment has no storage".into()))?;
    let folder = checkpoint::folder(trial_folder, save.id);
    let send = || checkpoint::upload_rank(store, &folder, run.rank(), &save.dir);
    // Nobody would commit these files and, if the trial has ended elsewhere, nobody would collect them.
    let withdraw =
        |cause| checkpoint::delete_rank(store, &folder, run.rank()).and_then(|()| ready(Err(Error::Refused(cause))));
    let attempt = || async {
        let (is_recent, now) = (lock(last_look).take().is_some_and(|time| time.elapsed() < LOOK_LASTS), Instant::now());
        let (superseded, files) = if save.id.sequence == 1 && run.pod.setup.index == 0 {
            // The lead looks as it commits, and removes this if it has been replaced.
            (Ok(None), send().await)
        } else if is_recent {
            tokio::join!(run.superseded(), send())
        } else if let Some(cause) = run.superseded().await? {
            return withdraw(cause).await;
        } else {
            (Ok(None), send().await)
        };
        if let Some(cause) = superseded? {
            return withdraw(cause).await;
        }
        *lock(last_look) = files.is_ok().then_some(now);
        files
    };
    run.troubles.persist(Work::Upload, attempt).await
}
