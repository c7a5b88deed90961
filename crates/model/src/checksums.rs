//! Which versions of its files a trial has read. A program tells that in metrics named `checksum/<file>`.

use std::{collections::BTreeMap, ops::Bound};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Metrics, metrics::SUMMARY_TEXT_BYTES};

const PREFIX: &str = "checksum/";
const MOST_FILES: usize = 4;

/// By file, the first checksum that was reported and, if that has changed, the latest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(transparent)]
pub struct Checksums(BTreeMap<String, Vec<String>>);

impl Checksums {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes in the summary of a report.
    pub fn note(&mut self, metrics: &Metrics) {
        for (name, value) in among(metrics) {
            let (file, checksum) =
                (&name[PREFIX.len()..], value.as_str().map_or_else(|| value.to_string(), Into::into));
            if self.0.len() < MOST_FILES || self.0.contains_key(file) {
                let known = self.0.entry(file.to_owned()).or_default();
                if !known.contains(&checksum) {
                    known.truncate(1);
                    known.push(checksum);
                }
            }
        }
    }

    /// Each file with each of its checksums.
    pub fn versions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(file, checksums)| checksums.iter().map(move |it| (file.as_str(), it.as_str())))
    }
}

/// The first few metrics that are checksums.
pub(crate) fn among(metrics: &Metrics) -> impl Iterator<Item = (&String, &Value)> {
    let all = metrics.range::<str, _>((Bound::Included(PREFIX), Bound::Unbounded));
    let all = all.take_while(|(name, _)| name.starts_with(PREFIX));
    all.filter(|(name, _)| name.len() <= SUMMARY_TEXT_BYTES).take(MOST_FILES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_stays_known_however_many_follow() {
        let mut checksums = Checksums::default();
        for version in [json!("a"), json!("a"), json!(2), json!("c"), json!("a")] {
            checksums.note(&Metrics::from([("checksum/x.csv".to_owned(), version), ("loss".to_owned(), 1.into())]));
        }
        assert_eq!(json!(checksums), json!({"x.csv": ["a", "c"]}));
    }
}
