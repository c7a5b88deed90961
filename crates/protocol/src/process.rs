//! Between a training process and its pod's agent, over the Unix socket that [`SOCKET_VAR`] names.
//!
//! Each request gets one reply. `Report` and `SaveAndLeave` are answered with a verdict, or first with `Save`; the
//! process then writes its files and sends `Saved`, which the verdict answers.
//!
//! A process that can take another trial sends `Done` in place of exiting with 0, and waits. The reply ends the
//! connection: the next trial has a socket of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Metrics;

pub const SOCKET_VAR: &str = "CULTIVAR_SOCKET";
/// Names a file that exists once the trial is interrupted.
pub const INTERRUPT_FILE_VAR: &str = "CULTIVAR_INTERRUPT_FILE";
pub const TRIAL_VAR: &str = "CULTIVAR_TRIAL";
pub const PARAMS_VAR: &str = "CULTIVAR_PARAMS";
pub const SEED_VAR: &str = "CULTIVAR_SEED";
pub const ITERATION_VAR: &str = "CULTIVAR_ITERATION";
pub const HOSTS_VAR: &str = "CULTIVAR_HOSTS";
pub const OUTPUT_DIR_VAR: &str = "CULTIVAR_OUTPUT_DIR";
pub const RESTORE_DIR_VAR: &str = "CULTIVAR_RESTORE_DIR";
/// Set to `1` if that checkpoint is the Experiment's `initialCheckpoint`, and so another run's.
pub const RESTORE_IS_INITIAL_VAR: &str = "CULTIVAR_RESTORE_IS_INITIAL";
/// Set to `1` if the agent keeps a process that says [`Request::Done`].
pub const REUSE_VAR: &str = "CULTIVAR_REUSE";
/// Set when an external launcher starts the ranks: a JSON object from each rank of this pod to the [`Variables`] that
/// are its own. A reporter looks up its `RANK`, and lays them over its environment.
pub const RANKS_VAR: &str = "CULTIVAR_RANKS";

/// Changes to a process's environment. Nothing, as a value, removes the variable.
pub type Variables = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Report {
        metrics: Metrics,
        offer: Option<Offer>,
        /// No report will follow, so a checkpoint is wanted whatever the policy says.
        #[serde(default)]
        last: bool,
    },
    SaveAndLeave {
        offer: Offer,
    },
    Saved,
    SaveFailed {
        cause: String,
    },
    WantsCheckpoint,
    /// The process has finished with this trial, and has flushed its output.
    Done,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Offer {
    /// The process saves when asked to.
    Lazy,
    /// An absolute path to a folder that stays the caller's. The agent copies it if it wants it.
    Folder(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    /// Write the checkpoint into this empty folder.
    Save {
        dir: String,
    },
    Verdict(Verdict),
    WantsCheckpoint(bool),
    /// Answers `Done`: with these changes, the process is as if it had been started for its next trial.
    #[serde(rename_all = "camelCase")]
    Next {
        variables: Variables,
        working_dir: String,
    },
    /// Answers `Done`: exit with 0. A connection that closes in place of an answer means the same.
    Exit,
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Continue,
    /// Exit with 0: the trial is complete, stopped, paused or about to be cloned.
    Leave,
}
