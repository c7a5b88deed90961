//! Reads an Experiment's trials from the store, for a resume.

use cultivar_lead::recall::salvage;
use cultivar_model::{Params, Revision, StoredTrial, fingerprint};
use cultivar_protocol::store_task::{ExperimentStamp, Outcome, batch_length};
use cultivar_storage::{Result, Store, records};

use super::{claim::LastOwner, last_row, take_inventory};

const TRIALS_PER_PAGE: usize = 64;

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

pub async fn has_trials(store: &Store, folder: &str) -> Result<bool> {
    let mut after = None;
    loop {
        let page = records::read_trials(store, folder, after.as_deref(), TRIALS_PER_PAGE).await?;
        let found = !page.trials.is_empty() || !page.unreadable.is_empty();
        after = page.next;
        if found || after.is_none() {
            return Ok(found);
        }
    }
}

/// For a folder that has lost its `experiment.json`. An owner that corrected its objective has left two identities, so
/// the `wanted` one is preferred.
pub async fn last_owner(store: &Store, folder: &str, wanted: &Params) -> Result<Option<LastOwner>> {
    let wanted = fingerprint::identity_digest(wanted);
    let (mut after, mut incarnation, mut latest) = (None, 0, None);
    // A damaged record is pieced together too, because no checkpoint's id may be used twice.
    while let Outcome::Trials { trials, next } = read_page(store, folder, after.as_deref(), None).await? {
        incarnation = trials.iter().map(|stored| stored.run.incarnation).fold(incarnation, u32::max);
        let stamps = trials.iter().filter_map(|stored| {
            let stamp: ExperimentStamp = serde_json::from_value(stored.record[ExperimentStamp::KEY].clone()).ok()?;
            Some(((stored.run.incarnation, stamp.identity == wanted), stamp))
        });
        latest = stamps.chain(latest).max_by_key(|(rank, _)| *rank);
        after = next;
        if after.is_none() {
            break;
        }
    }
    Ok(latest.map(|(_, stamp)| LastOwner { stamp, incarnation }))
}
