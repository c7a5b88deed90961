//! The list of output files that the store is still owed. It is written before a large sync and deleted after it, so
//! that a pod which dies in between leaves word of what it took with it.
//!
//! It lies among the rank's files, where the listing that a restore makes anyway shows it.

use std::{collections::BTreeSet, fmt};

use cultivar_model::text::clip;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Store, document, key,
    tasks::{PARALLEL_FILES, in_parallel},
};

pub const UNSENT: &str = ".cultivar-unsent.json";
const EXAMPLE_BYTES: usize = 160;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unsent {
    /// The store had nothing at these paths, so a listing shows which have arrived.
    pub new: BTreeSet<String>,
    /// It may have an older version of these.
    pub changed: BTreeSet<String>,
    /// Files without which their folders are not as the program left them, unless a listing shows that they have arrived.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub gaps: BTreeSet<String>,
}

/// Output files that never reached the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub files: usize,
    pub example: String,
    /// If not, some of them may have arrived after all.
    pub is_certain: bool,
}

impl Unsent {
    /// Nothing if there is no list. One that is damaged names no file, and is there to be deleted.
    pub async fn read(store: &Store, folder: &str) -> Result<Option<Self>> {
        match document::read(store, &format!("{folder}/{UNSENT}")).await {
            Err(Error::Damaged(cause)) => {
                tracing::warn!("{cause}");
                Ok(Some(Self::default()))
            }
            read => read,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.changed.is_empty() && self.gaps.is_empty()
    }

    pub fn remove(&mut self, path: &str) {
        self.new.remove(path);
        self.changed.remove(path);
        self.gaps.remove(path);
    }

    /// `listing` is sorted.
    pub fn less(mut self, listing: &[String]) -> Self {
        self.new.retain(|path| listing.binary_search(path).is_err());
        self.gaps.retain(|path| listing.binary_search(path).is_err());
        self
    }

    pub fn with(&self, other: &Self) -> Self {
        let changed = &self.changed | &other.changed;
        Self { new: &(&self.new | &other.new) - &changed, changed, gaps: &self.gaps | &other.gaps }
    }

    /// The gap in a folder that holds this file, if there is one.
    pub fn gap_beside(&self, path: &str) -> Option<&String> {
        self.gaps.iter().find(|gap| shares_folder(path, gap))
    }

    /// The program has written to these folders anew, so they are its own again.
    pub fn close_gaps_beside(&mut self, path: &str) {
        self.gaps.retain(|gap| !shares_folder(path, gap));
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        let example = self.new.first().or(self.changed.first())?.clone();
        Some(Shortfall { files: self.new.len() + self.changed.len(), example, is_certain: self.changed.is_empty() })
    }
}

/// Whether `path` is anywhere under the folder that `gap` is in. The output folder itself is always brought back.
fn shares_folder(path: &str, gap: &str) -> bool {
    gap.rfind('/').is_some_and(|slash| path.starts_with(&gap[..=slash]))
}

/// Of the lowest rank that has one, for a trial that no run is alive in.
pub async fn first_shortfall(store: &Store, trial_folder: &str) -> Result<Option<(u32, Shortfall)>> {
    let names = store.list_folders(trial_folder, None, usize::MAX).await?;
    let ranks = names.iter().filter(|name| key::is_ranked("worker_", name));
    let looks = ranks.filter_map(|name| name.strip_prefix("worker_")?.parse::<u32>().ok()).map(|rank| async move {
        let folder = format!("{trial_folder}/worker_{rank}");
        let Some(unsent) = Unsent::read(store, &folder).await? else { return Ok(None) };
        Ok(unsent.less(&store.list_files(&folder).await?).shortfall().map(|shortfall| (rank, shortfall)))
    });
    Ok(in_parallel(PARALLEL_FILES, looks).await?.into_iter().flatten().min_by_key(|(rank, _)| *rank))
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let example = clip(&self.example, EXAMPLE_BYTES);
        match (self.files, self.is_certain) {
            (1, true) => write!(f, "the output file {example} did not reach"),
            (1, false) => write!(f, "the last changes to the output file {example} may not have reached"),
            (files, true) => write!(f, "{files} output files, such as {example}, did not reach"),
            (files, false) => write!(f, "up to {files} output files, such as {example}, did not reach"),
        }?;
        f.write_str(
            " the store before the pod went; raise terminationGracePeriodSeconds, or store less with artifacts.exclude",
        )
    }
}
