//! Which files the container's processes are writing, so that none is stored or cut off half written.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use nix::fcntl::OFlag;
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep},
};

const POLL: Duration = Duration::from_millis(50);

/// A device and an inode.
pub type FileId = (u64, u64);

/// Each file that is open for writing, with the descriptor's link in `/proc`. It blocks.
pub fn for_writing() -> impl Iterator<Item = (FileId, PathBuf)> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let descriptors = processes.filter_map(|it| fs::read_dir(it.path().join("fd")).ok()).flatten().flatten();
    descriptors.filter_map(|descriptor| {
        // The link's own mode is that which the file was opened with.
        descriptor.metadata().ok().filter(|link| link.mode() & 0o200 != 0)?;
        let open = descriptor.path().metadata().ok().filter(fs::Metadata::is_file)?;
        Some(((open.dev(), open.ino()), descriptor.path()))
    })
}

/// Tells a folder's saves, which are of use only once they are closed, from its logs, which may never be.
pub struct Saves {
    folder: PathBuf,
    logs: HashSet<FileId>,
}

impl Saves {
    pub fn under(folder: &Path) -> Self {
        Self { folder: folder.canonicalize().unwrap_or_else(|_| folder.to_owned()), logs: HashSet::new() }
    }

    /// Returns when none is under way. What stays open for all of `patience` counts as a log from then on.
    pub async fn wait(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        let mut open = self.under_way().await;
        let mut all_along = open.clone();
        while !open.is_empty() && Instant::now() < deadline {
            sleep(POLL).await;
            open = self.under_way().await;
            all_along.retain(|file| open.contains(file));
        }
        self.logs.extend(all_along);
    }

    async fn under_way(&self) -> HashSet<FileId> {
        let folder = self.folder.clone();
        let is_save = move |link: &Path| {
            let is_events = |path: &Path| path.to_string_lossy().contains(".tfevents.");
            fs::read_link(link).is_ok_and(|path| path.starts_with(&folder) && !is_events(&path)) && !appends(link)
        };
        let find = move || for_writing().filter(|(_, link)| is_save(link)).map(|(file, _)| file).collect();
        let open: HashSet<_> = spawn_blocking(find).await.expect("reading /proc does not panic");
        &open - &self.logs
    }
}

fn appends(link: &Path) -> bool {
    let info = fs::read_to_string(link.to_string_lossy().replace("/fd/", "/fdinfo/")).unwrap_or_default();
    let flags = info.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
    flags.is_none_or(|flags| OFlag::from_bits_retain(flags).contains(OFlag::O_APPEND))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_save_is_waited_for_and_a_log_is_not() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let create = |name: &str| fs::File::create(folder.path().join(name)).unwrap();
        let appended = fs::File::options().create(true).append(true).open(folder.path().join("train.log")).unwrap();
        let _never_closed = (appended, create("events.out.tfevents.1"), elsewhere);
        let mut saves = Saves::under(folder.path());
        assert_eq!(saves.under_way().await.len(), 0);

        let _table = create("history.csv");
        assert_eq!(saves.under_way().await.len(), 1);
        saves.wait(Duration::ZERO).await;
        assert_eq!(saves.under_way().await.len(), 0);

        let weights = create("last.pt");
        let mut wait = std::pin::pin!(saves.wait(Duration::from_hours(1)));
        assert!(tokio::time::timeout(POLL * 4, &mut wait).await.is_err());
        drop(weights);
        wait.await;
    }
}
