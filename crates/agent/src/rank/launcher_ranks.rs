//! The seats that share one process: under an external launcher a trial's ranks in this pod, and otherwise just one.
//!
//! The lowest rank starts the process and keeps its logs. The lead sends `Start` only once every rank
//! has prepared, so by then all have registered.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::watch;

use super::{files::layout::RunPaths, mutex::lock, process::Process};

/// The process, or why it could not start.
pub type Started = Result<Arc<Process>, String>;

pub struct LauncherRanks {
    pub lowest: u32,
    paths: Mutex<BTreeMap<u32, RunPaths>>,
    started: watch::Sender<Option<Started>>,
}

impl LauncherRanks {
    pub fn new(lowest: u32) -> Self {
        Self { lowest, paths: Mutex::default(), started: watch::Sender::new(None) }
    }

    /// Begins a rank's part in the next run.
    pub fn register(&self, rank: u32, paths: RunPaths) {
        self.paths().insert(rank, paths);
        self.started.send_replace(None);
    }

    pub fn paths(&self) -> MutexGuard<'_, BTreeMap<u32, RunPaths>> {
        lock(&self.paths)
    }

    pub fn announce(&self, started: Started) {
        self.started.send_replace(Some(started));
    }

    /// Waits for the lowest rank.
    pub async fn started(&self) -> Started {
        let mut changes = self.started.subscribe();
        let started = changes.wait_for(Option::is_some).await.expect("the sender is right here");
        started.clone().expect("it was waited for")
    }
}
