//! Which trial runs on which worker group, and which must make room.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cultivar_api::{Trial, Worker};
use cultivar_protocol::control::VERSION;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    halt,
    scheduling::barrier,
    step::{Edit, Step},
    usage,
};
use crate::{
    view::{Group, PodExt, Start, TrialExt, View},
    worker_pod::Variant,
};

/// Trials that want a group, now or after a back-off. The least trained come first.
pub fn unplaced(view: &View) -> Vec<&Arc<Trial>> {
    let wants_group =
        |trial: &Trial| trial.worker().is_none() && !barrier::is_waiting(view, trial) && !trial.is_to_stop();
    let mut trials: Vec<_> = view.live_trials().filter(|trial| wants_group(trial)).collect();
    trials.sort_by_cached_key(|trial| (trial.decisions(), view.ordinal(trial)));
    trials
}

/// Those that could make progress now.
fn queue(view: &View) -> impl Iterator<Item = &Arc<Trial>> {
    unplaced(view).into_iter().filter(|trial| {
        let not_before = trial.state().restart.as_ref().and_then(|restart| restart.not_before.as_ref());
        not_before.is_none_or(|time| time.0 <= view.now)
    })
}

pub fn running(view: &View) -> impl Iterator<Item = &Arc<Trial>> {
    view.trials.iter().filter(|trial| trial.worker().is_some())
}

pub fn slots_taken(view: &View) -> usize {
    running(view).count() - view.queued().len()
}

pub fn start_on(view: &View, group: &Group, trial: &Trial) -> Option<Start> {
    let worker = Worker {
        group: group.name.to_owned(),
        lead_uid: group.lead()?.id().to_owned(),
        setup: view.compiled.setup.clone(),
        iteration_limit: view.spec().iteration_limit(),
        meter: Some(usage::meter(view, group)),
    };
    let (revision, protocol_version) = (group.revision(), group.protocol_version());
    Some(Start { worker, parameters: Some(trial.parameters().clone()), revision, protocol_version })
}

/// The slots that are free, in the order in which they are filled.
pub struct Vacancies<'a> {
    view: &'a View,
    groups: Vec<(usize, Variant, Group<'a>)>,
    /// What `parallelism` allows.
    room: usize,
    /// A Trial of one of these names waits, to go on from what its namesake saves.
    departing: BTreeSet<&'a str>,
}

impl<'a> Vacancies<'a> {
    pub fn of(view: &'a View) -> Self {
        let room = if halt::is_active(view) { view.parallelism().saturating_sub(slots_taken(view)) } else { 0 };
        let mut groups: Vec<_> =
            view.groups().into_iter().map(|group| (group.free_slots(), group.variant(), group)).collect();
        groups.retain(|(free, ..)| *free > 0);
        // The fullest group first, so that one which isn't needed falls idle and can go.
        // Of equals the older, since the newer can take any trial.
        groups.sort_by_key(|(free, _, group)| (*free, group.protocol_version()));
        Self { view, groups, room, departing: view.departing() }
    }

    pub fn fill(&mut self, trial: &Trial) -> Option<Start> {
        if self.departing.contains(trial.name()) {
            return None;
        }
        let (room, wanted) = (self.room.checked_sub(1)?, self.view.variant(trial));
        let needed = self.view.protocol_needed(trial);
        let suitable =
            || self.groups.iter().enumerate().filter(|(_, (free, variant, _))| *free > 0 && *variant == wanted);
        let Some((position, _)) = suitable().find(|(_, (.., group))| !group.is_older_than(needed)) else {
            // An older agent's group must fall idle to be replaced, so the trials behind this one keep out of it.
            let (emptiest, _) = suitable().next_back()?;
            if !self.view.groups().iter().any(Group::is_starting) {
                self.groups.remove(emptiest);
            }
            return None;
        };
        let (free, _, group) = &mut self.groups[position];
        (*free, self.room) = (*free - 1, room);
        start_on(self.view, group, trial)
    }

    pub fn is_full(&self, group: &Group) -> bool {
        self.groups.iter().all(|(free, _, other)| *free == 0 || other.name != group.name)
    }
}

