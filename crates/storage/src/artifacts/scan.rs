//! Finding what has changed in an output folder, while a program may be writing to it.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use walkdir::WalkDir;

use super::{
    Ledger, Skip, Skipped, Stored,
    plan::{Rules, is_log},
    unsent::UNSENT,
};
use crate::{
    Error, Result, key,
    local::{Source, unless_missing},
    tasks::Caller,
};

/// Changes whenever a file does. It uses the change time because programs can set the modification time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// File times are coarse, so a file this fresh could be written again without its time moving.
    const SETTLING_SECONDS: i64 = 2;

    fn of(metadata: &Metadata) -> Option<Self> {
        let settled = metadata.ctime() + Self::SETTLING_SECONDS < jiff::Timestamp::now().as_second();
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        settled.then(|| Self { inode: metadata.ino(), size: metadata.len(), changed })
    }
}

#[derive(Clone, Debug)]
pub struct Changed {
    pub path: String,
    pub size: u64,
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Debug, Default)]
pub struct LeftOut {
    pub folders: HashSet<PathBuf>,
    /// Each with the time and the size that it has while it is untouched.
    pub copies: Arc<HashMap<PathBuf, (SystemTime, u64)>>,
}

#[derive(Default)]
pub struct Scan {
    pub changed: Vec<Changed>,
    /// Files that were read and found equal to the stored ones, with their present stamps.
    pub unchanged: Vec<(String, Stored)>,
    /// Sorted.
    pub gone: Vec<String>,
    pub skipped: Vec<Skipped>,
}

pub fn scan(root: &Path, rules: &Rules, left_out: &LeftOut, ledger: &Ledger, caller: &Caller) -> Result<Scan> {
    let mut scan = Scan::default();
    let mut seen = HashSet::new();
    let is_left_out = |path: &Path| {
        path.ancestors().any(|folder| left_out.folders.contains(folder)) && !path.to_str().is_some_and(is_log)
    };
    for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| !is_left_out(entry.relative_path())) {
        caller.still_waiting()?;
        let mut skip = |path: &Path, reason| {
            let path = path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
            let reason = if rules.wants(&path) { reason } else { Skip::Filtered };
            scan.skipped.push(Skipped { path, reason });
        };
        let (source, metadata) = match entry {
            Ok(entry) => (entry.path().to_owned(), entry.path().symlink_metadata()),
            Err(error) => (error.path().unwrap_or(root).to_owned(), Err(error.into())),
        };
        let metadata = match unless_missing(metadata) {
            Ok(Some(metadata)) => metadata,
            Ok(None) => continue,
            Err(error) => {
                skip(&source, Skip::Unreadable(error.to_string()));
                continue;
            }
        };
        let is_untouched =
            |(time, size): &(SystemTime, u64)| metadata.modified().ok() == Some(*time) && metadata.len() == *size;
        let copy = source.strip_prefix(root).ok().and_then(|path| left_out.copies.get(path));
        match source
            .strip_prefix(root)
            .ok()
            .and_then(Path::to_str)
            .filter(|path| key::is_plain(path) && *path != UNSENT)
        {
            _ if metadata.is_dir() || copy.is_some_and(is_untouched) => {}
            _ if !metadata.is_file() => skip(&source, Skip::NotAFile),
            None => skip(&source, Skip::Unreadable("its name is reserved or is not UTF-8".into())),
            Some(path) if !rules.wants(path) => skip(&source, Skip::Filtered),
            Some(path) => {
                seen.insert(path.to_owned());
                scan.compare(path, &source, &metadata, ledger.get(path).copied().unwrap_or_default(), caller);
            }
        }
    }
    let unseen = ledger.keys().filter(|path| !seen.contains(*path));
    scan.gone = unseen.filter(|path| is_left_out(Path::new(path)) || is_gone(&root.join(path))).cloned().collect();
    // Checked last: the loss of the whole folder, even during the scan, is no wish to delete every stored file.
    fs::read_dir(root).map_err(Error::local("read", root))?;
    Ok(scan)
}

impl Scan {
    fn compare(&mut self, path: &str, source: &Path, metadata: &Metadata, stored: Stored, caller: &Caller) {
        let stamp = Stamp::of(metadata);
        if stamp.is_some() && stamp == stored.stamp {
            return;
        }
        let read = || Source::open(source)?.read_all(caller, |_| Ok(()));
        if stored.digest.is_some_and(|digest| digest.size == metadata.len() && read() == Ok(digest)) {
            self.unchanged.push((path.to_owned(), Stored { stamp, ..stored }));
        } else {
            self.changed.push(Changed { path: path.to_owned(), size: metadata.len(), stamp });
        }
    }
}

/// Asks about the very path, because a walk also misses files that are filtered out or in an unreadable folder.
fn is_gone(path: &Path) -> bool {
    unless_missing(path.symlink_metadata()).is_ok_and(|found| found.is_none_or(|metadata| metadata.is_dir()))
}
