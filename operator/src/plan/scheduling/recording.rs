//! Puts the clones of paused members in the store, before their round is released.
//!
//! A member with a run is recorded by its lead. One without would be a clone only in its Trial until it got a slot, while
//! the store already showed the others past the round. A resume would then find no clone to make, and no checkpoint
//! pinned to make it from.

use std::sync::Arc;

use cultivar_api::Trial;
use cultivar_model::{Keep, StoredTrial, TrialReport};
use cultivar_protocol::store_task::{Outcome, Settlement, StoreTask, batch_length};

use crate::view::{TrialExt, View, stored};

fn paused_clones(view: &View) -> impl Iterator<Item = &Arc<Trial>> {
    let is_paused_clone = |trial: &Trial| trial.written_clone().is_some() && trial.worker().is_none();
    view.live_trials().filter(move |trial| is_paused_clone(trial) && trial.entry().is_some() && !trial.is_to_stop())
}

pub fn task(view: &View) -> Option<StoreTask> {
    let mut records: Vec<_> = paused_clones(view).map(|trial| record(view, trial)).collect();
    records.truncate(batch_length(records.iter().map(|record| &record.stored)));
    (!records.is_empty()).then_some(StoreTask::Settle(records))
}

fn record(view: &View, trial: &Trial) -> Settlement {
    let (name, run) = (trial.name().to_owned(), view.run(trial.state().run));
    // It stands in for the last run's ending, if the store has one. The record has that run's progress.
    let report = Some(TrialReport::left(name.clone(), String::new(), run));
    let stored =
        StoredTrial { trial: name, run, record: stored::record_of(view, trial), report, ended_by_itself: false };
    Settlement { run, keep: Keep { best: 0, latest: u32::MAX }, holds: Vec::new(), stored }
}

/// Those of `due` that may leave their round: all once every paused clone is in the store, and until then those that are.
pub fn may_leave<'a>(view: &View, mut due: Vec<&'a Arc<Trial>>) -> Vec<&'a Arc<Trial>> {
    let Some(task @ StoreTask::Settle(records)) = &task(view) else { return due };
    if !matches!(view.outcome_of(task), Some(Outcome::Done | Outcome::Found(_))) {
        return Vec::new();
    }
    if records.len() < paused_clones(view).count() {
        due.retain(|trial| records.iter().any(|record| record.stored.trial == trial.name()));
    }
    due
}
