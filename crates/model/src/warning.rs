//! Something that may make an Experiment's results other than they seem. Its status has it, and so has its folder.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Warning {
    /// One word, which its Event has too.
    pub reason: String,
    /// What was seen, and what to do about it.
    pub message: String,
}
