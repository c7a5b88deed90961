//! Whether results that are ranked together come from the same files, by the checksums that trials report.

use std::collections::BTreeMap;

use cultivar_api::Trial;

use super::TrialExt;

const MOST_FILES: usize = 1024;

#[derive(Clone, Default)]
pub struct Inputs {
    /// By file, its checksum and the trial that first had it.
    first: BTreeMap<String, (String, String)>,
    change: Option<String>,
}

impl Inputs {
    pub fn add(&mut self, trial: &Trial) {
        for (file, checksum) in trial.state().checksums.versions() {
            if self.first.len() < MOST_FILES && !self.first.contains_key(file) {
                self.first.insert(file.to_owned(), (checksum.to_owned(), trial.name().to_owned()));
            }
        }
        self.change = self.change.take().or_else(|| self.differing(trial));
    }

    /// Says which trials, of these and `others`, have read different versions of one file.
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
        trial.state().checksums.versions().find_map(|(file, checksum)| {
            let ((_, other), name) = (self.first.get(file).filter(|(first, _)| first != checksum)?, trial.name());
            let who = if other == name { format!("{name} has") } else { format!("{other} and {name} have") };
            Some(format!("{who} read different versions of {file}. The scores are ranked together"))
        })
    }
}
