//! Where a run's files lie on the pod's disk.
//!
//! ```text
//! <home>/trials/<trial>/worker_<rank>/    the output folder
//! <home>/runs/<n>.socket, .interrupted    the socket and the interrupt file
//! <home>/code/                            the pod's copy of `code`
//! <home>/python/                          the Python package
//! <home>/scratch/                         result files that are being made
//! <staging>/restore/                      the checkpoint to restore
//! <staging>/<n>/                          checkpoints that wait for upload
//! ```
//!
//! Each seat has a `<staging>` of its own. `<n>` counts the runs of all the pod's seats. A stray process of one run can
//! therefore neither report nor save into another.

use std::{
    collections::HashSet,
    fs::{self, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use cultivar_protocol::{peer::Seat, reader::output_folder};
use tokio::{sync::Notify, task::spawn_blocking};

use crate::rank::mutex::lock;

#[derive(Clone)]
pub struct Layout(Arc<Disk>);

struct Disk {
    home: PathBuf,
    staging_volume: Option<PathBuf>,
    runs: AtomicU64,
    /// The output folders in use.
    taken: Mutex<HashSet<PathBuf>>,
    vacated: Notify,
}

pub struct SeatLayout {
    disk: Arc<Disk>,
    rank: u32,
    staging: PathBuf,
}

#[derive(Clone)]
pub struct RunPaths {
    pub output: PathBuf,
    pub socket: PathBuf,
    pub interrupt_file: PathBuf,
    pub restore: PathBuf,
    /// Holds a folder for each checkpoint that waits for upload. Made when it is first needed.
    pub staged: PathBuf,
}

impl Layout {
    pub fn new(home: &Path, staging_volume: Option<&Path>) -> Self {
        Self(Arc::new(Disk {
            home: home.to_owned(),
            staging_volume: staging_volume.map(Path::to_owned),
            runs: AtomicU64::new(1),
            taken: Mutex::default(),
            vacated: Notify::new(),
        }))
    }

    pub fn for_seat(&self, Seat { slot, rank }: Seat) -> SeatLayout {
        let staging = match &self.0.staging_volume {
            // Other pods may share the volume, and on the host's network they also share a name and an address.
            Some(volume) => volume.join(format!("cultivar-{:016x}", rand::random::<u64>())),
            None => self.0.home.join("staging").join(format!("{slot}-{rank}")),
        };
        SeatLayout { disk: self.0.clone(), rank, staging }
    }

    pub fn code(&self) -> PathBuf {
        self.0.home.join("code")
    }

    /// Deletes the files of every run of every seat.
    pub async fn clear(&self) {
        remove(["trials", "runs", "staging", "scratch"].map(|name| self.0.home.join(name))).await;
    }
}

impl SeatLayout {
    pub fn next_run(&self, trial: &str) -> RunPaths {
        let (home, number) = (&self.disk.home, self.disk.runs.fetch_add(1, Ordering::Relaxed));
        RunPaths {
            output: output_folder(home, trial, self.rank),
            socket: home.join(format!("runs/{number}.socket")),
            interrupt_file: home.join(format!("runs/{number}.interrupted")),
            restore: self.staging.join("restore"),
            staged: self.staging.join(number.to_string()),
        }
    }

    /// Waits until the output folder is free: the trial's previous run may still be leaving another slot. Cancel-safe.
    pub async fn occupy(&self, paths: &RunPaths) {
        loop {
            let vacated = self.disk.vacated.notified();
            if lock(&self.disk.taken).insert(paths.output.clone()) {
                return;
            }
            vacated.await;
        }
    }

    /// Deletes the files of a run that has occupied its folder.
    pub async fn vacate(&self, paths: &RunPaths) {
        let _ = (fs::remove_file(&paths.socket), fs::remove_file(&paths.interrupt_file));
        remove([paths.output.clone(), self.staging.clone()]).await;
        // It fails while another rank is there. Folders are made on this same thread, so that none is half made.
        let _ = fs::remove_dir(paths.output.parent().expect("a rank's folder is in its trial's"));
        lock(&self.disk.taken).remove(&paths.output);
        self.disk.vacated.notify_waiters();
    }
}

/// Deletes folders, if they exist. What resists is logged.
pub async fn remove<const N: usize>(folders: [PathBuf; N]) {
    // One that is absent or empty, as after most short trials, is not worth another thread.
    let has_content = |folder: &PathBuf| fs::remove_dir(folder).is_err_and(|error| error.kind() != ErrorKind::NotFound);
    let folders: Vec<_> = folders.into_iter().filter(has_content).collect();
    if folders.is_empty() {
        return;
    }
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
