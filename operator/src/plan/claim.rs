//! The store tasks that open the Experiment's folder, and why it may not be had.

use cultivar_model::{Resume, fingerprint};
use cultivar_protocol::store_task::{Open, Outcome, Owner, StoreTask};
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;

use crate::view::{
    Group, Obstacle, Standing, View,
    stored::{self, Record},
};

const FOLDER_CONFLICT: &str = "FolderConflict";
pub const UNFENCED: &str = "the store ignores conditional writes, so a pod that was given up, or another Experiment, \
                            could write over newer files; use a store that honours If-Match and If-None-Match";

/// The default grace period, and a minute. A predecessor that takes longer to go may need a person's help.
const PREDECESSOR_PATIENCE: SignedDuration = SignedDuration::from_mins(6);

pub fn metric(view: &View) -> Option<String> {
    view.spec().objective.as_ref().map(|objective| objective.metric.clone())
}

/// The store task that takes the opening one step further.
pub fn task(view: &View) -> Option<StoreTask> {
    let (storage, status) = (view.spec().storage.as_ref()?, view.status());
    if let Some(after) = &status.resuming_after {
        return Some(StoreTask::ReadTrials { after: Some(after.clone()).filter(|name| !name.is_empty()) });
    }
    if status.folder.is_some() {
        // Claiming it again records a corrected metric, without which the corrected YAML would not resume.
        let claim = (status.stored_metric != metric(view)).then(|| own(view))??;
        let incarnation = claim.incarnation.filter(|_| !has_only_old_leads(view));
        return Some(StoreTask::Open(Open { incarnation, ..claim }));
    }
    if awaited_elder(view).is_some() {
        return None;
    }
    let resume = match storage.resume {
        // An agent of version 1 can't compare revisions, and a fresh folder passes nothing off as this code's.
        Resume::IfUnchanged if view.links.values().any(|link| link.version < 2) => Resume::Never,
        resume => resume,
    };
    Some(StoreTask::Open(Open { reserved: elder(view).is_some(), ..claim(view, view.experiment.folder()?, resume) }))
}

/// The claim on the folder that the Experiment has already.
pub fn own(view: &View) -> Option<Open> {
    let status = view.status();
    Some(Open { incarnation: status.incarnation, ..claim(view, status.folder.clone()?, Resume::Auto) })
}

fn claim(view: &View, folder: String, resume: Resume) -> Open {
    let spec = json!(view.spec());
    Open {
        folder,
        resume,
        owner: stored::owner(view),
        rivals: view.rivals.iter().map(|rival| rival.uid.clone()).collect(),
        identity: fingerprint::identity(&view.experiment.name_any(), &spec),
        spec,
        seed: view.seed(),
        revision: (resume == Resume::IfUnchanged).then(|| view.observed_revision().map(Box::new)).flatten(),
        incarnation: None,
        reserved: false,
    }
}

/// Agents of version 1 know no audit, and drop a claim's newer fields when they repeat it in their answer.
///
/// An audit is not wanted meanwhile. So nothing keeps their pods once they are idle, and a newer one takes their place.
pub fn has_only_old_leads(view: &View) -> bool {
    let reachable = view.groups().into_iter().filter(Group::is_reachable);
    reachable.filter_map(|group| Some(group.link()?.version)).max().is_some_and(|version| version < 2)
}

/// An older Experiment that has yet to open the same folder. It has the first right, however slow its pods are.
fn elder(view: &View) -> Option<&str> {
    view.rivals.iter().find_map(|rival| if let Standing::Ahead(name) = &rival.standing { Some(&**name) } else { None })
}

/// There is no need to wait where the next free folder will do.
fn awaited_elder(view: &View) -> Option<&str> {
    let never_resumes = view.spec().storage.as_ref()?.resume == Resume::Never;
    elder(view).filter(|_| !never_resumes || has_only_old_leads(view))
}

pub fn outcome(view: &View) -> Option<&Outcome> {
    // A claim holds the whole spec, which is costly to build for nothing.
    view.task_reports().next()?;
    view.outcome_of(&task(view)?)
}

/// Why the folder can't be had with this spec, or can be had no longer.
pub fn conflict(view: &View) -> Option<Obstacle> {
    if let (Some(folder), Some(owner)) = (&view.status().folder, &view.status().store.displaced_by) {
        let message = format!(
            "the Experiment {owner} has taken over the folder {folder}, with its checkpoints; \
             to go on here, delete this Experiment, and apply it with another storage.path or once that one has gone"
        );
        return Some(Obstacle::new("FolderLost", message));
    }
    if view.is_open() {
        return None;
    }
    // The pods that found it have gone since, so the condition is the memory, until the spec changes.
    if let Some(cause) = view.remembered(FOLDER_CONFLICT) {
        return Some(Obstacle::new(FOLDER_CONFLICT, cause));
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

/// A deleted Experiment of this installation still has the folder. That is the usual course of a delete and an apply.
pub fn departing_owner(view: &View) -> Option<&Owner> {
    let Outcome::Held(owner) = outcome(view).filter(|_| !view.is_open())? else { return None };
    let since = view.status().start_time.as_ref();
    let is_overdue = since.is_some_and(|since| view.now.duration_since(since.0) > PREDECESSOR_PATIENCE);
    (owner.installation == view.installation.id && !is_overdue).then_some(owner)
}

/// Why the folder can't be had just yet.
pub fn delay(view: &View) -> Option<Obstacle> {
    if let Some(elder) = awaited_elder(view) {
        let message = format!(
            "waiting for the older Experiment {elder}, which has yet to open the folder {}; \
             mend or delete that one, choose another storage.path, or set storage.resume to Never",
            view.experiment.folder()?
        );
        return Some(Obstacle::new("FolderReserved", message));
    }
    let Outcome::Held(owner) = outcome(view).filter(|_| departing_owner(view).is_none())? else { return None };
    let (folder, owner) = (view.experiment.folder()?, &owner.name);
    let message = format!(
        "the folder {folder} is in use by another Experiment {owner}; \
         waiting for its pods to go or its heartbeat to stop"
    );
    Some(Obstacle::new("FolderInUse", message))
}
