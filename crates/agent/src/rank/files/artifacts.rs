//! Keeps the store's copy of a rank's output folder up to date, from the start of its process until after its end.

use std::{fs, path::Path, time::Duration};

use cultivar_storage::{
    Result,
    artifacts::{Mirror, Skip, Skipped, Synced},
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::trouble::Work;
use crate::rank::context::RunContext;

const INTERVAL: Duration = Duration::from_secs(10);

/// Syncs now and then, and a last time after `rank_gone`. It never cuts a sync short, because a cancelled write might
/// land after the final one.
pub async fn mirror_until(run: &RunContext, mirror: &Mirror, mut ever_had_files: bool, rank_gone: &CancellationToken) {
    let mut warned = false;
    loop {
        let last = timeout(INTERVAL, rank_gone.cancelled()).await.is_ok();
        // Until then there is nothing to send or delete, and asking the store would be much of a short trial's cost.
        ever_had_files |= !is_empty(&run.paths.output);
        let sync = run.troubles.persist(Work::Artifacts, || sync_if_owner(run, mirror));
        let warning = match if ever_had_files { sync.await } else { Ok(Synced::default()) } {
            Ok(synced) => describe(&synced.skipped),
            Err(error) => Some(error.to_string()),
        };
        if let Some(warning) = warning.filter(|_| !warned) {
            warned = true;
            run.events.notice("ArtifactsSkipped", &warning);
        }
        if last {
            return;
        }
    }
}

pub fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

/// A pod that comes back from a partition would otherwise put its old files over those of the trial's later run.
async fn sync_if_owner(run: &RunContext, mirror: &Mirror) -> Result<Synced> {
    if run.superseded().await?.is_some() { Ok(Synced::default()) } else { mirror.sync().await }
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
