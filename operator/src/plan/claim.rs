//! The store tasks that open the Experiment's folder, and why it may not be had.

use cultivar_model::{Resume, fingerprint};
use cultivar_protocol::store_task::{Open, Outcome, Owner, StoreTask};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;

use crate::view::{Obstacle, Standing, View, stored::Record};

pub const FOLDER_CONFLICT: &str = "FolderConflict";

pub fn metric(view: &View) -> Option<String> {
    view.spec().objective.as_ref().map(|objective| objective.metric.clone())
}

/// The store task that takes the opening one step further.
pub fn task(view: &View) -> Option<StoreTask> {
    let (storage, status) = (view.spec().storage.as_ref()?, view.status());
    if let Some(after) = &status.resuming_after {
        return Some(StoreTask::ReadTrials { after: Some(after.clone()).filter(|name| !name.is_empty()) });
    }
    if let Some(folder) = &status.folder {
        // Claiming it again records a corrected metric, without which the corrected YAML would not resume.
        return (status.stored_metric != metric(view)).then(|| claim(view, folder.clone(), Resume::Auto));
    }
    // The store has no lock, so two Experiments that start together take turns.
    if view.rivals.iter().any(|rival| rival.standing == Standing::Ahead) {
        return None;
    }
    let resume = match storage.resume {
        // An agent of version 1 can't compare revisions, and a fresh folder passes nothing off as this code's.
        Resume::IfUnchanged if view.links.values().any(|link| link.version < 2) => Resume::Never,
        resume => resume,
    };
    Some(claim(view, view.experiment.folder()?, resume))
}

fn claim(view: &View, folder: String, resume: Resume) -> StoreTask {
    let (name, spec) = (view.experiment.name_any(), json!(view.spec()));
    StoreTask::Open(Open {
        folder,
        resume,
        owner: Owner {
            uid: view.uid().to_owned(),
            name: format!("{}/{name}", view.experiment.namespace().unwrap_or_default()),
            installation: view.installation.id.clone(),
            created: view.experiment.creation_timestamp().map_or(0, |time| time.0.as_second()),
        },
        rivals: view.rivals.iter().map(|rival| rival.uid.clone()).collect(),
        identity: fingerprint::identity(&name, &spec),
        spec,
        seed: view.seed(),
        revision: (resume == Resume::IfUnchanged).then(|| view.observed_revision().map(Box::new)).flatten(),
    })
}

pub fn outcome(view: &View) -> Option<&Outcome> {
    // A claim holds the whole spec, which is costly to build for nothing.
    view.task_reports().next()?;
    view.outcome_of(&task(view)?)
}

/// Why the folder can't be had with this spec.
pub fn conflict(view: &View) -> Option<Obstacle> {
    if view.is_open() {
        return None;
    }
    // The pods that found it have gone since, so the condition is the memory, until the spec changes.
    let remembered = view.status().conditions.iter().find(|condition| {
        condition.reason == FOLDER_CONFLICT && condition.observed_generation == view.experiment.metadata.generation
    });
    if let Some(condition) = remembered {
        return Some(Obstacle::new(FOLDER_CONFLICT, &condition.message));
    }
    let exists = |uid: &str| view.rivals.iter().any(|rival| rival.uid == uid && rival.standing != Standing::Leaving);
    let message = match outcome(view)? {
        Outcome::Refused(message) => message.clone(),
        Outcome::Held(owner) if exists(&owner.uid) => format!(
            "the folder {} belongs to the Experiment {}; choose another storage.path",
            view.experiment.folder()?,
            owner.name
        ),
        Outcome::Trials { trials, .. } => trials.iter().find_map(|stored| {
            let error = Record::deserialize(&stored.record).err()?;
            Some(format!("{}/trial.json can't be resumed: {error}", stored.trial))
        })?,
        _ => return None,
    };
    Some(Obstacle::new(FOLDER_CONFLICT, message))
}

/// Why the folder can't be had just yet.
pub fn delay(view: &View) -> Option<Obstacle> {
    let Outcome::Held(owner) = outcome(view)? else { return None };
    let (folder, owner) = (view.experiment.folder()?, &owner.name);
    let message = format!(
        "the folder {folder} is in use by another Experiment {owner}; \
         waiting for its pods to go or its heartbeat to stop"
    );
    Some(Obstacle::new("FolderInUse", message))
}
