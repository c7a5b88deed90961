//! What the operator asks of a run, which every stage reads. An assignment's terms take effect only once the writer
//! has put them on record, because the cluster may be lost right after a decision.

use cultivar_model::{Objective, StopRules};
use cultivar_protocol::{
    Settings,
    control::{Assignment, Barrier, Directive, Notice, Orders},
};

use super::{advance::Advance, ranks::RankSet};
use crate::{effects::Effects, job::TrialFolder, retention::Policy};

pub struct RunOrders {
    /// As the operator last sent it.
    assignment: Assignment,
    /// The part of the assignment that `trial.json` records, which alone takes effect.
    terms: Option<Terms>,
    settings: Settings,
    /// The assignment has given way to a later run of the same trial.
    replaced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    barrier: Option<Barrier>,
    directive: Directive,
}

impl RunOrders {
    pub fn new(assignment: Assignment, settings: Settings) -> Self {
        Self { assignment, terms: None, settings, replaced: false }
    }

    /// Tells whether the run is still wanted. Its folder never changes, and an order to leave is never taken back.
    #[must_use]
    pub fn update(&mut self, orders: &Orders) -> bool {
        self.settings = Settings { folder: self.settings.folder.take(), ..orders.settings.clone() };
        let Assignment { run, directive, ref uid, .. } = self.assignment;
        let of_trial = || orders.assignments.iter().filter(|assignment| assignment.uid == *uid);
        self.replaced = of_trial().any(|assignment| assignment.run > run);
        self.assignment = match of_trial().find(|assignment| assignment.run == run).filter(|_| !self.replaced) {
            Some(assignment) if directive == Directive::Continue => assignment.clone(),
            Some(assignment) => Assignment { directive, ..assignment.clone() },
            None => return false,
        };
        true
    }

    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn objective(&self) -> Option<&Objective> {
        self.settings.objective.as_ref()
    }

    pub fn has_storage(&self) -> bool {
        self.settings.folder.is_some()
    }

    pub fn trial_folder(&self, world_size: u32) -> Option<TrialFolder> {
        let Assignment { trial, run, params, .. } = &self.assignment;
        let experiment = self.settings.folder.clone()?;
        Some(TrialFolder { experiment, trial: trial.clone(), run: *run, params: params.clone(), world_size })
    }

    pub fn retention(&self, resumable: bool) -> Policy<'_> {
        Policy { objective: self.objective(), keep: self.settings.keep, resumable }
    }

    pub fn is_limit(&self, iteration: u64) -> bool {
        self.settings.iterations.is_some_and(|limit| iteration >= limit)
    }

    /// Whether the report of `iteration`, which is still to come, may be the last.
    pub fn may_end_at(&self, iteration: u64) -> bool {
        self.is_limit(iteration) || self.settings.stop != StopRules::default()
    }

    /// The trial's next run starts here as soon as this one ends, and does all the reporting and tidying up.
    pub fn hands_over(&self, ranks: &RankSet) -> bool {
        self.replaced && !ranks.any_lost() && !ranks.any_terminating()
    }

    pub fn ordered_terms(&self) -> Terms {
        Terms { barrier: self.assignment.barrier, directive: self.assignment.directive }
    }

    pub fn put_in_effect(&mut self, terms: Terms) {
        self.terms = Some(terms);
    }

    /// With no store there is nothing to record, so the ordered terms take effect at once.
    pub fn skip_recording(&mut self) -> Advance {
        let advance = if self.has_unrecorded_terms() { Advance::Progressed } else { Advance::Idle };
        self.put_in_effect(self.ordered_terms());
        advance
    }

    /// Whether any terms have taken effect yet.
    pub fn has_terms(&self) -> bool {
        self.terms.is_some()
    }

    pub fn has_unrecorded_terms(&self) -> bool {
        self.terms != Some(self.ordered_terms())
    }

    /// By the terms in effect.
    pub fn barrier(&self) -> Option<Barrier> {
        self.terms?.barrier
    }

    /// By the terms in effect.
    pub fn must_leave(&self) -> bool {
        self.terms.is_some_and(|terms| terms.directive == Directive::Leave)
    }

    pub fn notice(&self, reason: &str, message: String, effects: &mut Effects) {
        effects.notices.push(Notice { trial: self.assignment.trial.clone(), reason: reason.to_owned(), message });
    }
}
