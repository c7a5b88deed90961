//! A run: one stretch of a trial, from the start of its processes to their exit.

use serde::{Deserialize, Serialize};

/// One stretch of a trial on one worker group. Later runs compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Run {
    /// Rises each time an Experiment adopts the folder.
    pub incarnation: u32,
    /// Rises with every retry, turn and clone.
    pub number: u32,
}
