//! The messages between Cultivar's operator, agents and training processes.
//!
//! ```text
//! operator <── control ──> lead agent <── peer ──> every pod's agent <── process ──> each rank
//! ```
//!
//! Every link carries one JSON value a line. Readers ignore fields they don't know, so a field with a default can be
//! added without breaking an older peer.

pub mod chore;
pub mod control;
pub mod peer;
pub mod pod;
pub mod process;
pub mod reader;
pub mod substitution;

mod checkpoint;
mod metrics;
mod settings;

pub use checkpoint::{CheckpointId, CheckpointRef, CloneEntry, ParseIdError, Run, StoredFile};
pub use metrics::{Metrics, metric_value, score};
pub use settings::{
    ArtifactFilter, Keep, Mode, Objective, Plateau, Ranks, RestoreMode, SavePolicy, Score, Settings, StdoutRule,
    StopRules,
};

/// A trial's parameter values by name.
pub type Params = std::collections::BTreeMap<String, serde_json::Value>;

/// The longest line that a link accepts. A manifest's file list is the largest message.
pub const MAX_LINE_BYTES: usize = 64 << 20;
