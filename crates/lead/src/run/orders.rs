//! What the operator asks of a run, which every stage reads. An assignment's terms take effect only once the writer
//! has put them on record, because the cluster may be lost right after a decision.

use cultivar_model::{CloneEntry, Objective, RunSpec, StopRules, text::fit};
use cultivar_protocol::{
    Settings,
    control::{Assignment, Barrier, Directive, Notice, Orders},
};
use cultivar_tuning::assessor::Assessor;

use super::{advance::Advance, ranks::RankSet};
use crate::{
    effects::Effects,
    job::{Snapshot, TrialFolder},
    retention::{Policy, assessor},
};

const NOTICE_BYTES: usize = 1024;

pub struct RunOrders {
    /// As the run's first assignment had it.
    spec: RunSpec,
    /// As the operator last sent it.
    assignment: Assignment,
    /// The run goes on from the trial's own checkpoint with other parameters.
    change: Option<CloneEntry>,
    /// The part of the assignment that `trial.json` records, which alone takes effect.
    terms: Option<Terms>,
    settings: Settings,
    /// Of the criteria, which never change.
    assessor: Assessor,
    /// The later run of the same trial that the assignment has given way to.
    successor: Option<Assignment>,
    /// The orders no longer have the trial at all.
    withdrawn: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    barrier: Option<Barrier>,
    directive: Directive,
    has_change: bool,
}

impl RunOrders {
    pub fn new(assignment: Assignment, settings: Settings, world_size: u32) -> Self {
        let revision = assignment.typed_record().revision().cloned();
        let spec = RunSpec { parameters: assignment.params.clone(), seed: assignment.seed, world_size, revision };
        let assessor = assessor(&settings);
        Self { spec, assignment, change: None, terms: None, settings, assessor, successor: None, withdrawn: false }
    }

    /// Tells whether the run is still wanted. Its folder never changes, and an order to leave is never taken back.
    #[must_use]
    pub fn update(&mut self, orders: &Orders) -> bool {
        self.settings = Settings { folder: self.settings.folder.take(), ..orders.settings.clone() };
        let Assignment { run, directive, ref uid, .. } = self.assignment;
        let of_trial = || orders.assignments.iter().filter(|assignment| assignment.uid == *uid);
        // It is remembered past a withdrawal, as the seal may still have to record its clone.
        if let Some(successor) = of_trial().rfind(|assignment| assignment.run > run) {
            self.successor = Some(successor.clone());
        }
        self.withdrawn = of_trial().next().is_none();
        self.assignment = match of_trial().find(|assignment| assignment.run == run).filter(|_| self.successor.is_none())
        {
            Some(assignment) if directive == Directive::Continue => assignment.clone(),
            Some(assignment) => Assignment { directive, ..assignment.clone() },
            None => return false,
        };
        true
    }

    pub fn spec(&self) -> &RunSpec {
        &self.spec
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn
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

    pub fn assessor(&self) -> &Assessor {
        &self.assessor
    }

    /// The state's score, if it may be called best.
    pub fn feasible_score(&self, state: &Snapshot) -> Option<f64> {
        self.assessor.feasible_score(self.objective()?, state.measured())
    }

    pub fn has_storage(&self) -> bool {
        self.settings.folder.is_some()
    }

    pub fn trial_folder(&self) -> Option<TrialFolder> {
        Some(TrialFolder {
            experiment: self.settings.folder.clone()?,
            trial: self.assignment.trial.clone(),
            run: self.assignment.run,
            spec: self.spec.clone(),
            origin: self.assignment.typed_record().status.origin,
        })
    }

    /// It is put on record before any checkpoint that descends from it.
    pub fn note_change(&mut self, change: Option<CloneEntry>) {
        self.change = change;
    }

    /// The entry of the trial's lineage that goes with the next record: its clone with the first, and then a change.
    pub fn unrecorded_lineage(&self) -> Option<CloneEntry> {
        match self.terms {
            None => self.assignment.lineage.clone(),
            Some(terms) => self.change.clone().filter(|_| !terms.has_change),
        }
    }

    pub fn retention(&self, resumable: bool) -> Policy<'_> {
        Policy { objective: self.objective(), assessor: &self.assessor, keep: self.settings.keep, resumable }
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
        let is_wanted = self.successor.as_ref().is_some_and(|next| next.directive == Directive::Continue);
        is_wanted && !self.withdrawn && !ranks.any_lost() && !ranks.any_terminating()
    }

    /// The next run, if the trial has been cloned since this one began.
    pub fn clone_to_come(&self) -> Option<&Assignment> {
        self.successor.as_ref().filter(|next| next.clone.as_ref().is_some_and(|it| it.since > self.assignment.run))
    }

    pub fn ordered_terms(&self) -> Terms {
        let has_change = self.change.is_some() && self.has_terms();
        Terms { barrier: self.assignment.barrier, directive: self.assignment.directive, has_change }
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

    pub fn notice(&self, reason: &str, mut message: String, effects: &mut Effects) {
        fit(&mut message, NOTICE_BYTES);
        effects.notices.push(Notice { trial: self.assignment.trial.clone(), reason: reason.to_owned(), message });
    }
}
