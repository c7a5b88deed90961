//! Why a run failed.

use serde::{Deserialize, Serialize};

/// The first thing that went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// Such as `rank 1 exited with code 3`.
    pub cause: String,
    /// The end of that rank's output, at most 2 KiB.
    pub output: String,
    /// The run started from a donor's checkpoint and never reported.
    pub loading_clone: bool,
}
