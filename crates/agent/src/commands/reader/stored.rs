//! The reader's replies that come from the store.

use std::{collections::HashSet, ops::Range};

use cultivar_model::{RestoreMode, StoredFile};
use cultivar_protocol::reader::{CheckpointSummary, Reply, Stretch};
use cultivar_storage::{
    Error, Result, Store,
    checkpoint::{self, Manifest},
    history::{Log, Page},
    lineage,
};
use serde_json::{Value, json};

use super::answer::Answer;

pub async fn file(store: &Store, key: &str, range: Option<Range<u64>>) -> Result<Answer> {
    let bytes = match range {
        Some(range) => store.get_range(key, range).await?,
        None => store.get(key).await?,
    };
    Ok(bytes.map_or((Reply::Missing, Vec::new()), |bytes| (Reply::File { length: bytes.len() as u64 }, bytes.into())))
}

pub async fn files(store: &Store, folder: &str, after: Option<String>) -> Result<Reply> {
    const PAGE: usize = 2000;
    let mut files = store.describe_files(folder).await?;
    files.retain(|file| Some(&file.path) > after.as_ref());
    let has_more = files.len() > PAGE;
    files.truncate(PAGE);
    Ok(Reply::Files { files, has_more })
}

pub async fn history(store: &Store, trial_folder: &str, cursor: Option<Value>) -> Result<Answer> {
    let cursor = cursor.map(serde_json::from_value).transpose();
    let cursor = cursor.map_err(|error| Error::Refused(format!("the cursor is not one of this agent's: {error}")))?;
    let Page { lines, next, damage } = Log::open(store, trial_folder).await?.page(cursor.unwrap_or_default()).await?;
    Ok((Reply::History { length: lines.len() as u64, next: next.map(|cursor| json!(cursor)), damage }, lines))
}

pub async fn checkpoints(store: &Store, trial_folder: &str) -> Result<Reply> {
    let summary = |manifest: Manifest| CheckpointSummary {
        id: manifest.id,
        iteration: manifest.iteration,
        metrics: manifest.metrics,
        parameters: manifest.params,
        scored: manifest.scored,
        ranks: manifest.world_size,
        files: manifest.files.len() as u64,
        bytes: manifest.files.iter().fold(0, |total, file| total.saturating_add(file.size)),
    };
    let listing = checkpoint::list(store, trial_folder).await?;
    Ok(Reply::Checkpoints {
        committed: listing.committed.into_iter().map(summary).collect(),
        damaged: listing.unreadable.into_iter().map(|(_, cause)| cause).collect(),
    })
}

pub async fn contents(store: &Store, folder: &str, rank: u32, mode: RestoreMode) -> Result<Reply> {
    let manifest = checkpoint::read_manifest(store, folder).await?;
    let files: Vec<_> = checkpoint::overlay(&manifest.files, rank, mode).into_iter().cloned().collect();
    let given: HashSet<_> = files.iter().map(|file| (&file.path, &file.checksum)).collect();
    let is_hidden = |file: &&StoredFile| mode == RestoreMode::Merged && !given.contains(&(&file.path, &file.checksum));
    let hidden = manifest.files.iter().filter(is_hidden).cloned().collect();
    Ok(Reply::Contents { files, hidden, world_size: manifest.world_size })
}

pub async fn clones(store: &Store, trial_folder: &str) -> Result<Reply> {
    Ok(Reply::Clones(lineage::clones(store, trial_folder).await?))
}

pub async fn schedule(store: &Store, checkpoint: &str) -> Result<Reply> {
    let stretch =
        |found: lineage::Stretch| Stretch { after: found.after, trial: found.trial, parameters: found.params };
    Ok(Reply::Schedule(lineage::schedule(store, checkpoint).await?.into_iter().map(stretch).collect()))
}
