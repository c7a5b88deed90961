//! A store in memory that refuses any step that would break the checkpoint protocol.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_model::{
    CheckpointId, CheckpointRef, CloneEntry, StoredTrial,
    results::{Change, Row, json},
};

use crate::fence::fence;
use crate::job::{Answer, Delete, Inventory, LastRow, Snapshot, Survey, TrialFolder, Write};
use crate::recap::Recapper;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FakeStore {
    pub incarnation: Option<u32>,
    pub trials: BTreeMap<String, Trial>,
    pub refuses_deletes: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trial {
    pub stored: Option<StoredTrial>,
    pub rows: Vec<Row>,
    pub clones: Vec<CloneEntry>,
    pub checkpoints: BTreeMap<CheckpointId, Checkpoint>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    pub manifest: Option<Snapshot>,
    /// The ranks whose files are there, and those that the manifest lists.
    pub ranks: BTreeSet<usize>,
    pub listed: BTreeSet<usize>,
}

impl FakeStore {
    pub fn trial(&mut self, name: &str) -> &mut Trial {
        self.trials.entry(name.to_owned()).or_default()
    }

    pub fn is_whole(&self, checkpoint: &CheckpointRef) -> bool {
        let found = self.trials.get(&checkpoint.trial).and_then(|trial| trial.checkpoints.get(&checkpoint.id));
        found.is_some_and(|found| found.manifest.is_some() && found.listed.is_subset(&found.ranks))
    }

    fn fence(&mut self, folder: &TrialFolder) -> Option<Answer> {
        let stored_run = self.trial(&folder.trial).stored.as_ref().map(|stored| stored.run);
        fence(folder.run, stored_run, self.incarnation).map(Answer::Fenced)
    }

    pub fn write(&mut self, folder: &TrialFolder, write: Write) -> Answer {
        if let (Some(fenced), false) = (self.fence(folder), matches!(write, Write::Survey { .. })) {
            return fenced;
        }
        let trial = self.trial(&folder.trial);
        match write {
            Write::Survey { donor, .. } => return Answer::Surveyed(Box::new(self.survey(&folder.trial, donor))),
            Write::Record(stored) => trial.stored = Some(stored),
            Write::Lineage(entry) => trial.clones.push(entry),
            Write::Recall(query) => {
                let mut recapper = Recapper::new(&query);
                trial.rows.iter().cloned().for_each(|row| recapper.add(row));
                return Answer::Recalled(Box::new(recapper.finish()));
            }
            Write::Results(change) => trial.apply(change),
            Write::Rows(change) => trial.apply(Some(change)),
            Write::Commit { history, id, state, files, .. } => {
                trial.apply(history);
                let covered = trial.rows.last().map_or(0, |row| row.iteration);
                assert!(state.metrics.is_empty() || covered >= state.iteration, "a manifest before its rows");
                let checkpoint = trial.checkpoints.get_mut(&id).expect("a manifest with no files");
                checkpoint.listed = files.iter().map(|file| file.rank as usize).collect();
                assert_eq!(checkpoint.listed, checkpoint.ranks, "a manifest before its files");
                checkpoint.manifest = Some(state);
            }
            Write::Seal { history, stored } => {
                trial.apply(history);
                trial.stored = Some(stored);
            }
        }
        Answer::Written
    }

    fn survey(&mut self, name: &str, donor: Option<CheckpointRef>) -> Survey {
        let Trial { stored, rows, checkpoints, .. } = self.trial(name).clone();
        let mut inventory = Inventory::default();
        for (id, checkpoint) in checkpoints {
            match checkpoint.manifest {
                Some(state) => drop(inventory.committed.insert(id, state)),
                None => drop(inventory.unfinished.insert(id)),
            }
        }
        let donor = donor.map(|donor| {
            let checkpoint = self.trial(&donor.trial).checkpoints.get(&donor.id);
            checkpoint.and_then(|checkpoint| checkpoint.manifest.clone()).ok_or_else(|| "no manifest".to_owned())
        });
        let last_row = rows.last().map(|row| LastRow { row: row.clone(), run: None });
        Survey { stored, incarnation: self.incarnation, inventory, last_row, donor }
    }

    pub fn delete(&mut self, folder: &TrialFolder, delete: &Delete) -> Answer {
        if let Some(fenced) = self.fence(folder) {
            return fenced;
        }
        if self.refuses_deletes {
            return Answer::Deleted(Err("access denied".to_owned()));
        }
        let (Delete::Manifests(ids) | Delete::Remains(ids)) = delete;
        assert!(ids.iter().all(|id| id.run <= folder.run), "deleting for a later run");
        let checkpoints = &mut self.trial(&folder.trial).checkpoints;
        for id in ids {
            if let Delete::Remains(_) = delete {
                assert!(checkpoints.remove(id).is_none_or(|gone| gone.manifest.is_none()), "files before the manifest");
            } else if let Some(checkpoint) = checkpoints.get_mut(id) {
                checkpoint.manifest = None;
            }
        }
        Answer::Deleted(Ok(()))
    }

    pub fn delete_rank(&mut self, checkpoint: &CheckpointRef, rank: usize) {
        if let Some(found) = self.trial(&checkpoint.trial).checkpoints.get_mut(&checkpoint.id) {
            assert!(found.manifest.is_none(), "files before the manifest");
            found.ranks.remove(&rank);
        }
    }
}

impl Trial {
    fn apply(&mut self, change: Option<Change>) {
        let Some(Change { after, lines, rolls_back, .. }) = change else { return };
        self.rows.retain(|row| !rolls_back || row.iteration <= after);
        assert_eq!(self.rows.last().map_or(0, |row| row.iteration), after, "rows that follow no stored one");
        self.rows.extend(lines.split_inclusive(|byte| *byte == b'\n').map(|line| json::decode(line).unwrap()));
        assert!(self.rows.is_sorted_by(|a, b| a.iteration < b.iteration), "an iteration twice");
    }
}
