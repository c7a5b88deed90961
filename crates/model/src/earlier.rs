//! The results of an earlier Experiment, as `search.from` takes them from a cluster or a store.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Mode, Others, Params, Revision, text::json_size};

/// They are kept in an Experiment's status.
pub const MOST_EARLIER_RESULTS: usize = 512;
pub const MOST_EARLIER_BYTES: usize = 96 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierSearch {
    /// Its `spec.objective`.
    pub objective: Value,
    /// Best first.
    pub results: Vec<EarlierResult>,
    /// How many further results there were no room for.
    pub omitted: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EarlierResult {
    /// The trial that reached it.
    pub trial: String,
    /// The objective's value.
    pub value: f64,
    /// The iteration that reached it.
    pub iteration: u64,
    /// The parameters in force at that iteration.
    #[cfg_attr(feature = "schema", schemars(schema_with = "any_values"))]
    pub parameters: Params,
    /// The values of objective.others.
    #[serde(default, skip_serializing_if = "Others::is_empty")]
    pub others: Others,
    /// The code that reached it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// The versions of its files that the trial had read.
    #[serde(default, skip_serializing_if = "crate::Checksums::is_empty")]
    pub checksums: crate::Checksums,
    /// The trial had ended, and had had no other parameters on its way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reusable: bool,
}

#[cfg(feature = "schema")]
fn any_values(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

impl EarlierSearch {
    pub fn new(objective: Value) -> Self {
        Self { objective, results: Vec::new(), omitted: 0 }
    }

    /// Keeps the best that there is room for.
    pub fn extend(&mut self, mode: Mode, results: impl IntoIterator<Item = EarlierResult>) {
        self.results.extend(results);
        self.results.sort_by(|a, b| mode.compare(Some(b.value), Some(a.value)).then_with(|| a.trial.cmp(&b.trial)));
        let mut bytes = 0;
        let fits = |result: &&EarlierResult| {
            bytes += json_size(result);
            bytes <= MOST_EARLIER_BYTES
        };
        let kept = self.results.iter().take(MOST_EARLIER_RESULTS).take_while(fits).count();
        self.omitted += self.results.drain(kept..).count() as u64;
    }
}
