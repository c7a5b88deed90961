//! A trial's reports: a log of them, and the result files that are made from the log.
//!
//! ```text
//! Recorder ──> history/<segment>… ──> Log, a page at a time ──> result.json, progress.csv, TensorBoard's file
//! ```
//!
//! `segment` names the log's files and decides which count, `log` reads them and `recorder` adds to them. `files` makes
//! the result files. None holds more than a page or two in memory. [`History`] does, for programs that want all rows.

mod events;
mod files;
#[cfg(test)]
mod fuzz;
mod lines;
mod log;
mod mend;
mod recorder;
mod segment;
mod whole;

pub use cultivar_model::results::{Change, Row};

pub use self::{
    files::write_files,
    log::{Cursor, Log, Page},
    mend::mend_files,
    recorder::Recorder,
    whole::History,
};
use crate::key;

const FOLDER: &str = "history";
const RESULT: &str = "result.json";
const PROGRESS: &str = "progress.csv";
const PARAMS: &str = "params.json";

/// Whether a path within a trial's folder is part of its log, or a result file.
pub(crate) fn is_history(path: &str) -> bool {
    [RESULT, PROGRESS, PARAMS].contains(&path)
        || events::is_file(path)
        || key::below(FOLDER, path).is_some_and(|name| segment::Segment::parse(name).is_some())
}
