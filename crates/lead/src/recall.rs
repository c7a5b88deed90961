//! Whether a trial's folder knows more of it than its Trial does. Asked at the survey, before anything is written.

use cultivar_model::{Run, StoredTrial};
use cultivar_protocol::control::Assignment;

use crate::job::{Inventory, LastRow, Survey};

/// The trial that the folder already holds, if the operator takes this one for new.
///
/// That is so after a Trial was deleted and made again, perhaps with other parameters, or a resume found no record.
pub fn predecessor(assignment: &Assignment, survey: &Survey) -> Option<StoredTrial> {
    let origin =
        assignment.typed_record().status.origin.filter(|uid| *uid == assignment.uid && assignment.reached == 0)?;
    match survey.stored.as_ref().and_then(|stored| Some((stored, stored.typed_record().ok()?))) {
        Some((stored, record)) => (record.status.origin != Some(origin)).then(|| stored.clone()),
        None => salvage(&assignment.trial, &survey.inventory, survey.last_row.as_ref()),
    }
}

/// A record for a folder that has lost its own, if it has any result.
pub fn salvage(trial: &str, inventory: &Inventory, last: Option<&LastRow>) -> Option<StoredTrial> {
    let Inventory { committed, damaged, unfinished } = inventory;
    // The checkpoint comes first, because the trial goes on from there.
    let of_checkpoint = committed.values().next_back().map(|state| (state.iteration, &state.params));
    let (iteration, parameters) = of_checkpoint.or(last.map(|last| (last.row.iteration, &last.row.params)))?;
    // No id may be used twice.
    let run = committed
        .keys()
        .chain(damaged.keys())
        .chain(unfinished)
        .map(|id| id.run)
        .chain(last.and_then(|last| last.run))
        .max();
    Some(StoredTrial::salvaged(trial, run.unwrap_or(Run { incarnation: 1, number: 1 }), iteration, parameters.clone()))
}
