//! Checkpoints on their way from the ranks to a manifest, in the order in which they are committed. The iteration
//! begins each, and the writer commits it. The ending waits until none is left.

use std::collections::{BTreeSet, VecDeque};

use cultivar_model::{CheckpointId, Run, StoredFile, results::Change};
use cultivar_protocol::peer::Command;

use super::{orders::RunOrders, ranks::RankSet};
use crate::{
    effects::{Effects, Millis},
    job::{Snapshot, Write},
    retention::CheckpointSet,
};

pub struct Saves {
    queue: VecDeque<Pending>,
    /// The last that was committed, if it has no score. The next report may bring one.
    unscored: Option<Pending>,
    count: u64,
    /// How long an evicted pod has for its last save.
    grace: Millis,
    warned_of_slowness: bool,
}

pub struct Pending {
    id: CheckpointId,
    state: Snapshot,
    /// What its manifest is to say instead, once the one with `state` has been written.
    rescored: Option<Snapshot>,
    files: Vec<StoredFile>,
    begun: Millis,
    /// The ranks that may still be writing their files, and so can't take a verdict.
    staging: BTreeSet<usize>,
    storing: BTreeSet<usize>,
    failure: Option<String>,
}

impl Saves {
    pub fn new(grace: Millis) -> Self {
        Self { queue: VecDeque::new(), unscored: None, count: 0, grace, warned_of_slowness: false }
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn has_room(&self, max_pending: u32) -> bool {
        self.queue.len() < max_pending.max(1) as usize
    }

    pub fn staging(&self) -> Option<&BTreeSet<usize>> {
        self.queue.back().map(|save| &save.staging).filter(|ranks| !ranks.is_empty())
    }

    /// Has `ranks` save their `state`.
    pub fn begin(&mut self, run: Run, state: Snapshot, ranks: BTreeSet<usize>, effects: &mut Effects) -> CheckpointId {
        self.count += 1;
        let id = CheckpointId { run, sequence: self.count };
        for rank in &ranks {
            effects.command(*rank, Command::Save { id });
        }
        self.queue.push_back(Pending {
            id,
            state,
            rescored: None,
            files: Vec::new(),
            begun: effects.now,
            staging: ranks.clone(),
            storing: ranks,
            failure: None,
        });
        id
    }

    /// Has the last save's manifest written again, as that of `state`. It didn't wait for that, in case no score came.
    pub fn rescore(&mut self, id: CheckpointId, state: Snapshot, now: Millis) {
        if let Some(save) = self.queue.back_mut().filter(|save| save.id == id) {
            save.rescored = Some(state);
        } else if let Some(save) = self.unscored.take().filter(|save| save.id == id) {
            self.queue.push_back(Pending { state, begun: now, ..save });
        }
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

    /// Whether the one save is staged, and only its files have yet to reach the store.
    pub fn is_uploading(&self) -> bool {
        self.queue.len() == 1 && self.staging().is_none() && self.committable().is_none()
    }

    /// The oldest save, once every rank's files are durable.
    pub fn committable(&self) -> Option<&Pending> {
        self.queue.front().filter(|save| save.storing.is_empty() && save.failure.is_none())
    }

    /// The oldest save's files have gone from the store.
    pub fn take_refusal(&mut self, cause: String) {
        if let Some(save) = self.queue.front_mut() {
            save.failure = Some(cause);
        }
    }

    /// The oldest save's manifest has been written.
    pub fn take_commit(&mut self, orders: &RunOrders, checkpoints: &mut CheckpointSet, effects: &mut Effects) {
        let Some(mut save) = self.queue.pop_front() else { return };
        let took = effects.now - save.begun;
        if took > self.grace && !std::mem::replace(&mut self.warned_of_slowness, true) {
            let message = format!(
                "the checkpoint at iteration {} took {}s to store, and an evicted pod has only {}s; raise \
                 terminationGracePeriodSeconds in the pod template",
                save.state.iteration,
                took.div_ceil(1000),
                self.grace / 1000
            );
            orders.notice("SlowCheckpoint", message, effects);
        }
        checkpoints.commit(save.id, save.state.clone());
        if let Some(state) = save.rescored.take() {
            self.queue.push_front(Pending { state, begun: effects.now, ..save });
        } else {
            let lacks_score = orders.objective().is_some_and(|it| !save.state.metrics.contains_key(&it.metric));
            self.unscored = lacks_score.then_some(save);
        }
    }

    /// Gives up a save that can never be whole, if there is one, and returns it with the cause.
    pub fn give_up_one(
        &mut self,
        orders: &RunOrders,
        ranks: &RankSet,
        effects: &mut Effects,
    ) -> Option<(CheckpointId, String)> {
        let index = self.queue.iter().position(|save| save.failure.is_some() && save.staging.is_empty())?;
        let Pending { id, state, failure, .. } = self.queue.remove(index)?;
        let cause = failure?;
        ranks.tell_reporting(&Command::Discard { id }, effects);
        let message = format!("the checkpoint at iteration {} was not saved: {cause}", state.iteration);
        orders.notice("SaveFailed", message, effects);
        Some((id, cause))
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    fn awaited(&mut self, rank: usize, id: CheckpointId) -> Option<&mut Pending> {
        self.queue.iter_mut().find(|save| save.id == id && save.storing.contains(&rank))
    }
}

impl Pending {
    /// The write that makes it a checkpoint.
    pub fn commit(&self, history: Option<Change>, follows_look: bool) -> Write {
        Write::Commit { history, id: self.id, state: self.state.clone(), files: self.files.clone(), follows_look }
    }

    fn fail(&mut self, rank: usize, cause: String) {
        self.staging.remove(&rank);
        self.failure.get_or_insert(cause);
    }
}
