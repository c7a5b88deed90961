//! What a run tells the copying of its process's output: where the bytes go, and who takes the printed reports.

use std::{path::PathBuf, sync::Arc};

use cultivar_model::Metrics;
use tokio::sync::mpsc;

use super::printed::Reader;

/// A report from the output, or why a line that may be one was skipped.
pub type Printed = Result<Metrics, String>;

/// Where one trial's output goes.
#[derive(Clone)]
pub struct Destination {
    pub folder: PathBuf,
    /// Begins each line in the pod's log, if other processes write there too.
    pub label: Option<String>,
    pub reports: Option<Reports>,
}

#[derive(Clone)]
pub struct Reports {
    pub reader: Arc<Reader>,
    pub queue: mpsc::Sender<Printed>,
}
