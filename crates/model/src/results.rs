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

/// Rows on their way to the store, which take the place of any that it has after the iteration `after`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The last row that stays, or 0.
    pub after: u64,
    /// The last new row, or `after` if there is none.
    pub through: u64,
    /// As in `result.json`.
    pub lines: Vec<u8>,
    /// The store is known to have rows after `after`.
    pub rolls_back: bool,
}
