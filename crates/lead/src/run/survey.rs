//! The first stage: what a run makes of its folder, before it restores or writes anything.

use cultivar_model::{Cause, CauseKind, Ending, Failure, RunState, StoredTrial, TrialReport};

use super::orders::RunOrders;
use crate::{
    effects::Effects,
    fence::fence,
    job::{Inventory, Loss, Snapshot, Survey},
    recall::predecessor,
    retention::CheckpointSet,
};

/// Whether the run may go on from what a survey has found.
pub enum Admission {
    Granted,
    /// It must put itself on record, and then survey again.
    RecordFirst,
    /// It must keep out of the folder, and end like this.
    Refused(Ending),
    /// It must keep out of the folder, and tell the operator of the trial that is there.
    Found(Box<StoredTrial>),
}

pub fn admit(survey: &Survey, orders: &RunOrders) -> Admission {
    let assignment = orders.assignment();
    let run = assignment.run;
    let (stored_run, is_first) = (survey.stored.as_ref().map(|stored| stored.run), !orders.has_terms());
    if is_first
        && survey.incarnation <= Some(run.incarnation)
        && let Some(stored) = predecessor(assignment, survey)
    {
        return Admission::Found(Box::new(stored));
    }
    // Ids must never be used twice.
    let reused = (is_first && stored_run == Some(run))
        .then(|| "the trial's folder in the store has seen this run before".to_owned());
    if let Some(cause) = fence(run, stored_run, survey.incarnation).or(reused) {
        // No later run would fare better, so this must not be retried for ever as a disruption is.
        return Admission::Refused(if survey.incarnation > Some(run.incarnation) {
            Ending::Failed(Failure::new(Cause::new(CauseKind::Store, cause), String::new()))
        } else {
            Ending::Disrupted { cause }
        });
    }
    // A run that left no ending may be alive, and collect what was listed until it finds this one recorded. So the
    // listing is made again after that. A new clone restores none of it.
    let is_new_clone = assignment.clone.as_ref().is_some_and(|clone| clone.since == run);
    if is_first && !is_new_clone && survey.stored.as_ref().is_some_and(|stored| stored.report.is_none()) {
        return Admission::RecordFirst;
    }
    Admission::Granted
}

pub fn take_inventory(inventory: Inventory, orders: &RunOrders, effects: &mut Effects) -> CheckpointSet {
    for (id, cause) in &inventory.damaged {
        orders.notice("CheckpointDamaged", format!("checkpoint {id} can't be used: {cause}"), effects);
    }
    CheckpointSet::new(inventory, &orders.assignment().trial, orders.assignment().run, orders.settings())
}

/// Forgets the checkpoints that have gone from the store in the middle of the run, and says what that means.
pub fn take_loss(loss: &Loss, checkpoints: &mut CheckpointSet, orders: &RunOrders, effects: &mut Effects) {
    let gone: Vec<_> = checkpoints.note_loss(&loss.left).iter().map(u64::to_string).collect();
    let outcome = if gone.is_empty() {
        "it has been written again, and no checkpoint is lost".to_owned()
    } else {
        format!(
            "the trial goes on, but has lost its checkpoints of iteration {}. To have them, train it again; and keep \
             other programs out of the folder",
            gone.join(", ")
        )
    };
    orders.notice("StoreDamaged", format!("{}: {outcome}", loss.cause), effects);
}

/// An earlier run may have reached the end without the operator hearing of it, and with no checkpoint there. Also
/// gives the number of the run that trained last.
pub fn completed_before(stored: StoredTrial, orders: &RunOrders) -> Option<(Snapshot, Ending, u32)> {
    let TrialReport { run, state: RunState::Ended { ending, .. }, progress: Some(progress), .. } = stored.report?
    else {
        return None;
    };
    let stands = matches!(ending, Ending::Stopped { .. })
        || (ending.is_final() && (stored.ended_by_itself || orders.is_limit(progress.iteration)));
    let current = orders.assignment().clone.as_ref().is_none_or(|clone| run >= clone.since);
    let trained_by = progress.from_run.filter(|_| progress.from == Some(progress.iteration)).unwrap_or(run.number);
    let state = Snapshot { iteration: progress.iteration, metrics: progress.metrics, ..Snapshot::default() };
    (stands && current).then_some((state, ending, trained_by))
}
