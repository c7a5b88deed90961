//! Between a lead and the agent of each pod in its group, itself included.
//!
//! The lead decides; a pod does as it is told and says what happened. Each message is to or from one [`Seat`], which
//! has one run at a time:
//!
//! ```text
//! Prepare → Prepared | RestoreFailed      (Prepare may come again, with another source)
//! Start
//!   Reported → [Save → Staged] → Verdict   (Stored follows Staged in the background)
//!   Leaving  → [Save → Staged] → Verdict
//!   Collect  → Collected
//!   Exited
//! Finish → Finished                        (Collect still works afterwards)
//! ```
//!
//! The connection is ordered and reliable. A follower that loses it abandons its run and joins again.

use std::net::IpAddr;

use cultivar_model::Cause;
use serde::{Deserialize, Serialize};

use crate::{
    ArtifactFilter, CheckpointId, Metrics, Params, RestoreMode, Run, StdoutRule, StoredFile, control::Hosts,
    process::Verdict,
};

/// The place of one rank of one of the trials that a group runs at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Seat {
    pub slot: u32,
    pub rank: u32,
}

/// A follower's first line. Every later one, either way, is a seat and its [`Command`] or [`Event`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    pub key: String,
    pub index: u32,
    pub host: IpAddr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Command {
    /// Bring the checkpoint and the output folder to this pod's disk.
    Prepare(Box<Launch>),
    /// Start the rank's process or, with `warm`, hand the run to the one that the seat has kept.
    Start { master_port: u16, warm: bool },
    /// What `wants-checkpoint` answers from now on. Sent before `Start` and before a `Verdict`, when it changes.
    Expect { wants_checkpoint: bool },
    /// Stage the checkpoint that the rank has offered, then upload it. A rank that has offered none stages nothing.
    Save { id: CheckpointId },
    /// Answer the rank's report.
    Verdict(Verdict),
    /// Make `interrupted` true.
    Interrupt,
    /// Send SIGTERM to the rank's process group.
    Terminate,
    /// Send SIGKILL to the rank's process group. Uploads go on.
    Kill,
    /// Stop uploading a checkpoint that will never be committed, and drop its staged files.
    Discard { id: CheckpointId },
    /// Delete this pod's rank from checkpoints whose manifests have gone.
    Collect { folders: Vec<String> },
    /// Kill what is left of the rank, flush its output folder and clear the pod's disk.
    Finish,
    /// As `Finish`, but write nothing more to the store.
    Abandon,
    /// The seat that said `Terminating` may go. The pod exits once all have.
    Release,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub trial: String,
    pub run: Run,
    /// The trial's folder in the store.
    pub folder: Option<String>,
    pub params: Params,
    pub seed: u64,
    /// Iterations already done.
    pub iteration: u64,
    /// The folder of the checkpoint to restore.
    pub source: Option<Source>,
    pub restore: RestoreMode,
    pub artifacts: ArtifactFilter,
    pub hosts: Hosts,
    /// Whether the lead waits for this rank's reports. If not, the pod itself answers them.
    pub reports: bool,
    /// Reports are read from rank 0's output, and so every rank is terminated when it should leave.
    pub stdout: Option<StdoutRule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// Has a manifest.
    Checkpoint(String),
    /// May be any folder.
    Initial(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    Prepared {
        /// The seat has kept a process that could take this run. Kept processes may share a process group, so the lead
        /// uses them only if every rank has one.
        warm: bool,
    },
    /// The source is missing or doesn't match its manifest. A store that is merely away is `Trouble`.
    RestoreFailed {
        cause: String,
    },
    Reported {
        metrics: Metrics,
        /// The rank can save a checkpoint for this report.
        offers: bool,
        /// The program says that no report will follow.
        last: bool,
    },
    /// The rank offers an unscored checkpoint in the middle of an iteration, and will then leave.
    Leaving,
    /// The rank has written its files and no longer needs to wait.
    Staged {
        id: CheckpointId,
    },
    /// The rank's files are durable in the store.
    Stored {
        id: CheckpointId,
        files: Vec<StoredFile>,
    },
    /// The files could not be staged or read, so this checkpoint will never be whole. Sent in place of `Staged` or
    /// `Stored`.
    SaveFailed {
        id: CheckpointId,
        cause: String,
    },
    /// What the store answers while the pod keeps trying, or nothing once it works again.
    Trouble(Option<String>),
    /// Something to warn the user about, with a reason in CamelCase.
    Notice {
        reason: String,
        message: String,
    },
    Collected {
        folders: Vec<String>,
    },
    Exited(Exit),
    /// Answers `Finish` and `Abandon`. No other event of the run follows.
    Finished,
    /// The pod got SIGTERM. It exits on `Release`, when it loses its lead, or as its grace period ends.
    Terminating,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    /// Absent after exit code 0. Otherwise the words that follow "rank N", such as `exited with code 3`.
    pub failure: Option<String>,
    /// What those words are made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The end of the process's output.
    pub output: String,
    /// Milliseconds since the Unix epoch, to tell the first failure from those that it caused.
    pub at_ms: u64,
    /// The folder offered with the last report was not saved and hasn't changed, so `Save` can still take it.
    pub still_offers: bool,
}

impl Exit {
    /// Without a cause, the process exited with 0.
    pub fn new(cause: Option<Cause>, output: String, at_ms: u64) -> Self {
        Self { failure: cause.as_ref().map(Cause::to_string), cause, output, at_ms, still_offers: false }
    }
}
