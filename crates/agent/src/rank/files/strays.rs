//! Notices a trial that goes on from a file which an earlier one left outside its own folders, such as `/tmp/last.pt`.
//!
//! Such files can't be deleted, since a cached data set looks the same. But a cache is filled before training and then
//! only read, while a checkpoint is written during training, or is read and then written anew.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Instant, SystemTime},
};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use walkdir::{DirEntry, WalkDir};

use crate::rank::mutex::lock;

const DEPTH: usize = 4;
const MOST_ENTRIES: usize = 20_000;
const MOST_WATCHED: usize = 256;
/// A search is repeated only after this many times as long as it took, so that brief trials don't wait for it.
const SEARCH_SPACING: u32 = 200;
const NOT_SEARCHED: [&str; 14] = [
    "cultivar",
    "bin",
    "sbin",
    "lib",
    "lib64",
    "include",
    "share",
    "etc",
    "conda",
    "site-packages",
    "node_modules",
    "__pycache__",
    "proc",
    "sys",
];

pub struct Strays {
    roots: Vec<PathBuf>,
    created: SystemTime,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    trial: Option<String>,
    first_report: Option<SystemTime>,
    next_search: Option<Instant>,
    /// For each file, whether it was written during training.
    known: BTreeMap<PathBuf, bool>,
    watch: Option<(Inotify, HashMap<WatchDescriptor, Stray>)>,
    /// The files that this run has read before it wrote to them.
    read: Vec<Stray>,
    is_told: bool,
}

struct Stray {
    path: PathBuf,
    modified: Option<SystemTime>,
}

impl Strays {
    /// Watches nothing unless the files are the container's, and trials follow each other one at a time.
    pub fn new(slots: u32) -> Self {
        let roots = if std::process::id() == 1 && slots == 1 { &["/tmp", "/dev/shm", "/"][..] } else { &[] };
        Self::under(roots.iter().map(PathBuf::from).collect())
    }

    fn under(roots: Vec<PathBuf>) -> Self {
        Self { roots, created: SystemTime::now(), state: Mutex::default() }
    }

    pub fn is_watching(&self) -> bool {
        !self.roots.is_empty()
    }

    /// A trial that `goes_on` may read its own files. It blocks.
    pub fn begin(&self, trial: &str, goes_on: bool) {
        let mut state = lock(&self.state);
        let earlier = state.trial.replace(trial.to_owned());
        if state.is_told || earlier.is_none_or(|earlier| goes_on && earlier == trial) {
            return;
        }
        let (began, first_report) = (Instant::now(), state.first_report.take());
        if state.next_search.is_none_or(|due| began >= due) {
            let trained =
                |path: &PathBuf, at| state.known.get(path) == Some(&true) || first_report.is_some_and(|it| at >= it);
            state.known = self.search().into_iter().map(|(path, at)| (path.clone(), trained(&path, at))).collect();
            state.next_search = Some(began + began.elapsed() * SEARCH_SPACING);
        }
        let is_own =
            |path: &Path| path.iter().any(|part| part == trial) || path.file_stem().is_some_and(|it| it == trial);
        state.watch = watch(state.known.keys().filter(|path| !is_own(path)));
        state.read.clear();
    }

    /// To be called at each report and at the exit. Gives one warning in the pod's life.
    pub fn check(&self) -> Option<String> {
        let state = &mut *lock(&self.state);
        state.first_report.get_or_insert_with(SystemTime::now);
        let (inotify, watched) = state.watch.as_mut()?;
        for event in std::iter::from_fn(|| inotify.read_events().ok()).flatten() {
            state.read.extend(watched.remove(&event.wd).filter(|_| event.mask.contains(AddWatchFlags::IN_ACCESS)));
        }
        let is_state =
            |it: &&Stray| state.known[&it.path] || modified(&it.path).is_some_and(|now| Some(now) != it.modified);
        let path = state.read.iter().find(is_state)?.path.display();
        let warning = format!(
            "it has read {path}, which an earlier trial left in this pod, so its results may depend on that trial's. Write \
             under the working directory or $CULTIVAR_OUTPUT_DIR, or set workers.reuse to Never"
        );
        (state.watch, state.is_told) = (None, true);
        Some(warning)
    }

