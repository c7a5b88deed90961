//! How a program's reports are gathered.

pub use cultivar_model::Ranks;
use regex::Regex;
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
    /// objective is a report. Such a program offers no checkpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<StdoutMetrics>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StdoutMetrics {
    /// A regular expression. Each named group is a metric. If none is named, two groups are a name and its value, and
    /// one is the objective. Without it, name=value pairs, JSON and printed Python dicts are read.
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
        let pattern = Regex::new(pattern).map_err(|error| {
            // The lines before the last repeat the pattern and point into it.
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            refuse(format!("is not a regular expression: {cause}"))
        })?;
        let names: Vec<_> = pattern.capture_names().flatten().collect();
        let groups = pattern.captures_len() - 1;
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
