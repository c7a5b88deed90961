//! Which of a trial's checkpoint folders go.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_model::{Best, CheckpointId, CheckpointRef, Keep, Objective, Run, Score};
use cultivar_protocol::Settings;
use cultivar_tuning::{
    assessor::{Assessor, Measured},
    retention::{self, Candidate},
};

use super::job::{Inventory, Snapshot};

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub objective: Option<&'a Objective>,
    pub assessor: &'a Assessor,
    pub keep: Keep,
    /// The trial may run again, so its newest checkpoint stays whatever `keep` says.
    pub resumable: bool,
}

/// The operator lets no trial run under constraints that don't compile.
pub fn assessor(settings: &Settings) -> Assessor {
    Assessor::compile(&settings.criteria).unwrap_or_default()
}

impl Snapshot {
    pub fn measured(&self) -> Measured<'_> {
        Measured { iteration: self.iteration, params: &self.params, metrics: &self.metrics }
    }
}

/// A trial's checkpoint folders, less those that are being deleted.
#[derive(Default)]
pub struct CheckpointSet {
    /// The only ones that may be named or restored.
    committed: BTreeMap<CheckpointId, Snapshot>,
    /// Damaged, given up or half deleted.
    condemned: BTreeSet<CheckpointId>,
    /// Found with no manifest. For all we know, someone is still writing them.
    unfinished: BTreeSet<CheckpointId>,
    /// Those that overlap the initial checkpoint.
    protected: BTreeSet<CheckpointId>,
}

impl CheckpointSet {
    /// Leaves out whatever belongs to a run later than `run`.
    pub fn new(inventory: Inventory, trial: &str, run: Run, settings: &Settings) -> Self {
        let Inventory { mut committed, damaged, mut unfinished } = inventory;
        committed.retain(|id, _| id.run <= run);
        unfinished.retain(|id| id.run <= run);
        let condemned: BTreeSet<_> = damaged.into_keys().filter(|id| id.run <= run).collect();
        let is_initial = |id: &CheckpointId| match (&settings.folder, &settings.initial_checkpoint) {
            (Some(folder), Some(initial)) => {
                overlap(initial, &CheckpointRef { trial: trial.to_owned(), id: *id }.folder(folder))
            }
            _ => false,
        };
        let protected = committed.keys().chain(&condemned).chain(&unfinished).copied().filter(is_initial).collect();
        Self { committed, condemned, unfinished, protected }
    }

    pub fn committed(&self) -> &BTreeMap<CheckpointId, Snapshot> {
        &self.committed
    }

    pub fn commit(&mut self, id: CheckpointId, state: Snapshot) {
        self.committed.insert(id, state);
    }

    pub fn condemn(&mut self, id: CheckpointId) {
        self.committed.remove(&id);
        self.condemned.insert(id);
    }

    /// Condemns the committed ones that are not among those `left` in the store, and gives their iterations.
    pub fn note_loss(&mut self, left: &BTreeSet<CheckpointId>) -> Vec<u64> {
        let gone: Vec<_> = self.committed.extract_if(.., |id, _| !left.contains(id)).collect();
        self.condemned.extend(gone.iter().map(|(id, _)| *id));
        gone.iter().map(|(_, state)| state.iteration).collect()
    }

    /// For when no run is alive, so nobody can be writing.
    pub fn condemn_unfinished(&mut self) {
        self.condemned.append(&mut self.unfinished);
    }

    /// The newest checkpoint unless the policy lets it go, and the best that the policy keeps.
    pub fn latest_and_best(&self, policy: Policy) -> (Option<CheckpointId>, Option<Best>) {
        let kept = self.kept(policy);
        let latest = self.committed.keys().next_back().copied().filter(|id| kept.contains(id));
        let mut candidates = self.candidates(policy);
        candidates.retain(|candidate| kept.contains(&candidate.id));
        let best = policy.objective.and_then(|objective| {
            let best = self.standing(&candidates, objective)?;
            let Snapshot { iteration, params, .. } = &self.committed[&best.id];
            Some(Best { score: best.score?, iteration: *iteration, params: params.clone(), checkpoint: Some(best.id) })
        });
        (latest, best)
    }

    /// The folders that go unless a pin keeps them.
    pub fn surplus(&self, policy: Policy) -> BTreeSet<CheckpointId> {
        let kept = self.kept(policy);
        let newest = self.committed.keys().next_back();
        let debris = self.unfinished.iter().filter(|id| Some(*id) < newest);
        let unwanted = self.committed.keys().filter(|id| !kept.contains(id)).chain(&self.condemned).chain(debris);
        unwanted.filter(|id| !self.protected.contains(id)).copied().collect()
    }

    /// Hands over what is to be deleted now. From this moment it can't be named.
    pub fn take_unpinned(
        &mut self,
        policy: Policy,
        is_pinned: impl Fn(&CheckpointId) -> bool,
    ) -> BTreeSet<CheckpointId> {
        let mut doomed = self.surplus(policy);
        doomed.retain(|id| !is_pinned(id));
        for id in &doomed {
            self.committed.remove(id);
            self.condemned.remove(id);
            self.unfinished.remove(id);
        }
        doomed
    }

    fn kept(&self, policy: Policy) -> BTreeSet<CheckpointId> {
        let Policy { objective, keep, resumable, .. } = policy;
        let (candidates, mode) = (self.candidates(policy), objective.map(|objective| objective.mode));
        let mut kept = retention::kept(&candidates, mode, keep.best, keep.latest, resumable);
        // The newest may have been saved between two evaluations.
        let by_last = objective.filter(|objective| objective.score == Score::Last && keep.latest > 0);
        kept.extend(by_last.and_then(|objective| self.standing(&candidates, objective)).map(|it| it.id));
        kept
    }

    fn standing<'a>(
        &self,
        candidates: &'a [Candidate<CheckpointId>],
        objective: &Objective,
    ) -> Option<&'a Candidate<CheckpointId>> {
        retention::standing(candidates, objective, |id| self.committed[id].metrics.contains_key(&objective.metric))
    }

    fn candidates(&self, policy: Policy) -> Vec<Candidate<CheckpointId>> {
        let score_of = |state: &Snapshot| policy.assessor.feasible_score(policy.objective?, state.measured());
        self.committed.iter().map(|(id, state)| Candidate { id: *id, score: score_of(state) }).collect()
    }
}

/// Whether two paths in the store are the same or one lies inside the other, however they are spelt.
fn overlap(a: &str, b: &str) -> bool {
    let is_name = |part: &&str| !matches!(*part, "" | ".");
    a.split('/').filter(is_name).zip(b.split('/').filter(is_name)).all(|(a, b)| a == b)
}
