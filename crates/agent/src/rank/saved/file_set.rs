//! The files that match `checkpoints.files`. Everything here blocks.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Context;
use cultivar_storage::checkpoint::MAX_FILES;
use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use crate::rank::{files::open, output::is_log};

#[derive(Clone)]
pub struct FileSet {
    root: PathBuf,
    globs: Vec<Glob>,
}

#[derive(Clone)]
struct Glob {
    matcher: GlobMatcher,
    /// The part without wildcards, so that a data set beside the checkpoint is not walked through.
    start: PathBuf,
    /// How far below that a match can be.
    depth: usize,
}

/// By path under the working directory.
pub type Listing = BTreeMap<PathBuf, Stamp>;

/// Changes whenever the file does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    file: open::FileId,
    size: u64,
    pub changed: SystemTime,
}

impl FileSet {
    pub fn new(working_dir: &Path, globs: &[String]) -> anyhow::Result<Self> {
        let compile = |glob: &String| {
            let parts = || glob.split('/');
            let start: PathBuf = parts().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
            let depth = if glob.contains("**") { usize::MAX } else { parts().count() - start.iter().count() };
            let matcher = GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher();
            anyhow::Ok(Glob { matcher, start, depth })
        };
        let root = working_dir.canonicalize().with_context(|| format!("cannot find {}", working_dir.display()))?;
        Ok(Self { root, globs: globs.iter().map(compile).collect::<Result<_, _>>()? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder that matches counts with all that is in it, and a link as its file if that is in the working directory.
    pub fn list(&self) -> Listing {
        let matches = self.globs.iter().flat_map(|glob| {
            let walk = WalkDir::new(self.root.join(&glob.start)).max_depth(glob.depth).into_iter().flatten();
            walk.filter(|entry| glob.matcher.is_match(self.relative(entry.path())))
        });
        let stamp = |entry: walkdir::DirEntry| {
            let (path, metadata) = (self.relative(entry.path()), entry.path().metadata().ok()?);
            let is_inside = entry.path().canonicalize().ok()?.starts_with(&self.root);
            let since_epoch = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
            let stamp = Stamp {
                file: (metadata.dev(), metadata.ino()),
                size: metadata.len(),
                changed: SystemTime::UNIX_EPOCH + since_epoch,
            };
            (metadata.is_file() && is_inside && !is_log(path)).then(|| (path.to_owned(), stamp))
        };
        // One more than a checkpoint may have, so that its save fails with the cause.
        matches.flat_map(|found| WalkDir::new(found.path())).flatten().filter_map(stamp).take(MAX_FILES + 1).collect()
    }

    /// By reflink or within the kernel where it can.
    pub fn copy(&self, listing: &Listing, target: &Path) -> anyhow::Result<()> {
        listing.keys().try_for_each(|path| copy_file(&self.root.join(path), &target.join(path)))
    }

    /// Gives the files that match and are not the checkpoint's, which the program may take for its own.
    pub fn put_back(&self, checkpoint: Option<&Path>) -> anyhow::Result<Listing> {
        let mut others = self.list();
        let Some(checkpoint) = checkpoint else { return Ok(others) };
        for entry in WalkDir::new(checkpoint).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = entry.path().strip_prefix(checkpoint)?;
                others.remove(path);
                // A link in its place would be written through.
                let _ = fs::remove_file(self.root.join(path));
                copy_file(entry.path(), &self.root.join(path))?;
            }
        }
        Ok(others)
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).expect("every walk starts under the root")
    }
}

fn copy_file(from: &Path, to: &Path) -> anyhow::Result<()> {
    let copy = || fs::create_dir_all(to.parent().ok_or(io::ErrorKind::InvalidInput)?).and_then(|()| fs::copy(from, to));
    copy().map(drop).with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// One of these that some process of the container has open for writing.
pub fn being_written(listing: &Listing) -> Option<&Path> {
    open::for_writing()
        .find_map(|(file, _)| listing.iter().find(|(_, stamp)| stamp.file == file))
        .map(|(path, _)| path.as_path())
}
