//! Which store task is wanted now. A lead does one at a time.

use cultivar_protocol::store_task::{Outcome, StoreTask};

use super::{
    audit, claim, reclaim,
    scheduling::{recording, replay},
    settlement, sources, warnings,
};
use crate::view::View;

pub fn wanted(view: &View) -> Option<StoreTask> {
    if view.is_deleted() {
        return reclaim::task(view);
    }
    if !view.is_open() {
        return claim::task(view);
    }
    if view.status().store.displaced_by.is_some() {
        return None;
    }
    // An audit goes before settlements, which must not write to a folder that has changed hands.
    [
        claim::task,
        sources::task,
        audit::page_task,
        warnings::task,
        replay::task,
        recording::task,
        settlement::task,
        audit::closing_task,
    ]
    .into_iter()
    .find_map(|task| task(view))
}

/// Why the store task that is wanted now keeps failing.
pub fn failure(view: &View) -> Option<&str> {
    match view.outcome_of(&wanted(view)?)? {
        Outcome::Failed(cause) => Some(cause),
        _ => None,
    }
}

/// The wanted task, unless it must wait. The pods that open a finished folder go at once, so they must first have shown
/// which code the Experiment has.
pub fn due(view: &View) -> Option<StoreTask> {
    wanted(view).filter(|task| !matches!(task, StoreTask::Open(_)) || view.observed_revision().is_some())
}
