//! Between the survey and the first iteration: having every pod restore one origin, or else the next best.

use std::collections::BTreeSet;

use cultivar_model::{Cause, CauseKind, Ending, Failure, Ranks};
use cultivar_protocol::peer::Launch;

use super::{
    history::History,
    orders::RunOrders,
    origin::{Donor, Origin},
    ranks::RankSet,
    resumption::keeps_rows,
};
use crate::{effects::Effects, job::Snapshot, retention::CheckpointSet};

pub struct Preparation {
    origin: Origin,
    state: Snapshot,
    awaiting: BTreeSet<usize>,
    failure: Option<String>,
    /// To fall back on.
    donor: Option<Donor>,
}

pub enum Restore {
    /// Some pod has yet to answer, or the rows are still being read.
    Pending,
    /// It failed, and the pods have been sent another origin.
    Retried,
    Done(Origin, Snapshot),
    /// There is nothing left to try.
    Failed(Ending),
}

impl Preparation {
    pub fn begin(
        donor: Option<Donor>,
        orders: &RunOrders,
        checkpoints: &CheckpointSet,
        history: &mut History,
        ranks: &mut RankSet,
        effects: &mut Effects,
    ) -> Result<Self, Ending> {
        let (origin, state) =
            Origin::choose(donor.as_ref(), orders, checkpoints).map_err(|cause| Ending::CloneUnusable { cause })?;
        let (assignment, settings) = (orders.assignment(), orders.settings());
        let launch = Launch {
            trial: assignment.trial.clone(),
            folder: settings.folder.as_ref().map(|folder| format!("{folder}/{}", assignment.trial)),
            run: assignment.run,
            params: orders.spec().parameters.clone(),
            seed: orders.spec().seed,
            iteration: state.iteration,
            source: origin.source(orders),
            restore: settings.restore,
            artifacts: settings.artifacts.clone(),
            hosts: ranks.hosts().clone(),
            reports: settings.ranks == Ranks::All && settings.stdout.is_none(),
            stdout: settings.stdout.clone(),
        };
        ranks.prepare(&launch, effects);
        if keeps_rows(&origin, orders) {
            history.recall_all(orders);
        } else {
            history.recall(&state, matches!(origin, Origin::Own(_)), orders);
        }
        Ok(Self { origin, state, awaiting: ranks.all(), failure: None, donor })
    }

    pub fn is_answered(&self) -> bool {
        self.awaiting.is_empty()
    }

    pub fn take_answer(&mut self, rank: usize, failure: Option<String>) {
        self.awaiting.remove(&rank);
        self.failure = self.failure.take().or(failure);
    }

    pub fn advance(
        &mut self,
        orders: &RunOrders,
        checkpoints: &mut CheckpointSet,
        history: &mut History,
        ranks: &mut RankSet,
        effects: &mut Effects,
    ) -> Restore {
        // Answers carry no source, so another may be tried only once every pod has answered.
        if !self.is_answered() || history.is_recalling() {
            return Restore::Pending;
        }
        let Some(cause) = self.failure.take() else { return Restore::Done(self.origin.clone(), self.state.clone()) };
        let donor = match &self.origin {
            Origin::Own(id) => {
                let message = format!("checkpoint {id} can't be restored, so the trial falls back: {cause}");
                orders.notice("CheckpointDamaged", message, effects);
                checkpoints.condemn(*id);
                self.donor.take()
            }
            Origin::Donor(_) => Some(Err(cause)),
            Origin::Initial(folder) => {
                let hint = "its path is relative to the claim, the bucket or --store";
                return failed(format!("initialCheckpoint {folder} can't be restored: {cause} ({hint})"));
            }
            Origin::Scratch => return failed(format!("the trial can't be prepared: {cause}")),
        };
        match Self::begin(donor, orders, checkpoints, history, ranks, effects) {
            Ok(next) => {
                *self = next;
                Restore::Retried
            }
            Err(ending) => Restore::Failed(ending),
        }
    }
}

fn failed(cause: String) -> Restore {
    Restore::Failed(Ending::Failed(Failure::new(Cause::new(CauseKind::Store, cause), String::new())))
}
