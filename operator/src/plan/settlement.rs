//! Brings an ended trial's folder in line with its status: `trial.json`, and which checkpoints stay.

use std::sync::Arc;

use cultivar_api::Trial;
use cultivar_model::{CheckpointRef, Keep, StoredTrial};
use cultivar_protocol::store_task::{Outcome, Settlement, StoreTask, batch_length};

use super::{
    losses, pins,
    step::{Edit, Step},
};
use crate::view::{TrialExt, View, stored};

/// Keeps a message small, and lets finished work be recorded while more is done.
const SETTLEMENTS_AT_ONCE: usize = 32;

pub fn task(view: &View) -> Option<StoreTask> {
    let donors = pins::clone_sources(view);
    let due = view
        .trials
        .iter()
        .filter(|trial| trial.is_unsettled() && donors.iter().all(|source| source.trial != trial.name()));
    let mut settlements: Vec<_> = due.take(SETTLEMENTS_AT_ONCE).map(|trial| settlement(view, trial)).collect();
    settlements.truncate(batch_length(settlements.iter().map(|settlement| &settlement.stored)));
    (!settlements.is_empty()).then_some(StoreTask::Settle(settlements))
}

fn settlement(view: &View, trial: &Trial) -> Settlement {
    let run = view.run(trial.state().run);
    let discarded = trial.end().is_some_and(|end| end.discarded);
    // A person may still get the weights out of one whose manifest is damaged.
    let unusable = trial.end().filter(|_| !discarded).into_iter().flat_map(|end| &end.unusable);
    let held = trial.named_checkpoints().chain(unusable.filter_map(|folder| CheckpointRef::from_folder(folder)));
    Settlement {
        run,
        keep: if discarded { Keep { best: 0, latest: 0 } } else { pins::policy(view) },
        holds: held.map(|checkpoint| checkpoint.id).collect(),
        stored: StoredTrial {
            trial: trial.name().to_owned(),
            run,
            // Still unsettled: it is written before the deletions, which a resume may find unfinished.
            record: stored::record_of(view, trial),
            report: None,
            ended_by_itself: false,
        },
    }
}

pub fn record(view: &View) -> Vec<Step> {
    let (mut done, mut lost) = (Vec::<&Settlement>::new(), Vec::new());
    for report in view.task_reports() {
        let StoreTask::Settle(settlements) = &report.chore else { continue };
        match &report.outcome {
            Outcome::Done => {}
            Outcome::Found(findings) => lost.extend(&findings.losses),
            _ => continue,
        }
        done.extend(settlements);
    }
    // A trial that has changed since the store task was given needs another.
    let is_done =
        |trial: &Trial| done.iter().any(|done| done.stored.trial == trial.name() && **done == settlement(view, trial));
    let trials = view.trials.iter().filter(|trial| trial.is_unsettled() && is_done(trial));
    let settle = |trial: &Arc<Trial>| {
        let mut edit = Edit::of(trial);
        edit.trial.state_mut().end.as_mut()?.unsettled = false;
        edit.trial.state_mut().cut_off = false;
        for loss in lost.iter().filter(|loss| loss.trial == trial.name()) {
            losses::note_lost_output(&mut edit, &loss.cause);
        }
        edit.into_step()
    };
    trials.filter_map(settle).collect()
}
