//! What a run restores, chosen after the survey and again after each failed restore, and what going back there costs.

use cultivar_model::{CheckpointId, CheckpointRef, CloneEntry, Run, same_parameters};
use cultivar_protocol::peer::Source;

use super::{history::History, orders::RunOrders};
use crate::{job::Snapshot, retention::CheckpointSet};

#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    Own(CheckpointId),
    Donor(CheckpointRef),
    Initial(String),
    Scratch,
}

/// The donor's manifest, or why it can't be used.
pub type Donor = Result<Snapshot, String>;

impl Origin {
    /// Fails only for a clone, which must never go on with its earlier weights or with none.
    pub fn choose(
        donor: Option<&Donor>,
        orders: &RunOrders,
        checkpoints: &CheckpointSet,
    ) -> Result<(Self, Snapshot), String> {
        let clone = orders.assignment().clone.as_ref();
        let newest = checkpoints.committed().last_key_value();
        if let Some((id, state)) = newest.filter(|(id, _)| clone.is_none_or(|clone| id.run >= clone.since)) {
            return Ok((Self::Own(*id), state.clone()));
        }
        match (clone, donor, &orders.settings().initial_checkpoint) {
            (Some(clone), Some(Ok(state)), _) => Ok((Self::Donor(clone.source.clone()), state.clone())),
            (Some(clone), Some(Err(cause)), _) => {
                Err(format!("checkpoint {} of {} can't be restored: {cause}", clone.source.id, clone.source.trial))
            }
            (Some(_), None, _) => Err("a clone needs storage".to_owned()),
            (None, _, Some(folder)) => Ok((Self::Initial(folder.clone()), Snapshot::default())),
            (None, _, None) => Ok((Self::Scratch, Snapshot::default())),
        }
    }

    pub fn source(&self, orders: &RunOrders) -> Option<Source> {
        let folder = orders.settings().folder.as_deref();
        let in_store = |checkpoint: &CheckpointRef| folder.map(|folder| Source::Checkpoint(checkpoint.folder(folder)));
        match self {
            Self::Own(id) => in_store(&CheckpointRef { trial: orders.assignment().trial.clone(), id: *id }),
            Self::Donor(checkpoint) => in_store(checkpoint),
            Self::Initial(folder) => Some(Source::Initial(folder.clone())),
            Self::Scratch => None,
        }
    }

    /// The entry for the trial's lineage, if it goes on from its own `state` with other parameters.
    pub fn change(&self, state: &Snapshot, orders: &RunOrders) -> Option<CloneEntry> {
        let (Self::Own(id), assignment, parameters) = (self, orders.assignment(), &orders.spec().parameters) else {
            return None;
        };
        // An edit that was taken back may have left an entry, which this one must supersede.
        let predates_edit = assignment.typed_record().status.edit.is_some_and(|edit| id.run.number <= edit.run);
        let score = orders.objective().and_then(|objective| objective.score_of(&state.metrics));
        (predates_edit || !same_parameters(&state.params, parameters)).then(|| CloneEntry {
            after: Run { number: assignment.run.number - 1, ..assignment.run },
            iteration: state.iteration,
            score,
            previous_parameters: state.params.clone(),
            donor: CheckpointRef { trial: assignment.trial.clone(), id: *id },
            donor_iteration: state.iteration,
            donor_score: score,
            donor_parameters: state.params.clone(),
            parameters: parameters.clone(),
            abandoned: None,
        })
    }

    pub fn starts_over(&self) -> bool {
        matches!(self, Self::Initial(_) | Self::Scratch)
    }

    /// What is lost by restoring this, which stands at `iteration`. Asked before the history goes back.
    pub fn describe_setback(&self, iteration: u64, orders: &RunOrders, history: &History) -> Option<String> {
        let assignment = orders.assignment();
        let reached = match (self, &assignment.clone) {
            // Going back to the donor's iteration is what a clone is meant to do, and the stored rows may predate it.
            (Self::Donor(_), Some(clone)) if clone.since == assignment.run => return None,
            (Self::Donor(_), _) => assignment.reached,
            _ => assignment.reached.max(history.last_stored_iteration()),
        };
        // A program that resumes by itself has no checkpoint here, and its rows stay all the same.
        let starts_over = self.starts_over() && iteration == 0;
        let prints = orders.settings().stdout.as_ref().filter(|rule| rule.files.is_empty() && orders.has_storage());
        let lost = reached.saturating_sub(iteration);
        let lost = match lost {
            0 if starts_over && assignment.restart_cause.is_some() => "only the unfinished first iteration".to_owned(),
            0 => return None,
            1 => "1 iteration".to_owned(),
            _ => format!("{lost} iterations"),
        };
        let why = assignment.restart_cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
        let what = match (starts_over, orders.has_storage()) {
            (true, _) if prints.is_some_and(|rule| rule.step.is_none()) && reached > iteration => {
                let advice =
                    "If the program resumes by itself, metrics.step keeps them; otherwise see checkpoints.files";
                return Some(format!("is counted from iteration 0 again, losing {lost}{why}. {advice}"));
            }
            (true, _) if prints.is_some() => "has no result in the store".to_owned(),
            (false, _) if self.starts_over() => format!("has results in the store only up to iteration {iteration}"),
            (true, false) => "started over, as the Experiment has no storage".to_owned(),
            (true, true) => "started over, as the trial has no usable checkpoint".to_owned(),
            (false, _) => format!("went back to the checkpoint at iteration {iteration}"),
        };
        Some(format!("{what}, losing {lost}{why}"))
    }
}
