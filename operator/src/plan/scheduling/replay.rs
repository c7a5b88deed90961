//! Retrains one model on the schedule that a population found.
//!
//! A schedule can be longer than any object may be, so it is read from the store one stretch at a time.

use std::sync::Arc;

use cultivar_api::{Entry, Trial};
use cultivar_protocol::store_task::{Outcome, StoreTask};

use super::barrier;
use crate::{
    plan::step::{Edit, Event, Step},
    text::describe_changes,
    view::{TrialExt, View},
};

pub fn task(view: &View) -> Option<StoreTask> {
    view.live_trials().find_map(|trial| barrier::awaited_schedule(view, trial))
}

pub fn follow(view: &View) -> Vec<Step> {
    let change = |trial: &Arc<Trial>| {
        let Outcome::Schedule { params, until } = view.outcome_of(&barrier::awaited_schedule(view, trial)?)? else {
            return None;
        };
        let mut edit = Edit::of(trial);
        let last = Entry { checkpoint: None, ..trial.entry().cloned().unwrap_or_default() };
        if trial.decisions() > 0 {
            let changes = describe_changes(&view.typed(trial.parameters()), &view.typed(params));
            edit.announce(Event::normal(
                "Replayed",
                format!("going on from iteration {} with {changes}", last.iteration),
            ));
            // A process gets its parameters at its start.
            edit.trial.state_mut().run += 1;
        }
        edit.set_parameters(params.clone());
        edit.trial.state_mut().parameters = Some(params.clone());
        edit.trial.record_mut().next_change = *until;
        barrier::pass(&mut edit.trial, last);
        edit.into_step()
    };
    view.live_trials().filter_map(change).collect()
}
