//! Whether trials that are ranked together have read the same files, by the checksums that they report.

use std::collections::BTreeMap;

use cultivar_api::Trial;
use cultivar_model::{CHECKSUM_PREFIX, checksums};
use serde_json::Value;

use super::TrialExt;

const MOST_FILES: usize = 1024;

#[derive(Clone, Default)]
pub struct Inputs {
    /// By metric, its value and the trial that first had it.
    first: BTreeMap<String, (Value, String)>,
    change: Option<String>,
}

impl Inputs {
    pub fn add(&mut self, trial: &Trial) {
        self.change = self.change.take().or_else(|| self.differing(trial));
        for (name, value) in checksums(&trial.state().metrics) {
            if self.first.len() < MOST_FILES && !self.first.contains_key(name) {
                self.first.insert(name.clone(), (value.clone(), trial.name().to_owned()));
            }
        }
    }

    /// Names two trials, of these and `others`, that have read different versions of one file.
    pub fn change_with<'a>(&self, others: impl Iterator<Item = &'a Trial>) -> Option<String> {
        let mut among_others = Self::default();
        let mut change = self.change.clone();
        for trial in others {
            change = change.or_else(|| self.differing(trial));
            among_others.add(trial);
        }
        change.or(among_others.change)
    }

    fn differing(&self, trial: &Trial) -> Option<String> {
        checksums(&trial.state().metrics).find_map(|(name, value)| {
            let (_, other) = self.first.get(name).filter(|(first, _)| first != value)?;
            let file = &name[CHECKSUM_PREFIX.len()..];
            Some(format!("{other} and {} have read different versions of {file}", trial.name()))
        })
    }
}
