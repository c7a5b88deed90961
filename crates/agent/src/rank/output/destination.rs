//! What a run tells the copying of its process's output: where the bytes go, and who reads the lines for reports.

use std::{path::PathBuf, time::Instant};

use cultivar_model::Metrics;
use cultivar_protocol::reader::Stream;
use tokio::sync::mpsc;

use super::lines::Line;
use crate::rank::files::taken::Taken;

/// Where one trial's output goes.
#[derive(Clone)]
pub struct Destination {
    pub folder: PathBuf,
    /// Begins each line in the pod's log, if other processes write there too.
    pub label: Option<String>,
    pub lines: Option<mpsc::Sender<Heard>>,
}

pub struct Heard {
    pub stream: Stream,
    pub line: Line,
    pub at: Instant,
}

/// What is made of the lines.
#[derive(Debug)]
pub enum Printed {
    Report {
        metrics: Metrics,
        /// When the objective was printed.
        at: Instant,
        /// The program's checkpoint of the same step.
        files: Option<Taken>,
    },
    /// Why a line that may be a report was passed over.
    Skipped(String),
    /// A reason, and its message.
    Warning(&'static str, String),
}
