//! Between a training process and its pod's agent, over the Unix socket that [`SOCKET_VAR`] names.
//!
//! Each request gets one reply. `Report` and `SaveAndLeave` are answered with a verdict, or first with `Save`; the
//! process then writes its files and sends `Saved`, which the verdict answers.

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
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Continue,
    /// Exit with 0: the trial is complete, stopped, paused or about to be cloned.
    Leave,
}
