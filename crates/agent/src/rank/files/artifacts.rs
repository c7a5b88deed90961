//! Keeps the store's copy of a rank's output folder up to date, from the start of its process until after its end.

use std::{fs, path::Path, time::Duration};

use cultivar_protocol::control::Notice;
use cultivar_storage::{
    Result,
    artifacts::{Mirror, Skip, Skipped, Synced},
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{open::Saves, trouble::Work};
use crate::rank::context::RunContext;

const INTERVAL: Duration = Duration::from_secs(10);

/// How long a sync waits for the program to close a file. Half of one would replace the whole one in the store.
const SAVE_PATIENCE: Duration = Duration::from_secs(20);

/// The most of the grace period that is kept from output files, for the checkpoint and the run's ending.
const LONGEST_RESERVE: Duration = Duration::from_secs(30);

/// Syncs now and then, and a last time after `rank_gone`. Only the end of the grace period cuts a sync short, because a
/// cancelled write might land after the final one.
pub async fn mirror_until(run: &RunContext, mirror: &Mirror, ever_had_files: bool, rank_gone: &CancellationToken) {
    tell_shortfall(run, mirror);
    let mut syncs = Syncs { run, mirror, ever_had_files, warned: false };
    let grace = Duration::from_secs(run.pod.setup.grace_seconds);
    let reserve = (grace / 3).min(LONGEST_RESERVE);
    let deadline = async {
        run.pod.terminating.cancelled().await;
        sleep(grace.saturating_sub(reserve)).await;
    };
    tokio::select! {
        biased;
        () = syncs.repeat_until(rank_gone) => return,
        () = deadline => {}
    }
    // The checkpoint has the store to itself until then. Small files go first, so the logs may well get through after.
    rank_gone.cancelled().await;
    if timeout(reserve / 4, syncs.once()).await.is_err() {
        give_up(run, mirror, reserve / 4).await;
    }
}

struct Syncs<'a> {
    run: &'a RunContext,
    mirror: &'a Mirror,
    ever_had_files: bool,
    warned: bool,
}

impl Syncs<'_> {
    async fn repeat_until(&mut self, rank_gone: &CancellationToken) {
        let mut saves = Saves::under(&self.run.paths.output);
        while timeout(INTERVAL, rank_gone.cancelled()).await.is_err()
            && rank_gone.run_until_cancelled(saves.wait(SAVE_PATIENCE)).await.is_some()
        {
            self.once().await;
        }
        self.once().await;
    }

    async fn once(&mut self) {
        let (run, mirror) = (self.run, self.mirror);
        // Until then there is nothing to send or delete, and asking the store would be much of a short trial's cost.
        self.ever_had_files |= !is_empty(&run.paths.output);
        if !self.ever_had_files {
            return;
        }
        let warning = match run.troubles.persist(Work::Artifacts, || sync_if_owner(run, mirror)).await {
            Ok(synced) => describe(&synced.skipped),
            Err(error) => Some(error.to_string()),
        };
        if let Some(warning) = warning.filter(|_| !self.warned) {
            self.warned = true;
            run.events.notice("ArtifactsSkipped", &warning);
        }
    }
}

/// Tells both the operator and the store what is left behind, since either may be away.
async fn give_up(run: &RunContext, mirror: &Mirror, time: Duration) {
    let leave_word = async {
        mirror.take_stock().await?;
        if run.superseded().await?.is_some() { Ok(()) } else { mirror.list_unsent().await }
    };
    if !matches!(timeout(time, leave_word).await, Ok(Ok(()))) {
        tracing::warn!("cannot tell the store which output files it lacks");
    }
    tell_shortfall(run, mirror);
}

fn tell_shortfall(run: &RunContext, mirror: &Mirror) {
    if let Some(shortfall) = mirror.shortfall() {
        run.events.notice(Notice::ARTIFACTS_LOST, &shortfall.to_string());
    }
}

pub fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

/// A pod that comes back from a partition would otherwise put its old files over those of the trial's later run.
async fn sync_if_owner(run: &RunContext, mirror: &Mirror) -> Result<Synced> {
    if mirror.try_create_logs().await? || run.superseded().await?.is_some() {
        return Ok(Synced::default());
    }
    mirror.sync().await
}

/// Nothing if the user asked for all that was left out.
fn describe(skipped: &[Skipped]) -> Option<String> {
    let mut unasked = skipped.iter().filter(|file| file.reason != Skip::Filtered);
    let Skipped { path, reason } = unasked.next()?;
    Some(match unasked.count() {
        0 => format!("{path} is not stored: {reason}"),
        more => format!("{path} is not stored: {reason} ({} files are skipped in all)", more + 1),
    })
}