    /// The newest files that the image didn't bring. It enters no volume and no hidden folder.
    fn search(&self) -> Vec<(PathBuf, SystemTime)> {
        let is_searched = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_cache = name.starts_with('.') || name.starts_with("torchinductor");
            let is_root = self.roots.iter().any(|root| root == entry.path());
            entry.depth() == 0 || !(is_cache || is_root || NOT_SEARCHED.contains(&name.as_ref()))
        };
        let walk =
            |root| WalkDir::new(root).max_depth(DEPTH).same_file_system(true).into_iter().filter_entry(is_searched);
        let entries = self.roots.iter().flat_map(|root| walk(root).flatten().take(MOST_ENTRIES));
        let dated = |entry: DirEntry| Some((modified(entry.path())?, entry.into_path()));
        let files = entries.filter(|entry| entry.file_type().is_file()).filter_map(dated);
        let mut files: Vec<_> = files.filter(|(at, _)| *at >= self.created).collect();
        files.sort_unstable();
        files.into_iter().rev().take(MOST_WATCHED).map(|(at, path)| (path, at)).collect()
    }
}

/// Each file gives one event, for whichever comes first.
fn watch<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Option<(Inotify, HashMap<WatchDescriptor, Stray>)> {
    let mut paths = paths.peekable();
    paths.peek()?;
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC);
    let inotify = inotify.inspect_err(|error| tracing::warn!("cannot watch earlier trials' files: {error}")).ok()?;
    let first_use = AddWatchFlags::IN_ACCESS | AddWatchFlags::IN_MODIFY | AddWatchFlags::IN_ONESHOT;
    let add = |path: &PathBuf| {
        Some((inotify.add_watch(path, first_use).ok()?, Stray { path: path.clone(), modified: modified(path) }))
    };
    let watched = paths.filter_map(add).collect();
    Some((inotify, watched))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

#[cfg(test)]
mod tests {
    use std::{fs, time::Duration};

    use super::*;

    /// Trial `a` writes the file `at` so many seconds after its first report. Then `next` does each of `steps` to it.
    fn warning(name: &str, at: f64, next: &str, steps: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let (strays, path) = (Strays::under(vec![folder.path().to_owned()]), folder.path().join(name));
        let write = |seconds: f64| {
            fs::write(&path, "weights").unwrap();
            let time = strays.created + Duration::from_secs_f64(100.0 + seconds);
            fs::File::open(&path).unwrap().set_modified(time).unwrap();
        };
        strays.begin("a", false);
        lock(&strays.state).first_report = Some(strays.created + Duration::from_secs(100));
        write(at);
        strays.begin(next, true);
        for step in steps.split(' ') {
            if step == "write" { write(50.0) } else { drop(fs::read(&path).unwrap()) }
        }
        let warning = strays.check();
        assert_eq!(strays.check(), None);
        warning
    }

    #[test]
    fn reading_what_another_trial_saved_is_told() {
        assert!(warning("last.pt", 1.0, "b", "read").unwrap().contains("last.pt, which an earlier trial left"));
        assert!(warning("last.pt", -1.0, "b", "read write").is_some());
    }

    #[test]
    fn a_cache_a_scratch_file_and_a_trials_own_files_are_not() {
        assert_eq!(warning("data.npz", -1.0, "b", "read"), None);
        assert_eq!(warning("scratch", 1.0, "b", "write read"), None);
        assert_eq!(warning("last.pt", 1.0, "a", "read write"), None);
        assert_eq!(warning("b.pt", 1.0, "b", "read write"), None);
    }
}
