//! Deleting checkpoints, a batch at a time: the manifests, then each pod's own rank, then whatever is left.

use std::{collections::BTreeSet, mem};

use cultivar_model::{CheckpointId, CheckpointRef};
use cultivar_protocol::peer::Command;

use super::{Stage, Surroundings, TrialRun};
use crate::{
    effects::{Effects, Millis},
    job::{Delete, Job},
};

const RETRY_INTERVAL: Millis = 5_000;

#[derive(Default)]
pub struct Collector {
    /// As the operator last listed them.
    pins: BTreeSet<CheckpointId>,
    /// Saves that were given up. An upload may still land in their folders until the pods have finished.
    pub discarded: BTreeSet<CheckpointId>,
    batch: Option<(BTreeSet<CheckpointId>, Phase)>,
    /// When the last batch failed.
    failed_at: Option<Millis>,
}

enum Phase {
    Manifests,
    Ranks { folders: Vec<String>, awaiting: BTreeSet<usize> },
    Remains,
}

impl Collector {
    pub fn is_idle(&self) -> bool {
        self.batch.is_none()
    }

    pub fn take_pins(&mut self, trial: &str, pins: &[CheckpointRef]) {
        self.pins = pins.iter().filter(|pin| pin.trial == trial).map(|pin| pin.id).collect();
    }

    pub fn is_pinned(&self, id: &CheckpointId, around: &Surroundings) -> bool {
        self.pins.contains(id) || around.offered.contains(id)
    }

    /// Whether the pod managed makes no difference, because the lead removes what is left in any case.
    pub fn collected(&mut self, rank: usize, done: &[String]) {
        if let Some((_, Phase::Ranks { folders, awaiting })) = &mut self.batch
            && folders == done
        {
            awaiting.remove(&rank);
        }
    }

    pub fn pod_lost(&mut self, rank: usize) {
        if let Some((_, Phase::Ranks { awaiting, .. })) = &mut self.batch {
            awaiting.remove(&rank);
        }
    }

    pub fn retry_now(&mut self) {
        self.failed_at = None;
    }
}

impl TrialRun {
    pub(super) fn advance_collector(&mut self, around: &Surroundings, effects: &mut Effects) {
        if let Some((ids, phase)) = &mut self.collector.batch {
            if matches!(phase, Phase::Ranks { awaiting, .. } if awaiting.is_empty()) {
                *phase = Phase::Remains;
                effects.store(Job::Delete(Delete::Remains(ids.clone())));
            }
            return;
        }
        // Until the restore has been verified, any older checkpoint may turn out to be the one to fall back on.
        let may_delete = self.position.is_some() && self.fenced.is_none() && !self.hands_over();
        if !may_delete || self.collector.failed_at.is_some_and(|time| !effects.reached(time + RETRY_INTERVAL)) {
            return;
        }
        self.condemn_discarded();
        let mut checkpoints = mem::take(&mut self.checkpoints);
        let batch = checkpoints.take_unheld(self.policy(), |id| self.collector.is_pinned(id, around));
        self.checkpoints = checkpoints;
        if !batch.is_empty() {
            effects.store(Job::Delete(Delete::Manifests(batch.clone())));
            self.collector.batch = Some((batch, Phase::Manifests));
        }
    }

    /// The pods store in order, so they are done with a discarded save once a later one is committed.
    fn condemn_discarded(&mut self) {
        let pods_finished = matches!(self.stage, Stage::Sealing(_) | Stage::Collecting { .. });
        let newest = self.checkpoints.committed().keys().next_back().copied();
        for id in self.collector.discarded.extract_if(.., |id| pods_finished || Some(*id) < newest) {
            self.checkpoints.condemn(id);
        }
    }

    pub(super) fn take_deleted(&mut self, result: Result<(), String>, effects: &mut Effects) {
        let Some((ids, phase)) = self.collector.batch.take() else { return };
        match (result, phase, &self.settings.folder) {
            (Err(cause), ..) => {
                if self.collector.failed_at.replace(effects.now).is_none() {
                    self.notice("DeleteFailed", format!("old checkpoints could not be deleted: {cause}"), effects);
                }
                for id in ids {
                    self.checkpoints.condemn(id);
                }
            }
            (Ok(()), Phase::Manifests, Some(experiment)) => {
                let folder = |id: &CheckpointId| {
                    CheckpointRef { trial: self.assignment.trial.clone(), id: *id }.folder(experiment)
                };
                let folders: Vec<_> = ids.iter().map(folder).collect();
                let awaiting = self.tell(|_| true, &Command::Collect { folders: folders.clone() }, effects);
                self.collector.batch = Some((ids, Phase::Ranks { folders, awaiting }));
            }
            (Ok(()), ..) => self.collector.failed_at = None,
        }
    }
}
