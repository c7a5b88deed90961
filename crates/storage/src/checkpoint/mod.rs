//! Checkpoints: a unique folder of immutable files, which exists for readers only while its manifest does.
//!
//! ```text
//! save:    upload_rank (each pod)  →  commit (the lead)
//! delete:  uncommit (the lead)     →  delete_rank (each pod), or delete
//! ```
//!
//! A crash between any two steps leaves a folder without a manifest, which [`list`] tells apart.

mod restore;
mod upload;

use std::collections::{BTreeMap, BTreeSet};

use cultivar_model::{CheckpointId, Metrics, Params, Revision, Run, StoredFile};
use serde::{Deserialize, Serialize};

pub use self::{
    restore::{overlay, read_ahead, read_manifest, restore, restore_initial},
    upload::{BadLink, MAX_FILES, bad_links, check_folder, upload_rank},
};
use crate::{
    Error, Result, Store, document, key,
    tasks::{PARALLEL_FILES, in_parallel},
};

pub(crate) const MANIFEST: &str = "manifest.json";

/// The content of `manifest.json`, beside its format version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub id: CheckpointId,
    /// Iterations done.
    pub iteration: u64,
    pub metrics: Metrics,
    pub params: Params,
    /// False for a save in the middle of an iteration, whose weights the metrics don't describe.
    pub scored: bool,
    pub world_size: u32,
    pub files: Vec<StoredFile>,
}

/// A trial's checkpoint folders, each kind oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub committed: Vec<Manifest>,
    /// The manifest is there but damaged, for the reason given.
    pub unreadable: Vec<(CheckpointId, String)>,
    /// No manifest: being written, being deleted, or left by a crash.
    pub uncommitted: Vec<CheckpointId>,
}

pub fn folder(trial_folder: &str, id: CheckpointId) -> String {
    format!("{trial_folder}/checkpoints/{id}")
}

/// The checkpoint that a path within a trial's folder belongs to, and the rest of the path.
pub(crate) fn containing(path: &str) -> Option<(CheckpointId, &str)> {
    let (id, rest) = key::below("checkpoints", path)?.split_once('/')?;
    Some((id.parse().ok()?, rest))
}

fn rank_folder(folder: &str, rank: u32) -> String {
    format!("{folder}/rank_{rank}")
}

fn manifest_key(folder: &str) -> String {
    format!("{folder}/{MANIFEST}")
}

/// Makes the checkpoint visible. Every file that the manifest lists must have been uploaded.
pub async fn commit(store: &Store, folder: &str, manifest: &Manifest) -> Result<()> {
    commit_with_revision(store, folder, manifest, None).await
}

/// As [`commit`], and the manifest also names the code that saved it.
pub async fn commit_with_revision(
    store: &Store,
    folder: &str,
    manifest: &Manifest,
    revision: Option<&Revision>,
) -> Result<()> {
    #[derive(Serialize)]
    struct File<'a> {
        #[serde(flatten)]
        manifest: &'a Manifest,
        #[serde(skip_serializing_if = "Option::is_none")]
        revision: Option<&'a Revision>,
    }
    document::write(store, &manifest_key(folder), &File { manifest, revision }).await
}

/// Reads a trial's manifests. One in a newer format is [`Error::Refused`], so that it is never taken for debris.
pub async fn list(store: &Store, trial_folder: &str) -> Result<Listing> {
    list_expecting(store, trial_folder, &BTreeSet::new()).await
}

/// As [`list`], but it reads the `likely` manifests beside the listing, which saves a round trip if they are all.
pub async fn list_expecting(store: &Store, trial_folder: &str, likely: &BTreeSet<CheckpointId>) -> Result<Listing> {
    let read = |id: CheckpointId| async move {
        match document::read::<Manifest>(store, &manifest_key(&folder(trial_folder, id))).await {
            Err(Error::Damaged(cause)) => Ok((id, Err(cause))),
            read => Ok((id, Ok(read?))),
        }
    };
    let (parent, early) = (format!("{trial_folder}/checkpoints"), likely.clone().into_iter().map(read));
    let (names, early) =
        tokio::try_join!(store.list_folders(&parent, None, usize::MAX), in_parallel(PARALLEL_FILES, early))?;
    let ids: BTreeSet<CheckpointId> = names.iter().filter_map(|name| name.parse().ok()).collect();
    let mut reads: BTreeMap<_, _> = early.into_iter().filter(|(id, _)| ids.contains(id)).collect();
    reads.extend(in_parallel(PARALLEL_FILES, (&ids - likely).into_iter().map(read)).await?);
    let mut listing = Listing::default();
    for (id, read) in reads {
        match read {
            // Callers find the folder by the id, so the name wins where someone has copied a checkpoint by hand.
            Ok(Some(manifest)) => listing.committed.push(Manifest { id, ..manifest }),
            Ok(None) => listing.uncommitted.push(id),
            Err(cause) => listing.unreadable.push((id, cause)),
        }
    }
    Ok(listing)
}

/// Whether every file that the manifest lists is there. It doesn't read them.
pub async fn has_all_files(store: &Store, folder: &str, manifest: &Manifest) -> Result<bool> {
    let paths = store.list_files(folder).await?;
    Ok(manifest.files.iter().all(|file| paths.binary_search(&format!("rank_{}/{}", file.rank, file.path)).is_ok()))
}

/// Makes the checkpoint invisible, so that its files can go.
pub async fn uncommit(store: &Store, folder: &str) -> Result<()> {
    store.delete(&[manifest_key(folder)]).await
}

/// Deletes one rank's files from a checkpoint that has no manifest.
pub async fn delete_rank(store: &Store, folder: &str, rank: u32) -> Result<()> {
    store.delete_folder(&rank_folder(folder, rank)).await
}

/// Deletes a checkpoint, manifest first. One that is partly or wholly gone is no error.
pub async fn delete(store: &Store, folder: &str) -> Result<()> {
    uncommit(store, folder).await?;
    store.delete_folder(folder).await
}

/// Frees what killed writers left unfinished in a trial's folder, which no listing shows and S3 bills for.
///
/// Checkpoints of runs after `through` are left alone. Any other write that is in flight meets trouble and has to
/// start again, so call this before or after a run.
pub async fn abort_uploads(store: &Store, trial_folder: &str, through: Run) -> Result<()> {
    let trial = key::normalize(trial_folder)?;
    let select = move |key: &str| key::below(&trial, key).and_then(containing).is_none_or(|(id, _)| id.run <= through);
    store.abort_uploads(trial_folder, select).await
}
