//! A trial's reports as rows, and their spelling in `result.json` and `progress.csv`.

pub mod json;
pub mod table;

use crate::{Metrics, Params};

/// One report.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Iterations done, this one included.
    pub iteration: u64,
    pub metrics: Metrics,
    /// The values that this iteration was trained with.
    pub params: Params,
    /// Milliseconds since the Unix epoch. The files keep whole seconds.
    pub at_ms: u64,
    /// How long the iteration took.
    pub duration_ms: u64,
}
