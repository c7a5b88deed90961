//! Which chore the store needs, and what the leads have done about it.

use cultivar_api::Trial;
use cultivar_protocol::{
    Keep,
    chore::{Chore, ChoreReport, Outcome, Settlement, StoredTrial},
};

use super::{Edit, Step, holds, opening, reclaim, scheduling};
use crate::view::{Group, TrialExt, View};

/// Keeps a message small, and lets finished work be recorded while more is done.
const SETTLEMENTS_AT_ONCE: usize = 32;

pub fn wanted(view: &View) -> Option<Chore> {
    if view.is_deleted() {
        return reclaim::chore(view);
    }
    if !view.is_open() {
        return opening::chore(view);
    }
    opening::chore(view).or_else(|| scheduling::replay::chore(view)).or_else(|| settle(view))
}

fn settle(view: &View) -> Option<Chore> {
    let donors = holds::clone_sources(view);
    let due = view
        .trials
        .iter()
        .filter(|trial| trial.is_unsettled() && donors.iter().all(|source| source.trial != trial.name()));
    let settlements: Vec<_> = due.take(SETTLEMENTS_AT_ONCE).map(|trial| settlement(view, trial)).collect();
    (!settlements.is_empty()).then_some(Chore::Settle(settlements))
}

/// A group made from an earlier spec may have looked in another store, so only current ones are heard.
pub fn reports(view: &View) -> impl Iterator<Item = &ChoreReport> {
    view.groups().into_iter().filter(Group::is_current).filter_map(|group| group.report()?.chore.as_ref())
}

pub fn outcome_of<'a>(view: &'a View, chore: &Chore) -> Option<&'a Outcome> {
    let outcomes = reports(view).filter(|report| report.chore == *chore).map(|report| &report.outcome);
    // A lead that no longer has the chore still shows its last try.
    outcomes.min_by_key(|outcome| matches!(outcome, Outcome::Failed(_) | Outcome::Held(_)))
}

/// Why the chore that is wanted now keeps failing.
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
        keep: if discarded { Keep { best: 0, latest: 0 } } else { holds::policy(view) },
        holds: trial.named_checkpoints().map(|checkpoint| checkpoint.id).collect(),
        stored: StoredTrial {
            trial: trial.name().to_owned(),
            run,
            // Still unsettled: it is written before the deletions, which a resume may find unfinished.
            record: opening::record_of(trial),
            report: None,
            ended_by_itself: false,
        },
    }
}

pub fn record_settled(view: &View) -> Vec<Step> {
    let done: Vec<&Settlement> = reports(view)
        .flat_map(|report| match report {
            ChoreReport { chore: Chore::Settle(settlements), outcome: Outcome::Done } => settlements.as_slice(),
            _ => &[],
        })
        .collect();
    // A trial that has changed since the chore was given needs another.
    let is_done =
        |trial: &Trial| done.iter().any(|done| done.stored.trial == trial.name() && **done == settlement(view, trial));
    let trials = view.trials.iter().filter(|trial| trial.is_unsettled() && is_done(trial));
    trials.filter_map(|trial| Edit { trial: settled(trial), ..Edit::of(trial) }.into_step()).collect()
}
