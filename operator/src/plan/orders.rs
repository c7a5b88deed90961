//! What each agent should be told, given that the Trials are as the view has them.

use std::collections::BTreeSet;

use cultivar_api::Trial;
use cultivar_protocol::{
    CheckpointRef, CloneEntry, Run,
    control::{Assignment, CloneOrder, Directive, Down, Orders},
};

use super::{pins, placement, scheduling::barrier, settings::settings, store_tasks, task_lead, tracking};
use crate::view::{PodExt, TrialExt, View, stored};

/// Messages by pod UID.
pub fn orders(view: &View) -> Vec<(String, Down)> {
    let groups = view.groups();
    let (leavers, sources, settings) = (placement::leavers(view), pins::clone_sources(view), settings(view));
    let task_lead = task_lead::choose(&groups);
    let tracker = tracking::group(view, &groups).map(|group| group.name);
    let mut messages = Vec::new();
    for group in &groups {
        let (Some(lead), Some(link)) = (group.lead(), group.link()) else { continue };
        if let Some(address) = &link.lead {
            messages.extend(group.pods[1..].iter().map(|pod| (pod.id().to_owned(), Down::Lead(address.clone()))));
        }
        let Some(report) = group.explained_report() else { continue };
        let reported = report.trials.iter().map(|run| run.trial.as_str());
        let trials: BTreeSet<&str> = reported.chain(group.trials.iter().map(|trial| trial.name())).collect();
        let does_tasks = task_lead == Some(group.name);
        let orders = Orders {
            acknowledged: report.sequence,
            settings: settings.clone(),
            assignments: group
                .trials
                .iter()
                .map(|trial| assignment(view, trial, leavers.contains(trial.name())))
                .collect(),
            holds: pins::of_trials(view, &trials, &sources),
            heartbeat: (does_tasks && settings.folder.is_some() && !view.is_deleted()).then(|| view.uid().to_owned()),
            chore: (does_tasks && !task_lead::is_too_old(view, group)).then(|| store_tasks::due(view)).flatten(),
            tracking: (tracker == Some(group.name)).then(|| tracking::order(view)).flatten(),
        };
        messages.push((lead.id().to_owned(), Down::Orders(Box::new(orders))));
    }
    messages
}

fn assignment(view: &View, trial: &Trial, leave: bool) -> Assignment {
    let status = trial.state();
    let paused = || (status.iteration > 0).then(|| "it was paused before it could save".to_owned());
    Assignment {
        trial: trial.name().to_owned(),
        uid: trial.metadata.uid.clone().unwrap_or_default(),
        run: view.run(status.run),
        params: view.typed(trial.parameters()),
        seed: cultivar_tuning::trial_seed(view.seed(), view.ordinal(trial)),
        clone: clone_order(trial),
        lineage: lineage(view, trial),
        barrier: barrier::next(view, trial),
        directive: if leave { Directive::Leave } else { Directive::Continue },
        reached: status.iteration,
        restart_cause: status.restart.as_ref().map(|restart| restart.cause.clone()).or_else(paused),
        record: stored::record_of(view, trial),
    }
}

fn clone_order(trial: &Trial) -> Option<CloneOrder> {
    let clone = trial.unsaved_clone().and(trial.unfinished_clone())?;
    Some(CloneOrder {
        source: CheckpointRef::from_folder(&clone.source)?,
        since: Run { incarnation: clone.incarnation, number: clone.run + 1 },
    })
}

fn lineage(view: &View, trial: &Trial) -> Option<CloneEntry> {
    let clone = trial.spec.clone.as_ref().filter(|_| trial.written_clone().is_none())?;
    // It was put on record with the values that it began with, and an edit must not write over them.
    if clone.abandoned.is_none() && trial.state().edit.is_some_and(|edit| edit.run > clone.run) {
        return None;
    }
    Some(CloneEntry {
        after: Run { incarnation: clone.incarnation, number: clone.run },
        iteration: clone.iteration,
        score: clone.score,
        previous_parameters: view.typed(&clone.previous_parameters),
        donor: CheckpointRef::from_folder(&clone.source)?,
        donor_iteration: clone.donor_iteration,
        donor_score: clone.donor_score,
        donor_parameters: view.typed(&clone.donor_parameters),
        parameters: view.typed(if clone.abandoned.is_some() { &clone.previous_parameters } else { trial.parameters() }),
        abandoned: clone.abandoned.clone(),
    })
}
