//! Keeps the store's copy of a rank's output folder up to date.

use std::time::Duration;

use cultivar_protocol::peer::Event;
use cultivar_storage::{
    Result,
    artifacts::{Mirror, Skip, Skipped, Synced},
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{run::Run, trouble::Work};

const INTERVAL: Duration = Duration::from_secs(10);

/// Syncs now and then, and a last time after `rank_gone`. It never cuts a sync short, because a cancelled write might
/// land after the final one.
pub async fn mirror_until(run: &Run, mirror: &Mirror, rank_gone: &CancellationToken) {
    let mut warned = false;
    loop {
        let last = timeout(INTERVAL, rank_gone.cancelled()).await.is_ok();
        let warning = match run.troubles.persist(Work::Artifacts, || sync_if_owner(run, mirror)).await {
            Ok(synced) => describe(&synced.skipped),
            Err(error) => Some(error.to_string()),
        };
        if let Some(warning) = warning.filter(|_| !warned) {
            warned = true;
            let message = format!("rank {}: {warning}", run.rank());
            run.emit(Event::Notice { reason: "ArtifactsSkipped".into(), message });
        }
        if last {
            return;
        }
    }
}

/// A pod that comes back from a partition would otherwise put its old files over those of the trial's later run.
async fn sync_if_owner(run: &Run, mirror: &Mirror) -> Result<Synced> {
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
