//! Where trials are over in a moment, each slot has its next trial ready, and doesn't idle while the operator writes.

use std::sync::Arc;

use cultivar_api::{Reuse, Trial};
use cultivar_protocol::control::VERSION;

use super::{placement, time::BRIEF};
use crate::view::{Group, Start, TrialExt, View};

/// A shorter search has nothing to gain.
const SUCCESSES_FIRST: u64 = 16;

/// How many trials each group may still have queued.
pub struct Places<'a> {
    view: &'a View,
    groups: Vec<(usize, Group<'a>)>,
}

impl<'a> Places<'a> {
    /// Asked only where trials get head starts.
    pub fn of(view: &'a View) -> Self {
        let slots = view.spec().workers.trials_per_group as usize;
        let mut groups = if suits(view) { view.groups() } else { Vec::new() };
        let is_brief = |trial: &&Arc<Trial>| trial.is_younger_than(BRIEF, view.now) && trial.state().attempts == 1;
        groups.retain(|group| {
            group.takes_trials() && !group.is_older_than(Some(VERSION)) && group.trials.iter().all(is_brief)
        });
        let places = |group: Group<'a>| (slots.min((2 * slots).saturating_sub(group.trials.len())), group);
        Self { view, groups: groups.into_iter().map(places).collect() }
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|(places, _)| places).sum()
    }

    /// A group with a free slot would start it at once, beyond `parallelism`.
    pub fn take(&mut self, trial: &Trial, is_full: impl Fn(&Group) -> bool) -> Option<Start> {
        let (places, group) = self.groups.iter_mut().find(|(places, group)| *places > 0 && is_full(group))?;
        *places -= 1;
        placement::start_on(self.view, group, trial)
    }
}

/// No result may bear on whether the next trial runs or with what, and any group must do for it.
fn suits(view: &View) -> bool {
    let (spec, counts) = (view.spec(), view.counts());
    let is_fixed = view.scheduler().is_none()
        && view.search().is_some_and(|search| !search.is_adaptive())
        && spec.objective.as_ref().is_none_or(|objective| objective.goal.is_none())
        && spec.failures.max_failed_trials.is_none()
        && !spec.stop.has_budget();
    let shares_pods = spec.workers.reuse != Reuse::Never && view.compiled.shaping.is_empty();
    // The last trials are better left to whichever group is free first.
    let is_midway = counts.succeeded >= SUCCESSES_FIRST && view.uncreated_count() > 2 * u64::from(spec.parallelism);
    is_fixed
        && shares_pods
        && is_midway
        && placement::slots_taken(view) <= view.parallelism()
        && view.departing().is_empty()
}
