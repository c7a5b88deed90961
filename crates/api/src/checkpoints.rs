//! What is saved and kept: checkpoints, and the ranks' own files.

use std::time::Duration;

pub use cultivar_model::RestoreMode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ByteSize, SpecError, TimeSpan, storage::normalize_path};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkpoints {
    /// Save the first checkpoint offered once this many iterations have passed since the last save. 0 turns this
    /// trigger off. The default is 1, or 0 with onImprovement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<u64>,
    /// Save whenever the objective is better than at every checkpoint of the trial.
    pub on_improvement: bool,
    /// Save the first checkpoint offered once this long has passed since the last save. 0s turns this trigger off.
    pub period: TimeSpan,
    /// How many of each trial's best checkpoints are kept. Without an objective, the newest count as the best.
    pub keep_best: u32,
    /// How many of each trial's newest checkpoints are kept, beside the best. A trial that can resume keeps its newest
    /// in any case.
    pub keep_latest: u32,
    /// Of the finished trials, only this many of the best keep their checkpoints. By default all do.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub keep_trials: Option<u32>,
    /// Own gives a rank the files of rank 0, overlaid with its own. Merged gives it every rank's, for sharded
    /// checkpoints and a changed number of ranks.
    pub restore: RestoreMode,
    /// How many saves may be waiting for upload before the next one holds training up.
    #[schemars(range(min = 1))]
    pub max_pending: u32,
    /// The volume of the pod template where checkpoints wait for upload and are restored to. By default an emptyDir.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub staging_volume: Option<String>,
    /// Globs, relative to the working directory, of the files and folders that a program which only prints saves as its
    /// checkpoint. They are taken when they are whole, and put back before it starts. It needs metrics.stdout.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 512)))]
    pub files: Vec<String>,
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self {
            every: None,
            on_improvement: false,
            period: "30m".to_owned().try_into().expect("a valid duration"),
            keep_best: 1,
            keep_latest: 1,
            keep_trials: None,
            restore: RestoreMode::Own,
            max_pending: 2,
            staging_volume: None,
            files: Vec::new(),
        }
    }
}

impl Checkpoints {
    /// `every`, or its default.
    pub fn every(&self) -> u64 {
        self.every.unwrap_or(u64::from(!self.on_improvement))
    }

    pub fn period(&self) -> Duration {
        self.period.duration()
    }

    pub(crate) fn check_files(&self) -> Result<(), SpecError> {
        let leaves = |glob: &String| {
            glob.starts_with(['/', '~']) || glob.split('/').any(|part| part == "..") || normalize_path(glob).is_empty()
        };
        if let Some(index) = self.files.iter().position(leaves) {
            let problem = "must name something inside the working directory; the container's workingDir sets that";
            return Err(SpecError::new(format!("checkpoints.files[{index}]"), problem));
        }
        check_globs("checkpoints.files", &self.files)
    }

    /// `files`, without `./` and idle slashes.
    pub fn files(&self) -> Vec<String> {
        self.files.iter().map(|glob| normalize_path(glob)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifacts {
    /// Globs of the files to store, as in .gitignore: one without a slash matches at any depth. By default all are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 512)))]
    pub include: Vec<String>,
    /// Globs of the files to leave out, even if they are included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 512)))]
    pub exclude: Vec<String>,
    /// The most that is stored for one rank of one trial, such as 500Mi.
    pub max_size: ByteSize,
}

impl Default for Artifacts {
    fn default() -> Self {
        Self { include: Vec::new(), exclude: Vec::new(), max_size: "1Gi".parse().expect("a valid size") }
    }
}

impl Artifacts {
    pub fn max_bytes(&self) -> u64 {
        self.max_size.bytes()
    }

    pub(crate) fn check_globs(&self) -> Result<(), SpecError> {
        check_globs("artifacts.include", &self.include)?;
        check_globs("artifacts.exclude", &self.exclude)
    }
}

fn check_globs(field: &str, globs: &[String]) -> Result<(), SpecError> {
    for (index, glob) in globs.iter().enumerate() {
        globset::Glob::new(glob)
            .map_err(|error| SpecError::new(format!("{field}[{index}]"), format!("is not a glob: {}", error.kind())))?;
    }
    Ok(())
}
