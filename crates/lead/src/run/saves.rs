//! Checkpoints on their way from the ranks to a manifest, in the order in which they are committed.

use std::collections::{BTreeSet, VecDeque};

use cultivar_model::{CheckpointId, Metrics, StoredFile};
use cultivar_protocol::peer::Command;

use super::{Step, TrialRun};
use crate::{
    effects::{Effects, Millis},
    job::Snapshot,
};

#[derive(Default)]
pub struct Saves {
    queue: VecDeque<Pending>,
    count: u64,
    warned_of_slowness: bool,
}

pub struct Pending {
    pub id: CheckpointId,
    pub state: Snapshot,
    pub files: Vec<StoredFile>,
    begun: Millis,
    /// The ranks that may still be writing their files, and so can't take a verdict.
    staging: BTreeSet<usize>,
    storing: BTreeSet<usize>,
    failure: Option<String>,
}

impl Saves {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn has_room(&self, max_pending: u32) -> bool {
        self.queue.len() < max_pending.max(1) as usize
    }

    pub fn staging(&self) -> Option<&BTreeSet<usize>> {
        self.queue.back().map(|save| &save.staging).filter(|ranks| !ranks.is_empty())
    }

    pub fn staged(&mut self, rank: usize, id: CheckpointId) {
        if let Some(save) = self.awaited(rank, id) {
            save.staging.remove(&rank);
        }
    }

    pub fn stored(&mut self, rank: usize, id: CheckpointId, files: Vec<StoredFile>) {
        if let Some(save) = self.awaited(rank, id) {
            save.staging.remove(&rank);
            save.storing.remove(&rank);
            save.files.extend(files);
        }
    }

    pub fn failed(&mut self, rank: usize, id: CheckpointId, cause: &str) {
        if let Some(save) = self.awaited(rank, id) {
            save.fail(rank, format!("rank {rank}: {cause}"));
        }
    }

    /// What the rank has staged is safe with its pod.
    pub fn rank_exited(&mut self, rank: usize) {
        for save in self.queue.iter_mut().filter(|save| save.staging.contains(&rank)) {
            save.fail(rank, format!("rank {rank} ended while saving"));
        }
    }

    pub fn pod_lost(&mut self, rank: usize) {
        for save in self.queue.iter_mut().filter(|save| save.storing.contains(&rank)) {
            save.fail(rank, format!("the pod of rank {rank} was lost before it had stored its files"));
        }
    }

    /// The oldest save, once every rank's files are durable.
    pub fn committable(&self) -> Option<&Pending> {
        self.queue.front().filter(|save| save.storing.is_empty() && save.failure.is_none())
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    fn awaited(&mut self, rank: usize, id: CheckpointId) -> Option<&mut Pending> {
        self.queue.iter_mut().find(|save| save.id == id && save.storing.contains(&rank))
    }

    fn take_failed(&mut self) -> Option<(CheckpointId, u64, String)> {
        let index = self.queue.iter().position(|save| save.failure.is_some() && save.staging.is_empty())?;
        let save = self.queue.remove(index)?;
        Some((save.id, save.state.iteration, save.failure?))
    }
}

impl Pending {
    fn fail(&mut self, rank: usize, cause: String) {
        self.staging.remove(&rank);
        self.failure.get_or_insert(cause);
    }
}

impl TrialRun {
    pub(super) fn save(&mut self, ranks: BTreeSet<usize>, effects: &mut Effects) {
        self.saves.count += 1;
        let id = CheckpointId { run: self.assignment.run, sequence: self.saves.count };
        let position = self.position();
        let metrics = if position.mid_iteration { Metrics::new() } else { position.metrics.clone() };
        let state = Snapshot { iteration: position.iteration, metrics, params: self.assignment.params.clone() };
        self.triggers.note_save(&state, effects.now, self.settings.objective.as_ref());
        for rank in &ranks {
            effects.command(*rank, Command::Save { id });
        }
        let save = Pending {
            id,
            state,
            files: Vec::new(),
            begun: effects.now,
            staging: ranks.clone(),
            storing: ranks,
            failure: None,
        };
        self.saves.queue.push_back(save);
        self.position_mut().saved_as = Some(id);
        self.step = Step::Staging { since: effects.now };
    }

    /// The oldest save's manifest has been written.
    pub(super) fn take_commit(&mut self, effects: &mut Effects) {
        let Some(save) = self.saves.queue.pop_front() else { return };
        let took = effects.now - save.begun;
        if took > self.grace && !std::mem::replace(&mut self.saves.warned_of_slowness, true) {
            let message = format!(
                "the checkpoint at iteration {} took {}s to store, and an evicted pod has only {}s; raise \
                 terminationGracePeriodSeconds in the pod template",
                save.state.iteration,
                took.div_ceil(1000),
                self.grace / 1000
            );
            self.notice("SlowCheckpoint", message, effects);
        }
        self.checkpoints.commit(save.id, save.state);
    }

    /// Gives up the saves that can never be whole.
    pub(super) fn advance_saves(&mut self, effects: &mut Effects) {
        while let Some((id, iteration, cause)) = self.saves.take_failed() {
            self.tell(|rank| rank.reports, &Command::Discard { id }, effects);
            self.notice(
                "SaveFailed",
                format!("the checkpoint at iteration {iteration} was not saved: {cause}"),
                effects,
            );
            self.collector.discarded.insert(id);
            self.triggers.owed = true;
            let position = self.position_mut();
            if position.saved_as.take_if(|saved| *saved == id).is_some() {
                position.save_failure = Some(cause);
            }
        }
    }
}
