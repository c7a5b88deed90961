//! Deleting checkpoints, a batch at a time: the manifests, then each pod's own rank, then whatever is left. It works
//! beside the iteration and the ending, from the restore on.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointId, CheckpointRef};
use cultivar_protocol::peer::Command;

use super::{advance::Advance, orders::RunOrders, ranks::RankSet};
use crate::{
    effects::{Effects, Millis},
    job::{Delete, Job},
    retention::{CheckpointSet, Policy},
};

const RETRY_INTERVAL: Millis = 5_000;

#[derive(Default)]
pub struct Collector {
    /// As the operator last listed them.
    pins: BTreeSet<CheckpointId>,
    /// Saves that were given up. An upload may still land in their folders until the pods have finished.
    discarded: BTreeSet<CheckpointId>,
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

    /// While it is, a listing would show checkpoints that are about to go. Afterwards it shows only debris.
    pub fn is_deleting_manifests(&self) -> bool {
        matches!(self.batch, Some((_, Phase::Manifests)))
    }

    /// Whether nothing is left to delete, now or later.
    pub fn is_tidy(&self, checkpoints: &CheckpointSet, policy: Policy) -> bool {
        self.is_idle() && self.discarded.is_empty() && checkpoints.surplus(policy).is_empty()
    }

    /// The checkpoints that unacknowledged reports have `offered` count as pinned.
    pub fn is_pinned(&self, id: &CheckpointId, offered: &BTreeSet<CheckpointId>) -> bool {
        self.pins.contains(id) || offered.contains(id)
    }

    pub fn take_pins(&mut self, trial: &str, pins: &[CheckpointRef]) {
        self.pins = pins.iter().filter(|pin| pin.trial == trial).map(|pin| pin.id).collect();
    }

    pub fn discard(&mut self, id: CheckpointId) {
        self.discarded.insert(id);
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

    pub fn take_deleted(
        &mut self,
        result: Result<(), String>,
        orders: &RunOrders,
        ranks: &RankSet,
        checkpoints: &mut CheckpointSet,
        effects: &mut Effects,
    ) {
        let Some((ids, phase)) = self.batch.take() else { return };
        match (result, phase, &orders.settings().folder) {
            (Err(cause), ..) => {
                if self.failed_at.replace(effects.now).is_none() {
                    orders.notice("DeleteFailed", format!("old checkpoints could not be deleted: {cause}"), effects);
                }
                for id in ids {
                    checkpoints.condemn(id);
                }
            }
            (Ok(()), Phase::Manifests, Some(experiment)) => {
                let folder = |id: &CheckpointId| {
                    CheckpointRef { trial: orders.assignment().trial.clone(), id: *id }.folder(experiment)
                };
                let folders: Vec<_> = ids.iter().map(folder).collect();
                let awaiting = ranks.tell_all(&Command::Collect { folders: folders.clone() }, effects);
                self.batch = Some((ids, Phase::Ranks { folders, awaiting }));
            }
            (Ok(()), ..) => self.failed_at = None,
        }
    }

    /// With no `policy`, it only sees the batch in flight through.
    pub fn advance(
        &mut self,
        policy: Option<Policy>,
        pods_finished: bool,
        offered: &BTreeSet<CheckpointId>,
        checkpoints: &mut CheckpointSet,
        effects: &mut Effects,
    ) -> Advance {
        if let Some((ids, phase)) = &mut self.batch {
            if !matches!(phase, Phase::Ranks { awaiting, .. } if awaiting.is_empty()) {
                return Advance::Idle;
            }
            *phase = Phase::Remains;
            effects.store(Job::Delete(Delete::Remains(ids.clone())));
            return Advance::Progressed;
        }
        let Some(policy) = policy else { return Advance::Idle };
        if self.failed_at.is_some_and(|time| !effects.reached(time + RETRY_INTERVAL)) {
            return Advance::Idle;
        }
        self.condemn_discarded(pods_finished, checkpoints);
        let batch = checkpoints.take_unpinned(policy, |id| self.is_pinned(id, offered));
        if batch.is_empty() {
            return Advance::Idle;
        }
        effects.store(Job::Delete(Delete::Manifests(batch.clone())));
        self.batch = Some((batch, Phase::Manifests));
        Advance::Progressed
    }

    /// The pods store in order, so they are done with a discarded save once a later one is committed.
    fn condemn_discarded(&mut self, pods_finished: bool, checkpoints: &mut CheckpointSet) {
        let newest = checkpoints.committed().keys().next_back().copied();
        for id in self.discarded.extract_if(.., |id| pods_finished || Some(*id) < newest) {
            checkpoints.condemn(id);
        }
    }
}
