//! An Experiment's Trials, kept sorted into those that a pass must look at and those that it need not.

use std::{collections::BTreeMap, sync::Arc};

use cultivar_api::Trial;

use super::{Archive, Compiled, TrialExt, head_start, owner_uid};
use crate::names;

/// It holds for one generation of one Experiment.
pub struct Roster {
    pub(super) compiled: Arc<Compiled>,
    /// By name. Those with no owner are here too.
    pub(super) current: BTreeMap<String, Arc<Trial>>,
    /// Shared with one pass at a time, and changed only between passes, so it is never copied.
    pub(super) archive: Arc<Archive>,
    /// Every index of the search below this one has a Trial.
    pub(super) first_gap: u64,
    /// The `status.protocolVersion` of deleted Trials, whose folders remain, until their namesakes have it.
    pub(super) bequeathed: Arc<BTreeMap<String, u32>>,
}

impl Roster {
    /// `trials` are those with the Experiment's label.
    pub fn new(compiled: Arc<Compiled>, trials: Vec<Arc<Trial>>) -> Self {
        let mut roster = Self {
            compiled,
            current: BTreeMap::new(),
            archive: Arc::default(),
            first_gap: 0,
            bequeathed: Arc::default(),
        };
        for trial in trials {
            roster.insert(trial);
        }
        roster.close_gap();
        roster
    }

    /// Keeps what only the roster of an earlier generation has seen.
    pub fn succeed(&mut self, earlier: Self) {
        if earlier.compiled.uid == self.compiled.uid {
            self.bequeathed = earlier.bequeathed;
        }
    }

    pub fn compiled(&self) -> &Arc<Compiled> {
        &self.compiled
    }

    /// Takes in Trials that have changed or, with no value, gone.
    pub fn update(&mut self, changes: Vec<(String, Option<Arc<Trial>>)>) {
        // A sum can't be taken apart again. Only a person's edit or an audit comes to this.
        if changes.iter().any(|(name, _)| self.archive.get(name).is_some()) {
            let archived = self.archive.trials().map(|trial| (trial.name().to_owned(), trial.clone()));
            self.current.extend(archived);
            self.archive = Arc::default();
        }
        for (name, trial) in changes {
            let old = self.current.remove(&name);
            self.note_bequest(&name, old.as_deref(), trial.as_deref());
            if trial.as_ref().is_none_or(|trial| !self.owns(trial)) {
                let index = names::trial_index(&self.compiled.label, &name);
                self.first_gap = self.first_gap.min(index.unwrap_or(u64::MAX));
            }
            self.current.extend(trial.map(|trial| (name, trial)));
        }
        for trial in std::mem::take(&mut self.current).into_values() {
            self.insert(trial);
        }
        self.close_gap();
    }

    fn note_bequest(&mut self, name: &str, old: Option<&Trial>, new: Option<&Trial>) {
        let [old, new] = [old, new].map(|trial| trial?.state().protocol_version);
        let known = self.bequeathed.get(name).copied();
        match old.max(known).filter(|owed| Some(*owed) > new) {
            Some(owed) => _ = Arc::make_mut(&mut self.bequeathed).insert(name.to_owned(), owed),
            None if known.is_some() => _ = Arc::make_mut(&mut self.bequeathed).remove(name),
            None => {}
        }
    }

    fn owns(&self, trial: &Trial) -> bool {
        owner_uid(trial) == Some(&self.compiled.uid)
    }

    fn insert(&mut self, trial: Arc<Trial>) {
        if owner_uid(&*trial).is_none() {
            self.current.insert(trial.name().to_owned(), trial);
        } else if !self.owns(&trial) {
            // A deleted namesake's Trials carry the same label until the garbage collector gets to them.
        } else if Archive::accepts(&self.compiled, &trial) {
            Arc::make_mut(&mut self.archive).add(&self.compiled, trial);
        } else {
            self.current.insert(trial.name().to_owned(), head_start::imply_status(trial));
        }
    }

    fn close_gap(&mut self) {
        loop {
            let name = names::trial(&self.compiled.label, self.first_gap);
            if self.current.get(&name).or(self.archive.get(&name)).is_none_or(|trial| !self.owns(trial)) {
                return;
            }
            self.first_gap += 1;
        }
    }
}
