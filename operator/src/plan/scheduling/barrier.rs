//! Where a trial waits for a scheduler, and how it arrives there and moves on.

use cultivar_api::{Entry, Trial};
use cultivar_protocol::{
    control::{Barrier, Due, Need},
    store_task::StoreTask,
};
use cultivar_tuning::scheduler::{self, Scheduler, Step};

use super::joining;
use crate::{
    plan::time::milliseconds,
    view::{TrialExt, View},
};

/// Where the trial must next wait.
pub fn next(view: &View, trial: &Trial) -> Option<Barrier> {
    let since = trial.decided_at();
    let (due, need) = match view.scheduler()? {
        Scheduler::Population(_) if trial.record().joining => (Due::Iteration(0), Need::Checkpoint),
        Scheduler::Population(population) => match population.next_decision(trial.decisions(), since) {
            scheduler::Due::Iteration(iteration) => (Due::Iteration(iteration), Need::Checkpoint),
            scheduler::Due::After(time) => (Due::TrainingTime { since, ms: milliseconds(time) }, Need::Checkpoint),
        },
        Scheduler::Pruner(pruner) => {
            (Due::Iteration(pruner.next_decision(view.seed(), view.ordinal(trial), since)?), Need::Score)
        }
        Scheduler::Replay { .. } => (Due::Iteration(trial.record().next_change?), Need::Checkpoint),
    };
    Some(Barrier { number: trial.decisions() + 1, due, need })
}

/// The trial can't train until a decision has been taken.
pub fn is_waiting(view: &View, trial: &Trial) -> bool {
    trial.entry().is_some() || trial.record().held || awaited_schedule(view, trial).is_some()
}

/// Freezes the trial's arrival at its barrier.
pub fn enter(view: &View, trial: &mut Trial, entry: Entry, can_pause: bool) {
    if trial.record().joining && trial.state().message.is_empty() {
        trial.state_mut().message = joining::message(trial.decisions());
    }
    if trial.entry().is_some() || trial.state().stop_reason.is_some() || trial.record().held {
        return;
    }
    if let (Some(Scheduler::Population(population)), Some(search)) = (view.scheduler(), view.search()) {
        let step = Step {
            from: trial.decided_at(),
            to: entry.iteration,
            score_before: trial.record().last.as_ref().and_then(|last| last.score),
            score_after: entry.score,
            params: view.typed(trial.parameters()),
        };
        let mut trail = trial.record().trail();
        population.record(search.space(), &mut trail, step);
        trial.record_mut().set_trail(trail);
    }
    if let Some(assessment) = trial.state().assessment.clone() {
        trial.record_mut().assess(assessment);
    }
    let record = trial.record_mut();
    (record.entry, record.cannot_pause) = (Some(entry), view.spec().promotes() && !can_pause);
}

/// Moves the trial's barrier on. It stands at `last`, whose checkpoint stays pinned if it has one.
pub fn pass(trial: &mut Trial, last: Entry) {
    let record = trial.record_mut();
    (record.decisions, record.last, record.entry) = (record.decisions + 1, Some(last), None);
    let has_joined = std::mem::take(&mut record.joining);
    let status = trial.state_mut();
    if has_joined {
        status.message.clear();
    }
    // A clone may go back in iterations, so a decision is progress too.
    status.stall = None;
    if status.worker.is_none() && status.restart.is_none() {
        "waiting for its turn".clone_into(&mut status.message);
    }
}

/// The store task that finds a replay's next parameters, if it waits for them.
pub fn awaited_schedule(view: &View, trial: &Trial) -> Option<StoreTask> {
    let Some(Scheduler::Replay { checkpoint }) = view.scheduler() else { return None };
    let iteration = if trial.decisions() == 0 { 0 } else { trial.entry()?.iteration };
    Some(StoreTask::ReadSchedule { checkpoint: checkpoint.clone(), iteration })
}

/// Under asynchronous rounds nobody waits at a barrier, so a trial that has just passed one gives way instead.
pub fn takes_turns_unasked(view: &View) -> bool {
    view.is_open() && matches!(view.scheduler(), Some(Scheduler::Population(population)) if !population.synchronous)
}
