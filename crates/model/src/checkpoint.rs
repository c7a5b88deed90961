//! How checkpoints are named and ordered.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Run;

/// Names a checkpoint within its trial.
///
/// Newer ids compare greater. The iteration plays no part, because a clone may go back in iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CheckpointId {
    pub run: Run,
    /// Counts the run's saves, from 1.
    pub sequence: u64,
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03}-{:04}-{:06}", self.run.incarnation, self.run.number, self.sequence)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a checkpoint id such as 001-0002-000003")]
pub struct ParseIdError(String);

impl FromStr for CheckpointId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (incarnation, rest) = text.split_once('-')?;
            let (number, sequence) = rest.split_once('-')?;
            let run = Run { incarnation: incarnation.parse().ok()?, number: number.parse().ok()? };
            Some(Self { run, sequence: sequence.parse().ok()? })
        };
        // Only the spelling we write counts, so a stranger's folder is never taken for one of ours.
        parse().filter(|id| id.to_string() == text).ok_or_else(|| ParseIdError(text.to_owned()))
    }
}

impl From<CheckpointId> for String {
    fn from(id: CheckpointId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CheckpointId {
    type Error = ParseIdError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Names a checkpoint within its Experiment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CheckpointRef {
    pub trial: String,
    pub id: CheckpointId,
}

impl CheckpointRef {
    /// The checkpoint's folder in the store, given the Experiment's.
    pub fn folder(&self, experiment_folder: &str) -> String {
        format!("{experiment_folder}/{}/checkpoints/{}", self.trial, self.id)
    }

    /// The inverse of [`Self::folder`].
    pub fn from_folder(folder: &str) -> Option<Self> {
        let (trial_folder, id) = folder.rsplit_once("/checkpoints/")?;
        let (_, trial) = trial_folder.rsplit_once('/')?;
        Some(Self { trial: trial.to_owned(), id: id.parse().ok()? })
    }
}

/// One file of a checkpoint, as its manifest lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub rank: u32,
    /// Relative to the rank's folder, with `/` between the parts.
    pub path: String,
    pub size: u64,
    /// `<algorithm>:<hex digits>`.
    pub checksum: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(incarnation: u32, number: u32, sequence: u64) -> CheckpointId {
        CheckpointId { run: Run { incarnation, number }, sequence }
    }

    #[test]
    fn a_later_run_outranks_any_number_of_earlier_saves() {
        assert!(id(1, 2, 1) > id(1, 1, 900));
        assert!(id(2, 1, 1) > id(1, 50, 900));
    }

    #[test]
    fn ids_survive_their_text_form_beyond_the_padding() {
        for id in [id(1, 2, 3), id(1000, 123_456, 7_000_000)] {
            assert_eq!(id.to_string().parse(), Ok(id));
        }
    }

    #[test]
    fn other_folder_names_are_not_ids() {
        for text in ["", "1-2-3", "2026-12-25", "001-0002-000003.bak", "+01-0002-000003"] {
            assert!(text.parse::<CheckpointId>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_folder_leads_back_to_its_checkpoint() {
        let checkpoint = CheckpointRef { trial: "tour-3".into(), id: id(1, 2, 3) };
        let folder = checkpoint.folder("team/checkpoints/tour");
        assert_eq!(folder, "team/checkpoints/tour/tour-3/checkpoints/001-0002-000003");
        assert_eq!(CheckpointRef::from_folder(&folder), Some(checkpoint));
    }
}
