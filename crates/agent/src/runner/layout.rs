//! Where a run's files lie on the pod's disk.
//!
//! ```text
//! <home>/trials/<trial>/worker_<rank>/    the output folder
//! <home>/runs/<n>/                        the socket and the interrupt file
//! <staging>/restore/                      the checkpoint to restore
//! <staging>/<n>/                          checkpoints that wait for upload
//! ```
//!
//! `<n>` counts the pod's runs. A stray process of one run can therefore neither report nor save into the next.

use std::{
    fs::{self, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use tokio::task::spawn_blocking;

pub struct Layout {
    home: PathBuf,
    staging: PathBuf,
    runs: AtomicU64,
}

pub struct RunPaths {
    pub output: PathBuf,
    pub socket: PathBuf,
    pub interrupt_file: PathBuf,
    pub restore: PathBuf,
    /// Holds a folder for each checkpoint that waits for upload.
    pub staged: PathBuf,
}

impl Layout {
    pub fn new(home: &Path, staging_volume: Option<&Path>) -> Self {
        // Other pods may share the volume, and on the host's network they also share a name and an address.
        let own_folder = |volume: &Path| volume.join(format!("cultivar-{:016x}", rand::random::<u64>()));
        let staging = staging_volume.map_or_else(|| home.join("staging"), own_folder);
        Self { home: home.to_owned(), staging, runs: AtomicU64::new(1) }
    }

    pub fn next_run(&self, trial: &str, rank: u32) -> RunPaths {
        let number = self.runs.fetch_add(1, Ordering::Relaxed).to_string();
        let (own, staged) = (self.home.join("runs").join(&number), self.staging.join(&number));
        RunPaths {
            output: self.home.join("trials").join(trial).join(format!("worker_{rank}")),
            socket: own.join("socket"),
            interrupt_file: own.join("interrupted"),
            restore: self.staging.join("restore"),
            staged,
        }
    }

    /// Deletes the files of every run.
    pub async fn clear(&self) {
        remove([self.home.join("trials"), self.home.join("runs"), self.staging.clone()]).await;
    }
}

/// Deletes folders, if they exist. What resists is logged, and tried again at the end of the next run.
pub async fn remove<const N: usize>(folders: [PathBuf; N]) {
    let removal = spawn_blocking(move || {
        for folder in folders {
            if let Err(error) = remove_folder(&folder) {
                tracing::warn!("cannot delete {}: {error}", folder.display());
            }
        }
    });
    removal.await.expect("deleting does not panic");
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Package caches and `cp -a` leave folders that even their owner may not write to.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(folder)?;
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}

fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}
