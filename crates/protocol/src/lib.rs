//! The messages between Cultivar's operator, agents and training processes.
//!
//! ```text
//! operator <── control ──> lead agent <── peer ──> every pod's agent <── process ──> each rank
//! ```
//!
//! Every link carries one JSON value a line. Readers ignore fields they don't know, so a field with a default can be
//! added without breaking an older peer.

pub mod control;
pub mod gpus;
pub mod peer;
pub mod pod;
pub mod process;
pub mod reader;
pub mod store_task;
pub mod substitution;
pub mod tracking;
pub mod variables;

/// [`store_task`] under its names of 0.1.0.
pub mod chore {
    pub use crate::store_task::{StoreTask as Chore, StoreTaskReport as ChoreReport, *};
}

mod settings;

pub use cultivar_model::{
    CheckpointId, CheckpointRef, CloneEntry, Keep, Metrics, Mode, Objective, Params, ParseIdError, Plateau, Ranks,
    RestoreMode, Run, SavePolicy, Score, StopRules, StoredFile, metric_value, score,
};
pub use settings::{ArtifactFilter, Settings, StdoutRule};

/// The longest line that a link accepts. A manifest's file list is the largest message.
pub const MAX_LINE_BYTES: usize = 64 << 20;
