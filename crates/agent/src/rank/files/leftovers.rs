//! Keeps what one trial has written to the template's `workingDir` from the next, which might resume from it.
//!
//! It is deleted if the folder is the container's own and only one trial uses it. Otherwise the user is told.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Mutex,
    time::SystemTime,
};

use cultivar_protocol::pod::Setup;
use walkdir::WalkDir;

use crate::rank::mutex::lock;

/// The listing goes only as deep as keeps it under this. What is new shows at its top.
const MOST_ENTRIES: usize = 20_000;
const DEPTHS: [usize; 3] = [4, 2, 1];
/// No trial's results are in these, and filling them again is slow.
const CACHES: [&str; 3] = ["__pycache__", ".cache", ".local"];

/// A file's size and time. A folder has none, since its own change with its content.
type Listing = BTreeMap<PathBuf, Option<(u64, Option<SystemTime>)>>;

pub struct Leftovers {
    folder: PathBuf,
    /// Why nothing there may be deleted.
    obstacle: Option<&'static str>,
    state: Mutex<State>,
}

enum State {
    Unused,
    Used {
        found: Listing,
        depth: usize,
        by: String,
    },
    /// The user has been told, or the folder is too large to follow.
    Unwatched,
}

impl Leftovers {
    pub fn new(folder: &Path, setup: &Setup) -> Self {
        let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
        let obstacle = if setup.shape.slots > 1 {
            Some("the pod's trials share it")
        } else if setup.reuse_processes {
            Some("a reused process may need it")
        } else if std::process::id() != 1 || device(folder) != device(Path::new("/")) {
            Some("the folder is not the container's own")
        } else {
            None
        };
        Self { folder: folder.to_owned(), obstacle, state: Mutex::new(State::Unused) }
    }

    /// Readies the folder for a run, and gives a warning if it can't. A trial that `goes_on` keeps its own files. It blocks.
    pub fn clear_for(&self, trial: &str, goes_on: bool) -> Option<String> {
        let mut state = lock(&self.state);
        let (found, depth, by) = match &mut *state {
            State::Unused => {
                let used = |depth| Some(State::Used { found: self.list(depth, None)?, depth, by: trial.to_owned() });
                *state = DEPTHS.into_iter().find_map(used).unwrap_or(State::Unwatched);
                return None;
            }
            State::Used { by, .. } if goes_on && by == trial => return None,
            State::Used { found, depth, by } => (&*found, *depth, by),
            State::Unwatched => return None,
        };
        let earlier = std::mem::replace(by, trial.to_owned());
        let (path, cause) = self.clear(found, depth).err()?;
        *state = State::Unwatched;
        Some(format!(
            "{} is as {earlier} or another trial left it, and stays because {cause}. If trials read it, their results \
             depend on their order. Write to $CULTIVAR_OUTPUT_DIR, leave out workingDir, or set workers.reuse to Never",
            path.display()
        ))
    }

    fn clear(&self, found: &Listing, depth: usize) -> Result<(), (PathBuf, String)> {
        let now = self.list(depth, Some(found)).ok_or_else(|| (self.folder.clone(), "it has too many files".into()))?;
        // As after an upgrade of a package there, which taking out the new files would break.
        if let Some((path, _)) = found.iter().find(|(path, stamp)| now.get(*path) != Some(stamp)) {
            return Err((path.clone(), "it was there from the start, and can't be put back".into()));
        }
        for (path, stamp) in now.into_iter().filter(|(path, _)| !found.contains_key(path)) {
            if let Some(obstacle) = self.obstacle {
                return Err((path, obstacle.into()));
            }
            tracing::info!("deleting {}, which an earlier trial left in the working directory", path.display());
            let removed = if stamp.is_some() { fs::remove_file(&path) } else { fs::remove_dir_all(&path) };
            removed.map_err(|error| (path, format!("it can't be deleted: {error}")))?;
        }
        Ok(())
    }

    /// Stays on the folder's own disk, and out of the folders that `known` lacks.
    fn list(&self, depth: usize, known: Option<&Listing>) -> Option<Listing> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_known =
                |known: &Listing| entry.depth() == 1 || entry.path().parent().is_some_and(|it| known.contains_key(it));
            !CACHES.iter().any(|cache| entry.file_name() == *cache) && known.is_none_or(is_known)
        };
        let walk = WalkDir::new(&self.folder).min_depth(1).max_depth(depth).same_file_system(true);
        let stamp = |entry: walkdir::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((entry.into_path(), (!metadata.is_dir()).then(|| (metadata.len(), metadata.modified().ok()))))
        };
        let most = if known.is_some() { 2 * MOST_ENTRIES } else { MOST_ENTRIES };
        let listing: Listing =
            walk.into_iter().filter_entry(is_wanted).flatten().filter_map(stamp).take(most).collect();
        (listing.len() < most).then_some(listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(obstacle: Option<&'static str>) -> (tempfile::TempDir, Leftovers) {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &["train.py", "conf/base.yaml"], "image");
        let leftovers = Leftovers { folder: folder.path().to_owned(), obstacle, state: Mutex::new(State::Unused) };
        assert_eq!(leftovers.clear_for("a", false), None);
        write(folder.path(), &["out/deep/last", "conf/last", "conf/__pycache__/x", ".cache/model"], "a");
        (folder, leftovers)
    }

    fn write(root: &Path, paths: &[&str], content: &str) {
        for path in paths.iter().map(|path| root.join(path)) {
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        }
    }

    fn files(root: &Path) -> Vec<String> {
        let files = WalkDir::new(root).sort_by_file_name().into_iter().flatten().filter(|it| it.file_type().is_file());
        files.map(|it| it.path().strip_prefix(root).unwrap().display().to_string()).collect()
    }

    #[test]
    fn a_trial_keeps_its_own_files_and_the_next_finds_only_the_images_and_caches() {
        let (folder, leftovers) = image(None);
        assert_eq!((leftovers.clear_for("a", true), files(folder.path()).len()), (None, 6));
        assert_eq!(leftovers.clear_for("b", true), None);
        assert_eq!(files(folder.path()), [".cache/model", "conf/__pycache__/x", "conf/base.yaml", "train.py"]);
    }

    #[test]
    fn nothing_is_deleted_from_a_volume_or_beside_a_changed_file_and_the_user_is_told_once() {
        for (obstacle, named) in [(Some("it is a volume"), "conf/last is as a "), (None, "train.py is as a ")] {
            let (folder, leftovers) = image(obstacle);
            write(folder.path(), &["train.py"][..usize::from(obstacle.is_none())], "changed by a");
            assert!(leftovers.clear_for("b", false).unwrap().contains(named));
            assert_eq!((leftovers.clear_for("c", false), files(folder.path()).len()), (None, 6));
        }
    }
}
