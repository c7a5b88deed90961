//! A folder that a rank offers as its checkpoint, and that stays the rank's. The report relay stages a copy.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use cultivar_storage::checkpoint::{BadLink, bad_links};
use tokio_util::sync::CancellationToken;
use walkdir::{DirEntry, WalkDir};

use super::layout::RunPaths;
use crate::rank::output;

#[derive(Clone)]
pub struct OfferedFolder {
    path: PathBuf,
    /// The path within the output folder, if it lies there. Empty for the output folder itself.
    within_output: Option<PathBuf>,
}

/// Differs once a folder's files have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(u64);

impl OfferedFolder {
    pub fn new(path: &str, paths: &RunPaths) -> anyhow::Result<Self> {
        ensure!(Path::new(path).is_absolute(), "the checkpoint's path {path} is not absolute");
        let real = fs::canonicalize(path).with_context(|| format!("cannot offer {path} as a checkpoint"))?;
        ensure!(real.is_dir(), "{path} is not a folder; a checkpoint is a folder of files");
        // So that it can be resolved. If this fails, so will the save, with the cause.
        let _ = fs::create_dir_all(&paths.staged);
        let resolve = |ours: &PathBuf| fs::canonicalize(ours).unwrap_or_else(|_| ours.clone());
        ensure!(!resolve(&paths.staged).starts_with(&real), "{path} holds the folder that checkpoints are copied to");
        let within_output = real.strip_prefix(resolve(&paths.output)).ok().map(Path::to_owned);
        Ok(Self { path: real, within_output })
    }

    /// The part of the output folder that is a checkpoint, and so no artifact.
    pub fn no_artifact(&self) -> Option<&Path> {
        self.within_output.as_deref().filter(|_| !self.is_output())
    }

    /// Copies the content, by reflink or within the kernel where it can. A hard link would let the rank's next save
    /// change a checkpoint that is still being uploaded. Gives the links that it has left out.
    pub fn copy_into(&self, target: &Path, unwanted: &CancellationToken) -> anyhow::Result<Vec<BadLink>> {
        let skipped = bad_links(&self.path)?;
        for entry in self.entries(&skipped) {
            ensure!(!unwanted.is_cancelled(), "the checkpoint is no longer wanted");
            let entry = entry.map_err(|error| anyhow::anyhow!("cannot read the checkpoint: {error}"))?;
            let copy = target.join(self.relative(&entry));
            let copied = match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir(copy),
                kind if kind.is_file() => fs::copy(entry.path(), copy).map(drop),
                // Sockets and pipes have no content, and reading one may block for ever.
                _ => Ok(()),
            };
            copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
        }
        Ok(skipped)
    }

    /// Nothing if the folder can't be read.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        let mut hasher = DefaultHasher::new();
        for entry in self.entries(&bad_links(&self.path).ok()?) {
            let entry = entry.ok()?;
            entry.path().hash(&mut hasher);
            if entry.file_type().is_file() {
                hash_file(entry.path(), &mut hasher).ok()?;
            }
        }
        Some(Fingerprint(hasher.finish()))
    }

    /// Follows links, because a checkpoint holds only files. The agent's own logs are no part of it.
    fn entries(&self, skipped: &[BadLink]) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
        let is_skipped = |path: &Path| skipped.iter().any(|link| self.path.join(&link.path) == path);
        let walk = WalkDir::new(&self.path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let is_log = |entry: &DirEntry| self.is_output() && output::is_log(self.relative(entry));
        let walk = walk.filter_entry(move |entry| !is_log(entry) && !is_skipped(entry.path()));
        walk.filter(move |entry| !entry.as_ref().is_err_and(|error| error.path().is_some_and(is_skipped)))
    }

    fn is_output(&self) -> bool {
        self.within_output.as_deref() == Some(Path::new(""))
    }

    fn relative<'a>(&self, entry: &'a DirEntry) -> &'a Path {
        entry.path().strip_prefix(&self.path).expect("the walk stays under its root")
    }
}

/// From a folder that a rank has saved into. Gives those that it has removed.
pub fn remove_bad_links(folder: &Path) -> anyhow::Result<Vec<BadLink>> {
    let links = bad_links(folder)?;
    for link in &links {
        // One that is reached through a linked folder is listed twice.
        let _ = fs::remove_file(folder.join(&link.path));
    }
    Ok(links)
}

fn hash_file(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    // Timestamps advance in ticks of some milliseconds, and a small file can be rewritten within one.
    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start)?;
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec(), start).hash(hasher);
    Ok(())
}