pub fn assign(view: &View) -> Vec<Step> {
    let queue: Vec<_> = queue(view).collect();
    if !view.is_open() || (queue.is_empty() && view.trials.iter().all(|trial| trial.status.is_some())) {
        return Vec::new();
    }
    let mut vacancies = Vacancies::of(view);
    let placed =
        queue.into_iter().filter_map(|trial| Some((trial.name(), start(view, trial, vacancies.fill(trial)?)?)));
    let mut steps: BTreeMap<_, _> = placed.collect();
    for trial in view.trials.iter().filter(|trial| trial.status.is_none()) {
        let mut edit = Edit::of(trial);
        let status = edit.trial.state_mut();
        "waiting for a worker group".clone_into(&mut status.message);
        status.parameters = Some(trial.spec.parameters.clone());
        status.protocol_version = view.protocol_needed(trial);
        steps.entry(trial.name()).or_insert_with(|| edit.into_step().expect("it has gained a status"));
    }
    steps.into_values().collect()
}

fn start(view: &View, trial: &Arc<Trial>, start: Start) -> Option<Step> {
    let mut edit = Edit::of(trial);
    start.apply(&mut edit.trial);
    edit.trial.state_mut().start_time.get_or_insert(Time(view.now));
    edit.into_step()
}

/// Those of the queue that no starting group is about to take. Making room for the others would only cost a restart.
fn left_waiting(view: &View) -> Vec<&Arc<Trial>> {
    let starting = view.groups().iter().filter(|group| group.is_starting()).count();
    queue(view).skip(starting * view.spec().workers.trials_per_group as usize).collect()
}

/// The idle groups that stand where a newer agent is needed: one for each trial that is left waiting for such.
pub fn outgrown(view: &View) -> BTreeSet<&str> {
    let mut idle = view.groups();
    idle.retain(|group| group.is_older_than(Some(VERSION)) && group.trials.is_empty() && group.free_slots() > 0);
    if idle.is_empty() {
        return BTreeSet::new();
    }
    let make_way = |trial: &Arc<Trial>| {
        let (needed, variant) = (view.protocol_needed(trial), view.variant(trial));
        let position = idle.iter().position(|group| group.is_older_than(needed) && group.variant() == variant)?;
        Some(idle.remove(position).name)
    };
    left_waiting(view).into_iter().filter_map(make_way).collect()
}

/// The running trials that should save and give up their group.
pub fn leavers(view: &View) -> BTreeSet<&str> {
    if !halt::is_active(view) {
        return running(view).map(|trial| trial.name()).collect();
    }
    let (ending, staying): (Vec<_>, Vec<_>) =
        running(view).partition(|trial| trial.is_to_stop() || trial.is_edited() || trial.record().held);
    let (mut waiting, mut working): (Vec<_>, Vec<_>) = staying.into_iter().partition(|trial| trial.entry().is_some());
    // A member at the barrier yields to one that has no group, or the round could never be complete.
    waiting.sort_by_key(|trial| (!trial.record().joining, trial.state().checkpoint.is_none()));
    waiting.truncate(if waiting.is_empty() { 0 } else { left_waiting(view).len() });
    if barrier::takes_turns_unasked(view) {
        let mut fresh: Vec<_> = working.iter().filter(|trial| trial.state().iteration == trial.decided_at()).collect();
        fresh.sort_by_key(|trial| Reverse(trial.decisions()));
        let ahead =
            fresh.into_iter().zip(left_waiting(view)).filter(|(trial, next)| trial.decisions() > next.decisions());
        waiting.extend(ahead.map(|(trial, _)| *trial));
    }
    // After `parallelism` is lowered the last ones make way, once they have shown that they can save. The choice must
    // not depend on who has saved so far, because an order to leave can't be taken back.
    let queued = view.queued();
    working.retain(|trial| !queued.contains(trial.name()));
    let excess = working.len().saturating_sub(view.parallelism());
    let excess = working.into_iter().rev().take(excess).filter(|trial| trial.state().checkpoint.is_some());
    ending.into_iter().chain(waiting).chain(excess).chain(misplaced(view)).map(|trial| trial.name()).collect()
}

/// Those whose new parameters need other pods than they are in, and those for which their group has no slot.
fn misplaced(view: &View) -> Vec<&Arc<Trial>> {
    let groups = view.groups().into_iter().filter(Group::is_current);
    let strangers = groups.flat_map(|group| {
        let (variant, queued, mut overbooked) = (group.variant(), group.queued(), group.overbooked());
        overbooked.retain(|trial| queued.iter().all(|other| other.name() != trial.name()));
        group.trials.into_iter().filter(move |trial| view.variant(trial) != variant).chain(overbooked)
    });
    strangers.collect()
}
