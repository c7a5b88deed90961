//! A member that is added to a synchronous population joins its present round, so that nobody waits for it to catch up.
//!
//! ```text
//! enrolled in the round ──> a first run, whose barrier is at iteration 0 ──> the round clones it
//! ```
//!
//! That run starts no process. It is there to look in the folder, since the Trial may be a deleted one's namesake.

use std::sync::Arc;

use cultivar_api::Trial;
use cultivar_tuning::scheduler::Scheduler;

use crate::{
    plan::step::{Edit, Event, Step},
    view::{TrialExt, View},
};

/// Also moves a newcomer whose round has passed, as at a resume, or has no member left.
pub fn enrol(view: &View) -> Vec<Step> {
    if !view.is_open() || !matches!(view.scheduler(), Some(Scheduler::Population(it)) if it.synchronous) {
        return Vec::new();
    }
    let trials = view.live_trials().filter(|trial| !trial.is_to_stop());
    let (newcomers, members): (Vec<_>, Vec<_>) =
        trials.partition(|trial| trial.record().joining || trial.state().run == 0);
    let passed = members.iter().map(|trial| trial.decisions()).max().unwrap_or_default();
    let enrol = |trial: &Arc<Trial>| {
        let mut edit = Edit::of(trial);
        let record = edit.trial.record_mut();
        (record.decisions, record.joining, record.entry) = (passed, passed > 0, None);
        let status = edit.trial.state_mut();
        status.parameters = Some(trial.parameters().clone());
        status.protocol_version = view.protocol_needed(trial);
        status.message = if passed > 0 { message(passed) } else { "waiting for its turn".to_owned() };
        if passed == 0 {
            edit.announce(not_cloned("no other member has a round ahead of it"));
        }
        edit.into_step()
    };
    let is_out_of_step = |trial: &&Arc<Trial>| trial.decisions() != passed && trial.written_clone().is_none();
    newcomers.into_iter().filter(is_out_of_step).filter_map(enrol).collect()
}

/// It stands at its round with nothing of its own.
pub fn is_newcomer(trial: &Trial) -> bool {
    trial.record().joining && trial.entry().is_some_and(|entry| entry.iteration == 0)
}

pub fn message(rounds_passed: u64) -> String {
    format!("waiting for round {}, which it joins as a clone", rounds_passed + 1)
}

pub fn not_cloned(why: &str) -> Event {
    Event::normal("NotCloned", format!("it was added late, and trains from the start because {why}"))
}
