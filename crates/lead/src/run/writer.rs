//! The run's writes to the store, one at a time and the most urgent first.

use cultivar_model::{CheckpointRef, Ending, StoredTrial, TrialReport};
use cultivar_protocol::control::Assignment;

use super::{Stage, Terms, TrialRun};
use crate::{
    effects::Effects,
    job::{Job, Write},
};

#[derive(Default)]
pub struct Writer {
    in_flight: Option<InFlight>,
    pub trouble: Option<String>,
}

enum InFlight {
    Survey,
    Record(Terms),
    Results,
    Commit,
    Seal(Ending),
}

impl Writer {
    pub fn is_idle(&self) -> bool {
        self.in_flight.is_none()
    }

    pub fn survey(&mut self, donor: Option<CheckpointRef>, effects: &mut Effects) {
        self.begin(InFlight::Survey, Write::Survey { donor }, effects);
    }

    pub fn finish(&mut self) {
        *self = Self::default();
    }

    fn begin(&mut self, what: InFlight, write: Write, effects: &mut Effects) {
        self.in_flight = Some(what);
        effects.store(Job::Write(Box::new(write)));
    }
}

impl TrialRun {
    fn ordered_terms(&self) -> Terms {
        Terms { barrier: self.assignment.barrier, directive: self.assignment.directive }
    }

    pub(super) fn record_terms(&mut self, effects: &mut Effects) {
        let clone = self.assignment.lineage.clone().filter(|_| self.terms.is_none());
        let record = Write::Record { stored: self.stored(None), clone };
        self.writer.begin(InFlight::Record(self.ordered_terms()), record, effects);
    }

    pub(super) fn advance_writes(&mut self, effects: &mut Effects) {
        let ordered = self.ordered_terms();
        if self.settings.folder.is_none() {
            self.terms = Some(ordered);
            self.history.take_for_rewrite();
            return;
        }
        if !self.writer.is_idle() || self.fenced.is_some() {
            return;
        }
        let live = matches!(self.stage, Stage::Preparing(_) | Stage::Parked | Stage::Training);
        if live && self.terms != Some(ordered) {
            self.record_terms(effects);
        } else if let Some(save) = self.saves.committable() {
            let history = self.history.take_for_commit();
            let commit = Write::Commit { history, id: save.id, state: save.state.clone(), files: save.files.clone() };
            self.writer.begin(InFlight::Commit, commit, effects);
        } else if let Stage::Sealing(ending) = &self.stage {
            let progress = self.progress(self.final_policy(ending));
            let stored = self.stored(Some(TrialReport { progress, ..self.standing_as(self.ended(ending)) }));
            let seal = Write::Seal { history: self.history.take_for_rewrite(), stored };
            self.writer.begin(InFlight::Seal(ending.clone()), seal, effects);
        } else if self.is_rewrite_due(live, effects) {
            self.writer.begin(InFlight::Results, Write::Results(self.history.take_for_rewrite()), effects);
        }
    }

    /// A run that hands over is not sealed, and its successor knows only the rows that are in the store.
    fn is_rewrite_due(&self, live: bool, effects: &mut Effects) -> bool {
        if self.hands_over() {
            matches!(self.stage, Stage::Flushing(_)) && self.history.has_unwritten_rows()
        } else {
            live && self.history.is_rewrite_due(effects)
        }
    }

    fn stored(&self, report: Option<TrialReport>) -> StoredTrial {
        let Assignment { trial, run, record, .. } = &self.assignment;
        let ended_by_itself = matches!(self.stage, Stage::Sealing(Ending::Completed)) && !self.has_met_limit();
        StoredTrial { trial: trial.clone(), run: *run, record: record.clone(), report, ended_by_itself }
    }

    pub(super) fn take_written(&mut self, effects: &mut Effects) {
        match self.writer.in_flight.take() {
            Some(InFlight::Record(terms)) => self.terms = Some(terms),
            Some(InFlight::Commit) => self.take_commit(effects),
            Some(InFlight::Seal(ending)) => self.stage = Stage::Collecting { ending, finishing: None },
            Some(InFlight::Survey | InFlight::Results) | None => {}
        }
        self.writer.finish();
    }
}
