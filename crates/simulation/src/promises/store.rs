//! Checks on each write to the store.

use std::{collections::BTreeSet, mem};

use bytes::Bytes;
use cultivar_model::results::json;
use cultivar_operator::view::PodExt;
use cultivar_protocol::{CheckpointId, CheckpointRef, Run};
use cultivar_storage::{Digest, checkpoint::Manifest};
use serde_json::Value;

use super::Promise;
use crate::{
    cluster::kubelet::Node,
    store::FileChange,
    worker::{
        PodId,
        runner::weights_key,
        weights::{OBJECTIVE, WEIGHTS, Weights},
    },
    world::World,
};

impl World {
    pub fn check_store_changes(&mut self) {
        let changes = mem::take(&mut self.files.lock().changes);
        let deletions = changes.iter().filter(|change| change.content.is_none());
        let mut yet_to_go: BTreeSet<_> =
            deletions.filter_map(|change| Some(change.key.strip_suffix("/manifest.json")?.to_owned())).collect();
        for FileChange { by, key, content } in changes {
            self.counts.store_writes += 1;
            self.note_pod(by, format_args!("{} {key}", if content.is_some() { "writes" } else { "deletes" }));
            let checkpoint = key.strip_suffix("/manifest.json");
            match (checkpoint, key.split_once("/rank_"), content) {
                (Some(folder), _, Some(_)) => self.check_commit(folder),
                (Some(folder), _, None) => {
                    yet_to_go.remove(folder);
                    self.check_collection(folder);
                }
                (_, Some((folder, _)), Some(file)) => {
                    let weights = Weights::load(&file).expect("ranks save their weights");
                    self.note_if_late(by, folder);
                    let first = *self.ledger.saved.entry(folder.to_owned()).or_insert(weights);
                    self.require(first == weights, Promise::WholeCheckpoints, || {
                        format!("{folder} has held both {first} and {weights}")
                    });
                }
                (_, Some((folder, _)), None) => {
                    let committed = self.manifest(folder).is_some() || yet_to_go.contains(folder);
                    self.require(!committed, Promise::WholeCheckpoints, || format!("{key} went before its manifest"));
                }
                (None, None, _) => {}
            }
        }
    }

    fn note_if_late(&mut self, by: PodId, folder: &str) {
        let trial = CheckpointRef::from_folder(folder).and_then(|checkpoint| self.api.trials.get(&checkpoint.trial));
        let given_up = self.pods[by].node != Node::Up || self.object_of(by).is_none_or(|pod| pod.is_terminating());
        if given_up && trial.and_then(|trial| trial.status.as_ref()).is_some_and(|status| status.phase.has_ended()) {
            self.ledger.late.insert(folder.to_owned());
        }
    }

    /// Asked when a commit is refused because a later run has the trial's folder.
    pub fn check_fenced(&mut self, folder: &str) {
        let is_debris = self.manifest(folder).is_none() && self.files.lock().below(folder).next().is_some();
        self.require(!(is_debris && self.ledger.late.contains(folder)), Promise::KeepN, || {
            format!("a lead that was replaced has left {folder} behind")
        });
    }

    fn manifest(&self, folder: &str) -> Option<Manifest> {
        serde_json::from_slice(self.files.lock().get(&format!("{folder}/manifest.json"))?).ok()
    }

    /// Fails unless every rank's share is there, as the manifest describes it.
    pub fn load_checkpoint(&self, folder: &str) -> Result<Weights, String> {
        let manifest = self.manifest(folder).ok_or_else(|| format!("{folder} has no manifest"))?;
        let files = self.files.lock();
        let share = |rank: u32| {
            let listed = manifest.files.iter().find(|file| file.rank == rank)?;
            let file = files.get(&weights_key(folder, rank))?;
            let weights = Weights::load(file).filter(|weights| weights.iteration == manifest.iteration);
            weights.filter(|_| Digest::of(file).checksum() == listed.checksum)
        };
        let workers = &self.scenario.spec.workers;
        let shares: Option<Vec<_>> = (0..workers.replicas * workers.processes_per_pod).map(share).collect();
        shares.map(|shares| shares[0]).ok_or_else(|| format!("{folder} lacks a rank's files, or has the wrong ones"))
    }

    fn check_commit(&mut self, folder: &str) {
        let weights = match self.load_checkpoint(folder) {
            Ok(weights) => weights,
            Err(flaw) => return self.require(false, Promise::WholeCheckpoints, || flaw),
        };
        let (trial_folder, id) = folder.rsplit_once("/checkpoints/").expect("a manifest is in a trial's folder");
        let Manifest { scored, metrics, params, .. } = self.manifest(folder).expect("it has loaded");
        if scored {
            self.check_parameters(folder, weights, &params);
        }
        if let Some(score) =
            metrics.get(OBJECTIVE).and_then(Value::as_f64).filter(|_| scored && self.scenario.is_feasible(weights))
        {
            let trial = trial_folder.rsplit('/').next().unwrap_or_default();
            self.ledger.trial(trial).scores.insert(id.to_owned(), score);
        }
        let run = id.parse::<CheckpointId>().expect("the lead has named it").run;
        let text = self.logged(trial_folder, run);
        let history = self.states(trial_folder, text);
        self.require(!scored || history.contains(&weights), Promise::EachIterationOnce, || {
            format!("{folder} holds {weights}, and was committed before its row")
        });
    }

