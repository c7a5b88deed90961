//! Which store task the store needs, and what the leads have done about it.

use cultivar_api::Trial;
use cultivar_protocol::{
    Keep,
    store_task::{Outcome, Settlement, StoreTask, StoreTaskReport, StoredTrial},
};

use super::{Edit, Step, pins, reclaim, resume, scheduling};
use crate::view::{Group, TrialExt, View};

/// Keeps a message small, and lets finished work be recorded while more is done.
const SETTLEMENTS_AT_ONCE: usize = 32;

pub fn wanted(view: &View) -> Option<StoreTask> {
    if view.is_deleted() {
        return reclaim::task(view);
    }
    if !view.is_open() {
        return resume::task(view);
    }
    resume::task(view).or_else(|| scheduling::replay::task(view)).or_else(|| settle(view))
}

fn settle(view: &View) -> Option<StoreTask> {
    let donors = pins::clone_sources(view);
    let due = view
        .trials
        .iter()
        .filter(|trial| trial.is_unsettled() && donors.iter().all(|source| source.trial != trial.name()));
    let settlements: Vec<_> = due.take(SETTLEMENTS_AT_ONCE).map(|trial| settlement(view, trial)).collect();
    (!settlements.is_empty()).then_some(StoreTask::Settle(settlements))
}

/// A group made from an earlier spec may have looked in another store, so only current ones are heard.
pub fn reports(view: &View) -> impl Iterator<Item = &StoreTaskReport> {
    view.groups().into_iter().filter(Group::is_current).filter_map(|group| group.report()?.chore.as_ref())
}

pub fn outcome_of<'a>(view: &'a View, task: &StoreTask) -> Option<&'a Outcome> {
    let outcomes = reports(view).filter(|report| report.chore == *task).map(|report| &report.outcome);
    // A lead that no longer has the store task still shows its last try.
    outcomes.min_by_key(|outcome| matches!(outcome, Outcome::Failed(_) | Outcome::Held(_)))
}

/// Why the store task that is wanted now keeps failing.
pub fn failure(view: &View) -> Option<&str> {
    match outcome_of(view, &wanted(view)?)? {
        Outcome::Failed(cause) => Some(cause),
        _ => None,
    }
}

fn settled(trial: &Trial) -> Trial {
    let mut trial = trial.clone();
    if let Some(end) = &mut trial.state_mut().end {
        end.unsettled = false;
    }
    trial
}

fn settlement(view: &View, trial: &Trial) -> Settlement {
    let run = view.run(trial.state().run);
    let discarded = trial.end().is_some_and(|end| end.discarded);
    Settlement {
        run,
        keep: if discarded { Keep { best: 0, latest: 0 } } else { pins::policy(view) },
        holds: trial.named_checkpoints().map(|checkpoint| checkpoint.id).collect(),
        stored: StoredTrial {
            trial: trial.name().to_owned(),
            run,
            // Still unsettled: it is written before the deletions, which a resume may find unfinished.
            record: resume::record_of(trial),
            report: None,
            ended_by_itself: false,
        },
    }
}

pub fn record_settled(view: &View) -> Vec<Step> {
    let done: Vec<&Settlement> = reports(view)
        .flat_map(|report| match report {
            StoreTaskReport { chore: StoreTask::Settle(settlements), outcome: Outcome::Done } => settlements.as_slice(),
            _ => &[],
        })
        .collect();
    // A trial that has changed since the store task was given needs another.
    let is_done =
        |trial: &Trial| done.iter().any(|done| done.stored.trial == trial.name() && **done == settlement(view, trial));
    let trials = view.trials.iter().filter(|trial| trial.is_unsettled() && is_done(trial));
    trials.filter_map(|trial| Edit { trial: settled(trial), ..Edit::of(trial) }.into_step()).collect()
}
