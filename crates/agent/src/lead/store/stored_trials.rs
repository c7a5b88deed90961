//! Reads an Experiment's trials from the store, for a resume.

use cultivar_lead::recall::salvage;
use cultivar_model::{Revision, StoredTrial};
use cultivar_protocol::store_task::{Outcome, batch_length};
use cultivar_storage::{Result, Store, records};

use super::{last_row, take_inventory};

pub const TRIALS_PER_PAGE: usize = 64;

/// The next page, within the size of a message.
pub async fn read_page(store: &Store, folder: &str, after: Option<&str>, objective: Option<&str>) -> Result<Outcome> {
    let mut limit = TRIALS_PER_PAGE;
    loop {
        let page = records::read_trials(store, folder, after, limit).await?;
        let (mut trials, damaged): (Vec<_>, Vec<_>) = page.trials.into_iter().partition(|it| it.typed_record().is_ok());
        for name in damaged.into_iter().map(|stored| stored.trial).chain(page.unreadable.into_iter().map(|it| it.0)) {
            trials.extend(piece_together(store, folder, &name).await?);
        }
        // 0.1.0 stored the last report whole.
        for report in trials.iter_mut().filter_map(|stored| stored.report.as_mut()) {
            report.summarize(objective);
        }
        limit = batch_length(&trials);
        if limit == trials.len() {
            return Ok(Outcome::Trials { trials, next: page.next });
        }
    }
}

async fn piece_together(store: &Store, folder: &str, trial: &str) -> Result<Option<StoredTrial>> {
    let folder = format!("{folder}/{trial}");
    let (inventory, last) = tokio::try_join!(take_inventory(store, &folder), last_row(store, &folder))?;
    Ok(salvage(trial, &inventory, last.as_ref()))
}

/// Whether this code has run in the folder, or none has.
pub async fn is_unchanged(store: &Store, folder: &str, revision: &Revision) -> Result<bool> {
    let (mut after, mut is_empty, mut revisions) = (None, true, Vec::new());
    loop {
        let page = records::read_trials(store, folder, after.as_deref(), TRIALS_PER_PAGE).await?;
        is_empty &= page.trials.is_empty() && page.unreadable.is_empty();
        let spans = page.trials.iter().filter_map(|it| it.typed_record().ok()).flat_map(|it| it.status.revisions);
        revisions.extend(spans.map(|span| span.revision));
        revisions.sort();
        revisions.dedup();
        after = page.next;
        if after.is_none() || revisions.contains(revision) {
            return Ok(is_empty || revision.is_among(&revisions));
        }
    }
}
