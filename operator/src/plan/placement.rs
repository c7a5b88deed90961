//! Which trial runs on which worker group, and which must make room.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use cultivar_api::{Trial, TrialPhase, Worker};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Edit, Step, halt, scheduling};
use crate::view::{Group, PodExt, TrialExt, View};

/// Trials that could make progress if they had a group. The least trained come first.
fn queue(view: &View) -> Vec<&Arc<Trial>> {
    let backing_off = |trial: &Trial| {
        let not_before = trial.state().restart.as_ref().and_then(|restart| restart.not_before.as_ref());
        not_before.is_some_and(|time| time.0 > view.now)
    };
    let mut queue: Vec<_> = view
        .live_trials()
        .filter(|trial| {
            trial.worker().is_none()
                && !scheduling::is_waiting(view, trial)
                && !trial.is_to_stop()
                && !backing_off(trial)
        })
        .collect();
    queue.sort_by_cached_key(|trial| (trial.decisions(), view.ordinal(trial)));
    queue
}

fn running(view: &View) -> impl Iterator<Item = &Arc<Trial>> {
    view.trials.iter().filter(|trial| trial.worker().is_some())
}

pub fn assign(view: &View) -> Vec<Step> {
    if !view.is_open() {
        return Vec::new();
    }
    let room = if halt::is_active(view) { view.parallelism().saturating_sub(running(view).count()) } else { 0 };
    let groups = view.groups();
    let pairs: Vec<_> = queue(view).into_iter().zip(groups.iter().filter(|group| group.is_free())).take(room).collect();
    let unplaced = |trial: &&Arc<Trial>| pairs.iter().all(|(placed, _)| placed.name() != trial.name());
    let newcomers = view.trials.iter().filter(|trial| trial.status.is_none()).filter(unplaced).filter_map(|trial| {
        let mut edit = Edit::of(trial);
        "waiting for a worker group".clone_into(&mut edit.trial.state_mut().message);
        edit.into_step()
    });
    pairs.iter().filter_map(|(trial, group)| start(view, trial, group)).chain(newcomers).collect()
}

fn start(view: &View, trial: &Arc<Trial>, group: &Group) -> Option<Step> {
    let mut edit = Edit::of(trial);
    let status = edit.trial.state_mut();
    status.phase = TrialPhase::Running;
    status.message.clear();
    status.run += 1;
    if status.attempts == 0 || status.restart.is_some() {
        status.attempts += 1;
    }
    status.start_time.get_or_insert(Time(view.now));
    status.worker = Some(Worker {
        group: group.name.to_owned(),
        lead_uid: group.lead()?.id().to_owned(),
        setup: view.compiled.setup.clone(),
        iteration_limit: view.spec().iteration_limit(),
    });
    edit.into_step()
}

/// Those of the queue that no starting group is about to take. Making room for the others would only cost a restart.
fn left_waiting(view: &View) -> Vec<&Arc<Trial>> {
    let starting = view.groups().iter().filter(|group| group.is_starting()).count();
    queue(view).into_iter().skip(starting).collect()
}

/// The running trials that should save and give up their group.
pub fn leavers(view: &View) -> BTreeSet<&str> {
    if !halt::is_active(view) {
        return running(view).map(|trial| trial.name()).collect();
    }
    let (stopped, staying): (Vec<_>, Vec<_>) = running(view).partition(|trial| trial.is_to_stop());
    let (mut waiting, working): (Vec<_>, Vec<_>) = staying.into_iter().partition(|trial| trial.entry().is_some());
    // A member at the barrier yields to one that has no group, or the round could never be complete.
    waiting.sort_by_key(|trial| trial.state().checkpoint.is_none());
    waiting.truncate(if waiting.is_empty() { 0 } else { left_waiting(view).len() });
    if scheduling::cloning::takes_turns_unasked(view) {
        let mut fresh: Vec<_> = working.iter().filter(|trial| trial.state().iteration == trial.decided_at()).collect();
        fresh.sort_by_key(|trial| Reverse(trial.decisions()));
        let ahead =
            fresh.into_iter().zip(left_waiting(view)).filter(|(trial, next)| trial.decisions() > next.decisions());
        waiting.extend(ahead.map(|(trial, _)| *trial));
    }
    // After `parallelism` is lowered the last ones make way, once they have shown that they can save. The choice must
    // not depend on who has saved so far, because an order to leave can't be taken back.
    let excess = working.len().saturating_sub(view.parallelism());
    let excess = working.into_iter().rev().take(excess).filter(|trial| trial.state().checkpoint.is_some());
    stopped.into_iter().chain(waiting).chain(excess).map(|trial| trial.name()).collect()
}
