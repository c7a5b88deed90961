//! How the kubectl plugin reads the store and live logs: through `cultivar-agent read`, run in a pod of the Experiment.
//!
//! Each [`Request`] on the agent's stdin gets one [`Reply`] on its stdout, in order. Requests may be sent ahead. None
//! depends on an earlier one, so those that a lost pod left unanswered can be put to another.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CheckpointId, CloneEntry, Metrics, Params, RestoreMode, StoredFile};

/// The agent's command that serves this protocol.
pub const VERB: &str = "read";
/// Begins a log that has lost its older part.
pub const CUT_MARK: &[u8] = b"[cultivar: earlier output was cut]\n";
/// Begins the cause of [`Reply::Failed`] where the agent doesn't know the request. 0.1.0 says it too.
pub const TOO_OLD: &str = "the pod's agent is too old for this plugin";

/// A rank's output folder on its pod's disk, for as long as the run lasts.
pub fn output_folder(home: &Path, trial: &str, rank: u32) -> PathBuf {
    home.join("trials").join(trial).join(format!("worker_{rank}"))
}

/// Keys and folders are relative to the claim or bucket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    /// A stored file, or a part of it.
    File { key: String, range: Option<Range<u64>> },
    /// A trial's committed checkpoints.
    Checkpoints { trial_folder: String },
    /// The files of a checkpoint that this rank would restore.
    Contents { checkpoint: String, rank: u32, mode: RestoreMode },
    /// The times that a trial took over another's state.
    Clones { trial_folder: String },
    /// What the model in a checkpoint was trained with.
    Schedule { checkpoint: String },
    /// What a rank in this pod has written since `cursor`.
    Log { trial: String, rank: u32, stream: Stream, cursor: Option<Cursor> },
    /// A page of a trial's rows: the first, or the one that a reply's `next` stands for. 0.1.0 is [`TOO_OLD`] for it.
    History { trial_folder: String, cursor: Option<Value> },
    /// A page of the files below a folder: those whose paths follow `after`. 0.1.0 is [`TOO_OLD`] for it.
    Files { folder: String, after: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    /// Relative to the folder that was listed.
    pub path: String,
    pub size: u64,
    /// Changes when the file does.
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    /// Its log's name in the output folder.
    pub const fn file_name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout.log",
            Self::Stderr => "stderr.log",
        }
    }
}

/// A place in a live log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Tells the file from its successors at the same path: each run has a new one, and so has a log that was cut.
    pub file: String,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reply {
    /// `length` bytes follow the line.
    File {
        length: u64,
    },
    /// `length` bytes follow the line.
    Log {
        from: Cursor,
        length: u64,
    },
    /// Oldest first. `damaged` says what is wrong with each manifest that can't be read.
    Checkpoints {
        committed: Vec<CheckpointSummary>,
        damaged: Vec<String>,
    },
    /// `hidden` are the files that gave way to another rank's, with different content, at the same path.
    Contents {
        files: Vec<StoredFile>,
        hidden: Vec<StoredFile>,
        world_size: u32,
    },
    Clones(Vec<CloneEntry>),
    Schedule(Vec<Stretch>),
    /// There is no such file.
    Missing,
    /// What was asked for is missing or damaged. Other requests may well succeed.
    Damaged(String),
    /// The store can't be used, or the request is wrong.
    Failed(String),
    /// `length` bytes follow the line: whole lines as in `result.json`, perhaps none.
    History {
        length: u64,
        /// Absent on the last page. Only agents look inside it, and any of them can go on from it.
        next: Option<Value>,
        /// What is wrong with each part that was left out.
        damage: Vec<String>,
    },
    /// Sorted by path.
    Files {
        files: Vec<FileEntry>,
        has_more: bool,
    },
}

impl Reply {
    /// How many bytes follow its line.
    pub fn payload_length(&self) -> u64 {
        match self {
            Self::File { length } | Self::Log { length, .. } | Self::History { length, .. } => *length,
            _ => 0,
        }
    }
}

/// A manifest, with totals in place of its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointSummary {
    pub id: CheckpointId,
    pub iteration: u64,
    pub metrics: Metrics,
    pub parameters: Params,
    /// False for a save in the middle of an iteration, whose weights the metrics don't describe.
    pub scored: bool,
    pub ranks: u32,
    pub files: u64,
    pub bytes: u64,
}

/// Parameters that a model was trained with from one iteration on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Iterations done before it began.
    pub after: u64,
    /// The trial that had the model.
    pub trial: String,
    pub parameters: Params,
}
