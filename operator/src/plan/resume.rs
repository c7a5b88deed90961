//! Before any Trial is made: record the folder that was claimed, and bring back the trials that it already holds.

use cultivar_api::{ExperimentStatus, StoreStatus};
use cultivar_model::StoredTrial;
use cultivar_protocol::{control::Notice, store_task::Outcome};

use super::{
    audit,
    claim::{UNFENCED, conflict, metric, outcome},
    recall,
    step::{Edit, Event, Step, Write},
    usage,
};
use crate::{
    text::count,
    view::{TrialExt, View},
};

pub fn open_folder(view: &View) -> Vec<Step> {
    if view.status().incarnation.is_some() || view.spec_error().is_some() {
        return Vec::new();
    }
    let (folder, incarnation, seed, unfenced, mended, warnings) = match outcome(view) {
        _ if view.spec().storage.is_none() => (None, 1, view.seed(), false, None, Vec::new()),
        Some(Outcome::Opened { folder, incarnation, seed, unfenced, mended, warnings }) => {
            (Some(folder.clone()), *incarnation, *seed, *unfenced, mended.as_ref(), warnings.clone())
        }
        _ => return Vec::new(),
    };
    let place = match &folder {
        Some(folder) => format!("in the folder {folder}"),
        None => "with no storage".to_owned(),
    };
    let started = Event::normal("Started", format!("{} {place}, seed {seed}", count(view.uncreated_count(), "trial")));
    let resuming = incarnation > 1;
    let retold = warnings.iter().map(|it| Event::warning(&it.reason, format!("before the resume: {}", it.message)));
    let retold: Vec<_> = retold.collect();
    let status = ExperimentStatus {
        folder,
        incarnation: Some(incarnation),
        seed: Some(seed),
        stored_metric: metric(view).filter(|_| view.spec().storage.is_some()),
        resuming_after: resuming.then(String::new),
        warnings: [warnings, view.status().warnings.clone()].concat(),
        store: StoreStatus { unfenced, ..view.status().store.clone() },
        ..view.status().clone()
    };
    let events = [
        (!resuming).then_some(started),
        unfenced.then(|| Event::warning("StoreUnfenced", UNFENCED)),
        mended.map(|cause| {
            Event::warning(Notice::STORE_DAMAGED, format!("{cause}, so it has been rebuilt from the trials' records"))
        }),
    ];
    vec![Step {
        write: Some(Write::SetStatus(Box::new(status))),
        events: events.into_iter().flatten().chain(retold).collect(),
    }]
}

pub fn record_correction(view: &View) -> Vec<Step> {
    // Any answer will do: a folder that another Experiment has taken over is not this one's to correct.
    if !view.is_open() || outcome(view).is_none_or(|outcome| matches!(outcome, Outcome::Failed(_))) {
        return Vec::new();
    }
    vec![Write::SetStatus(Box::new(ExperimentStatus { stored_metric: metric(view), ..view.status().clone() })).into()]
}

fn page(view: &View) -> Option<(&[StoredTrial], Option<&String>)> {
    match outcome(view)? {
        Outcome::Trials { trials, next } if conflict(view).is_none() => Some((trials, next.as_ref())),
        _ => None,
    }
}

pub fn restore_trials(view: &View) -> Vec<Step> {
    let restore = |stored: &StoredTrial| {
        let trial = recall::restored(view, stored)?;
        let warning = recall::warning(stored, &trial);
        let stray = || view.strays.iter().find(|stray| stray.name() == stored.trial);
        let step = match view.trial(&stored.trial).or_else(stray) {
            None => Write::RestoreTrial(Box::new(trial)).into(),
            // The operator stopped between the create and the status, or a person applied the Trial again.
            Some(bare) if bare.status.is_none() => {
                let mut edit = Edit::of(bare);
                edit.trial.metadata.owner_references = trial.metadata.owner_references;
                (edit.trial.spec, edit.trial.status) = (trial.spec, trial.status);
                edit.into_step()?
            }
            Some(_) => return None,
        };
        Some(Step { events: warning.into_iter().flat_map(|event| event.on_both(&stored.trial)).collect(), ..step })
    };
    page(view).into_iter().flat_map(|(trials, _)| trials).filter_map(restore).collect()
}

pub fn turn_page(view: &View) -> Vec<Step> {
    let Some((_, next)) = page(view) else { return Vec::new() };
    let unfinished = view.live_trials().count() as u64;
    let note = format!(
        "found {} and {unfinished} unfinished in the folder {}",
        count(view.counts().total - unfinished, "finished trial"),
        view.status().folder.as_deref().unwrap_or_default()
    );
    let events = Vec::from_iter(next.is_none().then(|| Event::normal("Resumed", note)));
    let mut status = ExperimentStatus { resuming_after: next.cloned(), ..view.status().clone() };
    if next.is_none() {
        // The records name the checkpoints that there were when they were written.
        (status.store.audit, status.store.unaudited) = (Some(audit::begin(view)), true);
        status.usage = usage::inherited(view);
    }
    vec![Step { write: Some(Write::SetStatus(Box::new(status))), events }]
}
