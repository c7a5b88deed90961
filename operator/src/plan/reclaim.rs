//! `storage.reclaim: Delete`: a finalizer holds the Experiment until a helper pod has emptied its folder.

use cultivar_api::Reclaim;
use cultivar_protocol::store_task::{Outcome, StoreTask};
use kube::ResourceExt;

use super::step::{Event, NAMESPACE_TERMINATING, Step, Write};
use crate::view::View;

const FINALIZER: &str = "cultivar.dev/reclaim";
/// While it is present, the garbage collector would delete the helper pod too.
const FOREGROUND_DELETION: &str = "foregroundDeletion";

fn is_asked_for(view: &View) -> bool {
    view.spec().storage.as_ref().is_some_and(|storage| storage.reclaim == Reclaim::Delete)
}

fn has(view: &View, finalizer: &str) -> bool {
    view.experiment.finalizers().iter().any(|name| name == finalizer)
}

pub fn set_finalizer(view: &View) -> Vec<Step> {
    if !is_asked_for(view) || view.is_deleted() || has(view, FINALIZER) {
        return Vec::new();
    }
    vec![Write::SetFinalizers([view.experiment.finalizers(), &[FINALIZER.to_owned()]].concat()).into()]
}

pub fn task(view: &View) -> Option<StoreTask> {
    // A worker that is still saving would write into the emptied folder.
    let workers_gone =
        view.groups().iter().all(|group| group.is_helper() || group.pods.iter().all(|pod| group.loss(pod).is_some()));
    let due = has(view, FINALIZER) && is_asked_for(view) && view.status().folder.is_some();
    (due && workers_gone && !has(view, FOREGROUND_DELETION))
        .then(|| StoreTask::Reclaim { owner: view.uid().to_owned() })
}

pub fn release_finalizer(view: &View) -> Vec<Step> {
    if !has(view, FINALIZER) {
        return Vec::new();
    }
    let events = match &view.status().folder {
        _ if !is_asked_for(view) => Vec::new(),
        _ if !view.is_deleted() => return Vec::new(),
        None => Vec::new(),
        // No helper pod can be made there any more, and waiting would hang the namespace.
        Some(folder) if view.obstacle.as_ref().is_some_and(|obstacle| obstacle.reason == NAMESPACE_TERMINATING) => {
            vec![Event::warning(
                "NotReclaimed",
                format!("the namespace is being deleted, so the folder {folder} stays"),
            )]
        }
        Some(folder) => match task(view).and_then(|task| view.outcome_of(&task)) {
            Some(Outcome::Done) => vec![Event::normal("Reclaimed", format!("deleted the folder {folder}"))],
            Some(Outcome::Refused(why)) => vec![Event::warning("NotReclaimed", why)],
            _ => return Vec::new(),
        },
    };
    let others = view.experiment.finalizers().iter().filter(|name| *name != FINALIZER).cloned().collect();
    vec![Step { write: Some(Write::SetFinalizers(others)), events }]
}
