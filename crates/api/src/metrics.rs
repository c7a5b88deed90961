//! How a program's reports are gathered.

use cultivar_model::Pattern;
pub use cultivar_model::Ranks;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExperimentSpec, SpecError};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MetricsSpec {
    /// All: an iteration ends when every rank has reported. First: rank 0 alone reports. Either way, rank 0's values
    /// count.
    pub ranks: Ranks,
    /// Reads reports from what rank 0 prints, for a program that knows nothing of Cultivar. A line that holds the
    /// objective is a report. For its checkpoints, see checkpoints.files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<StdoutMetrics>,
    /// The printed number that is the program's own counter, such as epoch. Lines with one value of it are one
    /// iteration, and a program that resumes by itself keeps its earlier results. It needs stdout.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub step: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StdoutMetrics {
    /// A regular expression. Each named group is a metric. If none is named, two outermost groups are a name and its
    /// value, and one is the objective. Without it, name=value pairs, JSON and printed Python dicts are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub pattern: Option<String>,
}

impl ExperimentSpec {
    /// Refuses a pattern under which no line could ever be a report.
    pub(crate) fn check_stdout_pattern(&self) -> Result<(), SpecError> {
        let Some(pattern) = self.metrics.stdout.as_ref().and_then(|stdout| stdout.pattern.as_ref()) else {
            return Ok(());
        };
        let refuse = |problem: String| SpecError::new("metrics.stdout.pattern", problem);
        let pattern = Pattern::new(pattern).map_err(|cause| refuse(format!("is not a regular expression: {cause}")))?;
        let (names, groups): (Vec<_>, _) = (pattern.names().collect(), pattern.outer_groups.len());
        match &self.objective {
            _ if names.is_empty() && !matches!(groups, 1 | 2) => Err(refuse(format!(
                "needs named groups, one group for the objective, or two for a name and its value, but has {groups}"
            ))),
            Some(objective) if !names.is_empty() && !names.contains(&objective.metric.as_str()) => Err(refuse(
                format!("has no group named like the objective, {:?}, so no line would be a report", objective.metric),
            )),
            _ => Ok(()),
        }
    }
}
