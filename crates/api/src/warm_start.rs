//! `search.from`: where earlier results are, and what status keeps of them.

use std::fmt;

pub use cultivar_model::EarlierResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExperimentSpec, SpecError, storage::normalize_path, validate::check_folder};

pub(crate) const NEEDS_ONE_PLACE: &str = "needs exactly one of experiment and path";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    /// An Experiment of this namespace, which is waited for while it runs. One that has been deleted is looked for in its
    /// default folder of this claim or bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), pattern(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"))]
    pub experiment: Option<String>,
    /// An Experiment's folder, relative to this claim or bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 768))]
    pub path: Option<String>,
    /// True says that the task is the same: the same data, code and objective. Its scores then count here, and its
    /// trials are not trained again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    #[serde(flatten)]
    pub source: Source,
    /// Best first: five, or under reuse up to 512 within 96 KiB.
    pub results: Vec<EarlierResult>,
    /// Under reuse, how many further results there was no room for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<u64>,
}

impl Source {
    /// `path`, without empty and `.` parts.
    pub fn folder(&self) -> Option<String> {
        self.path.as_deref().map(normalize_path)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.experiment, self.folder()) {
            (Some(name), _) => write!(f, "the Experiment {name}"),
            (None, folder) => write!(f, "the folder {}", folder.unwrap_or_default()),
        }
    }
}

impl ExperimentSpec {
    pub(crate) fn check_sources(&self) -> Result<(), SpecError> {
        for (index, source) in self.search.from.iter().enumerate() {
            let field = format!("search.from[{index}]");
            check_folder(&format!("{field}.path"), source.path.as_deref())?;
            let is_same = |other: &Source| (&other.experiment, other.folder()) == (&source.experiment, source.folder());
            let problem = if source.experiment.is_some() == source.path.is_some() {
                NEEDS_ONE_PLACE
            } else if source.path.is_some() && self.storage.is_none() {
                "has a path, which needs spec.storage"
            } else if source.reuse && self.has_population() {
                "can't have reuse with a population, whose members must all train"
            } else if self.search.from[..index].iter().any(is_same) {
                "is listed twice"
            } else {
                continue;
            };
            return Err(SpecError::new(field, problem));
        }
        Ok(())
    }
}
