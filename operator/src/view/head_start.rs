//! A Trial that is given to a group as it is created.
//!
//! A create can't set a status, so the assignment is saved in an annotation, and stands for the status until one is
//! written. For a trial that lasts milliseconds, that spares one of its three writes.

use std::sync::Arc;

use cultivar_api::Trial;
use kube::ResourceExt;

use super::Start;

const ANNOTATION: &str = "cultivar.dev/first-worker";

pub fn give(trial: &mut Trial, start: &Start) {
    let start = serde_json::to_string(start).expect("every key is a string");
    trial.annotations_mut().insert(ANNOTATION.to_owned(), start);
}

/// The Trial as the operator takes it. An implied status is told from a written one by its lack of a start time.
pub(super) fn imply_status(mut trial: Arc<Trial>) -> Arc<Trial> {
    let annotation = trial.annotations().get(ANNOTATION).filter(|_| trial.status.is_none());
    if let Some(start) = annotation.and_then(|start| serde_json::from_str::<Start>(start).ok()) {
        start.apply(Arc::make_mut(&mut trial));
    }
    trial
}

/// Makes an implied status differ from what it was, and so be written.
pub fn confirm(trial: &mut Trial) {
    if let Some(status) = trial.status.as_mut().filter(|status| status.worker.is_some() && status.start_time.is_none())
    {
        status.start_time.clone_from(&trial.metadata.creation_timestamp);
    }
}
