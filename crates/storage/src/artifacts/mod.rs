//! A rank's output folder, mirrored to `<trial>/worker_<rank>/`.

mod plan;
mod scan;
mod unsent;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

use cultivar_protocol::{ArtifactFilter, reader::Stream};

use self::{
    plan::Rules,
    scan::{Changed, LeftOut, Scan, Stamp},
    unsent::{UNSENT, Unsent},
};
pub use self::{
    plan::is_log,
    unsent::{Shortfall, first_shortfall},
};
use crate::{
    Digest, Error, Result, Store, document, key,
    tasks::{PARALLEL_FILES, blocking, in_parallel},
};

/// At the top of the output folder, these two are sent whatever the filter says, and don't count towards its size.
pub const STDOUT_LOG: &str = Stream::Stdout.file_name();
pub const STDERR_LOG: &str = Stream::Stderr.file_name();
/// So is this folder, though it counts. It has a script's last save, if that belongs to no report.
pub const UNSCORED: &str = "cultivar-unscored";

/// A sync of more than this takes long enough to be worth the two requests that list it in the store first.
const BRIEF_FILES: usize = PARALLEL_FILES;
const BRIEF_BYTES: u64 = 16 << 20;
/// Such a log is sent from memory.
const SHORT_LOG_BYTES: u64 = 256 << 10;

/// What one [`Mirror::sync`] did. Paths are relative to the output folder, and sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Synced {
    pub sent: Vec<String>,
    pub deleted: Vec<String>,
    /// Everything that the store now lacks, or has an older version of.
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub path: String,
    pub reason: Skip,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error("artifacts.include or artifacts.exclude leaves it out")]
    Filtered,
    #[error("it would take the folder past artifacts.maxSize")]
    OverSize,
    #[error("it is a link, a socket or a pipe")]
    NotAFile,
    #[error("{0}")]
    Unreadable(String),
}

/// What the store has at one path.
#[derive(Clone, Copy, Debug, Default)]
struct Stored {
    /// Absent after an upload whose outcome is unknown.
    digest: Option<Digest>,
    /// The local file is known to have this content for as long as it has this stamp.
    stamp: Option<Stamp>,
}

type Ledger = BTreeMap<String, Stored>;

/// What the store is owed.
#[derive(Debug, Default)]
struct Debts {
    /// By earlier pods, which took the files with them. Only the program can make them again.
    inherited: Unsent,
    /// By the sync that is under way, or was cut short.
    own: Unsent,
    /// One file for each folder that had any which the last sync could not store.
    skipped: Unsent,
    /// The gap for which the restore left a folder out, and how many files that was in all.
    withheld: Option<(String, usize)>,
    /// The list in the store. It is empty after a write whose outcome is unknown.
    listed: Option<Unsent>,
}

/// Remembers what it has restored and sent, so a sync never lists the store, and deletes only files that it has seen.
#[derive(Debug)]
pub struct Mirror {
    store: Store,
    folder: String,
    local_dir: PathBuf,
    rules: Arc<Rules>,
    ledger: Mutex<Ledger>,
    debts: Mutex<Debts>,
    left_out: Mutex<LeftOut>,
    /// Overlapping syncs could land an older version last.
    turn: tokio::sync::Mutex<()>,
}