    /// No fault damages a file, so a lead that says so has misread the store.
    pub fn check_no_damage(&mut self, is_told: bool, what: impl FnOnce() -> String) {
        self.require(!is_told, Promise::EachIterationOnce, || format!("a lead has found damage: {}", what()));
    }

    /// The rows that the log has by the word of `run` and those before it. Written apart from the real reader.
    fn logged(&self, trial_folder: &str, run: Run) -> Bytes {
        let (files, folder) = (self.files.lock(), format!("{trial_folder}/history"));
        let mut names = files.below(&folder).peekable();
        if names.peek().is_none() {
            return files.get(&format!("{trial_folder}/result.json")).cloned().unwrap_or_default();
        }
        let mut text = Vec::new();
        for name in names {
            let [id, stretch, _] = name.split('_').collect::<Vec<_>>()[..] else { panic!("{name} is no segment") };
            if id.parse::<CheckpointId>().is_ok_and(|id| id.run > run) {
                break;
            }
            let after: u64 = stretch.split_once('-').and_then(|(after, _)| after.parse().ok()).expect("it has a start");
            if text.is_empty() && after > 0 {
                text = files.get(&format!("{trial_folder}/result.json")).map_or_else(Vec::new, |file| file.to_vec());
            }
            while let Some((_, rest)) = text.split_last() {
                let start = rest.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
                if json::parse(&text[start..]).is_some_and(|(iteration, _)| iteration <= after) {
                    break;
                }
                text.truncate(start);
            }
            text.extend_from_slice(files.get(&format!("{folder}/{name}")).expect("it was listed"));
        }
        text.into()
    }

    /// The states behind the rows of `result.json`, which must be in order and have no iteration twice.
    pub(super) fn history(&mut self, trial_folder: &str) -> Vec<Weights> {
        let text = self.files.lock().get(&format!("{trial_folder}/result.json")).cloned().unwrap_or_default();
        self.states(trial_folder, text)
    }

    fn states(&mut self, trial_folder: &str, text: Bytes) -> Vec<Weights> {
        // The text mostly grows, and reading it whole at each commit would take most of a long scenario's time.
        let (read, known) =
            self.ledger.histories.remove(trial_folder).filter(|(read, _)| text.starts_with(read)).unwrap_or_default();
        let row = |line: Result<Value, _>| {
            let row = line.ok()?;
            let state = Weights::load(row[WEIGHTS].as_str()?.as_bytes())?;
            self.check_parameters(trial_folder, state, &serde_json::from_value(row["config"].clone()).ok()?);
            (row["training_iteration"] == state.iteration).then_some(state)
        };
        let rows: Option<Vec<_>> = known
            .into_iter()
            .map(Some)
            .chain(serde_json::Deserializer::from_slice(&text[read.len()..]).into_iter().map(row))
            .collect();
        let sound = rows.as_ref().is_some_and(|rows| rows.is_sorted_by(|a, b| a.iteration < b.iteration));
        self.require(sound, Promise::EachIterationOnce, || {
            format!("the history of {trial_folder} is out of order:\n{}", String::from_utf8_lossy(&text))
        });
        let rows = rows.unwrap_or_default();
        self.ledger.histories.insert(trial_folder.to_owned(), (text, rows.clone()));
        rows
    }

    fn check_collection(&mut self, folder: &str) {
        self.ledger.collected.insert(folder.to_owned());
        self.check_unnamed(folder);
        let (trial_folder, id) = folder.rsplit_once("/checkpoints/").expect("a manifest is in a trial's folder");
        let superseded = self.checkpoints(trial_folder).0.last().is_some_and(|newest| newest.as_str() > id);
        let has_ended = || {
            let record = self.files.lock().get(&format!("{trial_folder}/trial.json")).cloned().unwrap_or_default();
            let record: Value = serde_json::from_slice(&record).unwrap_or_default();
            matches!(record["phase"].as_str(), Some("Succeeded" | "Stopped" | "Failed"))
        };
        self.require(superseded || has_ended(), Promise::KeepN, || {
            format!("{folder} went, and a resume would need it")
        });
    }

    /// The ids of a trial's checkpoint folders: those with a manifest, and those without.
    pub(super) fn checkpoints(&self, trial_folder: &str) -> (BTreeSet<String>, BTreeSet<String>) {
        let (files, folder) = (self.files.lock(), format!("{trial_folder}/checkpoints"));
        let ids = files.below(&folder).filter_map(|path| Some(path.split_once('/')?.0.to_owned()));
        ids.partition(|id| files.get(&format!("{folder}/{id}/manifest.json")).is_some())
    }
}