impl Mirror {
    /// A glob that doesn't parse is [`Error::Refused`].
    pub fn new(
        store: Store,
        trial_folder: &str,
        rank: u32,
        local_dir: PathBuf,
        filter: &ArtifactFilter,
    ) -> Result<Self> {
        Ok(Self {
            store,
            folder: format!("{trial_folder}/worker_{rank}"),
            local_dir,
            rules: Arc::new(Rules::new(filter)?),
            ledger: Mutex::default(),
            debts: Mutex::default(),
            left_out: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    /// Makes the local folder and brings back everything stored for the rank, whatever the filter now says. A folder that
    /// lacks a file is [withheld](Self::withheld), as a program would take it for whole.
    pub async fn restore(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        tokio::fs::create_dir_all(&self.local_dir).await.map_err(Error::local("make", &self.local_dir))?;
        let mut paths = self.store.list_files(&self.folder).await?;
        if let Some(position) = paths.iter().position(|path| path == UNSENT) {
            paths.remove(position);
            let listed = Unsent::read(&self.store, &self.folder).await?;
            let inherited = listed.clone().unwrap_or_default().less(&paths);
            let (all, gap) = (paths.len(), paths.iter().find_map(|path| inherited.gap_beside(path)).cloned());
            paths.retain(|path| inherited.gap_beside(path).is_none());
            let withheld = gap.map(|gap| (gap, all - paths.len()));
            *lock(&self.debts) = Debts { inherited, withheld, listed, ..Debts::default() };
        }
        let downloads = paths.into_iter().map(|path| async move {
            let digest = match self.store.get_file(&self.key(&path), &self.local_dir.join(&path)).await {
                // A link that somebody has planted. It is none of the rank's files, and no reason to fail the trial.
                Err(Error::Damaged(cause)) => {
                    tracing::warn!("{cause}");
                    None
                }
                fetched => fetched?,
            };
            Ok(digest.map(|digest| (path, Stored { digest: Some(digest), stamp: None })))
        });
        let restored = in_parallel(PARALLEL_FILES, downloads).await?;
        self.ledger().extend(restored.into_iter().flatten());
        Ok(())
    }

    /// What the restore left in the store, and why.
    pub fn withheld(&self) -> Option<String> {
        let (gap, files) = lock(&self.debts).withheld.clone()?;
        let folder = gap.rsplit_once('/')?.0;
        Some(format!(
            "{folder} is not brought back, because the store lacks {gap}; its other files stay there ({files} are left \
             out in all)"
        ))
    }

    /// Treats a folder within the output folder as if it weren't there, because it holds an offered checkpoint.
    ///
    /// What a sync has already sent from it is deleted by the next.
    pub fn leave_out(&self, relative_folder: &Path) {
        let folder = relative_folder.components().filter(|part| *part != Component::CurDir).collect();
        lock(&self.left_out).folders.insert(folder);
    }

    /// Sends none of these files, each with its size, for as long as it has that and was last modified at just this time.
    pub fn leave_out_copies(&self, time: SystemTime, files: impl Iterator<Item = (PathBuf, u64)>) {
        lock(&self.left_out).copies = Arc::new(files.map(|(path, size)| (path, (time, size))).collect());
    }

    /// Sends what has changed and deletes what has gone. A stored file stays for as long as it exists locally.
    ///
    /// The program may be writing meanwhile. A file that grows is sent as far as it had got, and again next time.
    pub async fn sync(&self) -> Result<Synced> {
        let _turn = self.turn.lock().await;
        let Scan { changed, unchanged, gone, mut skipped } = self.scan().await?;

        // Deletions come first, since a file may have become a folder. One that fails may land all the same.
        self.ledger().extend(unchanged.into_iter().chain(gone.iter().map(|path| (path.clone(), Stored::default()))));
        let keys: Vec<_> = gone.iter().map(|path| self.key(path)).collect();
        self.store.delete(&keys).await?;
        self.ledger().retain(|path, _| gone.binary_search(path).is_err());

        for path in &gone {
            lock(&self.debts).inherited.remove(path);
        }

        let (admitted, over_size) = self.rules.admit(changed, &self.ledger());
        skipped.extend(over_size.into_iter().map(|file| Skipped { path: file.path, reason: Skip::OverSize }));
        let has_gaps = self.note_gaps(&skipped);
        self.owe(&admitted);
        if has_gaps || admitted.len() > BRIEF_FILES || admitted.iter().map(|file| file.size).sum::<u64>() > BRIEF_BYTES
        {
            self.list_unsent().await?;
        }

        let uploads = admitted.into_iter().map(|file| self.send(file.path, file.stamp));
        let mut sent = Vec::new();
        for outcome in in_parallel(PARALLEL_FILES, uploads).await? {
            match outcome {
                Sending::Done(path) => sent.push(path),
                Sending::Skipped(file) => skipped.push(file),
                Sending::Vanished => {}
            }
        }
        self.owe(&[]);
        if lock(&self.debts).listed.is_some() {
            self.list_unsent().await?;
        }
        sent.sort();
        skipped.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Synced { sent, deleted: gone, skipped })
    }

    /// Does a first sync's work if that is only to store short logs, and the store has none. That overwrites nothing, so
    /// the caller needn't ask whether the folder is still its own. Tells whether nothing is left for [`Self::sync`].
    pub async fn try_create_logs(&self) -> Result<bool> {
        let _turn = self.turn.lock().await;
        if !self.ledger().is_empty() || lock(&self.debts).listed.is_some() {
            return Ok(false);
        }
        let Scan { changed, skipped, .. } = self.scan().await?;
        if !skipped.is_empty() || changed.iter().any(|file| !plan::is_log(&file.path) || file.size > SHORT_LOG_BYTES) {
            return Ok(false);
        }
        let mut logs = Vec::new();
        for file in &changed {
            let Ok(bytes) = tokio::fs::read(self.local_dir.join(&file.path)).await else { return Ok(false) };
            logs.push((file.path.clone(), bytes.into()));
        }
        // Noted first: a write that fails or is cancelled may land all the same.
        self.ledger().extend(changed.iter().map(|file| (file.path.clone(), Stored::default())));
        if self.store.create_all(&self.folder, logs.clone()).await?.contains(&false) {
            return Ok(false);
        }
        let stored = |bytes: &[u8]| Stored { digest: Some(Digest::of(bytes)), stamp: None };
        self.ledger().extend(logs.into_iter().map(|(path, bytes)| (path, stored(&bytes))));
        Ok(true)
    }

    /// What earlier pods never sent, and what this one has yet to as of its last look.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.unsent().shortfall()
    }

    /// Brings [`Self::shortfall`] up to date without asking the store, for when there is no time left to sync.
    pub async fn take_stock(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let changed = self.scan().await?.changed;
        let (admitted, _) = self.rules.admit(changed, &self.ledger());
        self.owe(&admitted);
        Ok(())
    }

    /// Leaves word of the [`Self::shortfall`] for whoever comes next, or takes it back if there is none.
    pub async fn list_unsent(&self) -> Result<()> {
        let wanted = Some(self.unsent()).filter(|unsent| !unsent.is_empty());
        if lock(&self.debts).listed == wanted {
            return Ok(());
        }
        lock(&self.debts).listed = Some(Unsent::default());
        match &wanted {
            Some(unsent) => document::write(&self.store, &self.key(UNSENT), unsent).await?,
            None => self.store.delete(&[self.key(UNSENT)]).await?,
        }
        lock(&self.debts).listed = wanted;
        Ok(())
    }

    fn unsent(&self) -> Unsent {
        let debts = lock(&self.debts);
        debts.inherited.with(&debts.own).with(&debts.skipped)
    }

    fn owe(&self, files: &[Changed]) {
        let ledger = self.ledger();
        let (changed, new): (_, BTreeSet<_>) =
            files.iter().map(|file| file.path.clone()).partition(|path| ledger.contains_key(path));
        let gaps = new.iter().filter(|path| path.contains('/')).cloned().collect();
        lock(&self.debts).own = Unsent { new, changed, gaps };
    }

    /// Tells whether they differ from the last sync's. A link or a filter leaves no gap: neither is ever stored.
    fn note_gaps(&self, skipped: &[Skipped]) -> bool {
        let ledger = self.ledger();
        let missing = skipped.iter().filter(|file| matches!(file.reason, Skip::OverSize | Skip::Unreadable(_)));
        let missing = missing.map(|file| &file.path).filter(|path| !ledger.contains_key(*path));
        let by_folder: BTreeMap<_, _> = missing.filter_map(|path| Some((path.rsplit_once('/')?.0, path))).collect();
        let gaps = Unsent { gaps: by_folder.into_values().cloned().collect(), ..Unsent::default() };
        std::mem::replace(&mut lock(&self.debts).skipped, gaps.clone()) != gaps
    }

    async fn scan(&self) -> Result<Scan> {
        let (root, rules, ledger) = (self.local_dir.clone(), self.rules.clone(), self.ledger().clone());
        let left_out = lock(&self.left_out).clone();
        blocking(move |caller| scan::scan(&root, &rules, &left_out, &ledger, caller)).await
    }

    async fn send(&self, path: String, stamp: Option<Stamp>) -> Result<Sending> {
        // Noted first: an upload that fails or is cancelled may land all the same.
        self.ledger().insert(path.clone(), Stored::default());
        let source = self.local_dir.join(&path);
        match self.store.put_file(&self.key(&path), &source).await {
            Ok(digest) => {
                self.ledger().insert(path.clone(), Stored { digest: Some(digest), stamp });
                let mut debts = lock(&self.debts);
                debts.inherited.remove(&path);
                debts.inherited.close_gaps_beside(&path);
                debts.own.remove(&path);
                Ok(Sending::Done(path))
            }
            Err(Error::Local(_)) if matches!(tokio::fs::try_exists(&source).await, Ok(false)) => Ok(Sending::Vanished),
            Err(Error::Local(cause)) => Ok(Sending::Skipped(Skipped { path, reason: Skip::Unreadable(cause) })),
            Err(error) => Err(error),
        }
    }

    fn key(&self, path: &str) -> String {
        format!("{}/{path}", self.folder)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

enum Sending {
    Done(String),
    Skipped(Skipped),
    Vanished,
}

/// Whether a path within a trial's folder is in some rank's output folder.
pub(crate) fn is_artifact(path: &str) -> bool {
    path.split_once('/').is_some_and(|(folder, _)| key::is_ranked("worker_", folder))
}
