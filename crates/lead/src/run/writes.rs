//! The run's writes to the store, one at a time and the most urgent first.

use cultivar_protocol::{
    CheckpointRef,
    chore::StoredTrial,
    control::{Assignment, Ending, TrialReport},
};

use super::{Stage, Terms, TrialRun};
use crate::{
    job::{Job, Write},
    turn::Turn,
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

    pub fn survey(&mut self, donor: Option<CheckpointRef>, turn: &mut Turn) {
        self.begin(InFlight::Survey, Write::Survey { donor }, turn);
    }

    pub fn finish(&mut self) {
        *self = Self::default();
    }

    fn begin(&mut self, what: InFlight, write: Write, turn: &mut Turn) {
        self.in_flight = Some(what);
        turn.store(Job::Write(Box::new(write)));
    }
}

impl TrialRun {
    fn ordered_terms(&self) -> Terms {
        Terms { barrier: self.assignment.barrier, directive: self.assignment.directive }
    }

    pub(super) fn record_terms(&mut self, turn: &mut Turn) {
        let clone = self.assignment.lineage.clone().filter(|_| self.terms.is_none());
        let record = Write::Record { stored: self.stored(None), clone };
        self.writer.begin(InFlight::Record(self.ordered_terms()), record, turn);
    }

    pub(super) fn advance_writes(&mut self, turn: &mut Turn) {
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
            self.record_terms(turn);
        } else if let Some(save) = self.saves.committable() {
            let history = self.history.take_for_commit();
            let commit = Write::Commit { history, id: save.id, state: save.state.clone(), files: save.files.clone() };
            self.writer.begin(InFlight::Commit, commit, turn);
        } else if let Stage::Sealing(ending) = &self.stage {
            let progress = self.progress(self.final_policy(ending));
            let stored = self.stored(Some(TrialReport { progress, ..self.standing_as(self.ended(ending)) }));
            let seal = Write::Seal { history: self.history.take_for_rewrite(), stored };
            self.writer.begin(InFlight::Seal(ending.clone()), seal, turn);
        } else if self.is_rewrite_due(live, turn) {
            self.writer.begin(InFlight::Results, Write::Results(self.history.take_for_rewrite()), turn);
        }
    }

    /// A run that hands over is not sealed, and its successor knows only the rows that are in the store.
    fn is_rewrite_due(&self, live: bool, turn: &mut Turn) -> bool {
        if self.hands_over() {
            matches!(self.stage, Stage::Flushing(_)) && self.history.has_unwritten_rows()
        } else {
            live && self.history.is_rewrite_due(turn)
        }
    }

    fn stored(&self, report: Option<TrialReport>) -> StoredTrial {
        let Assignment { trial, run, record, .. } = &self.assignment;
        let ended_by_itself = matches!(self.stage, Stage::Sealing(Ending::Completed)) && !self.has_met_limit();
        StoredTrial { trial: trial.clone(), run: *run, record: record.clone(), report, ended_by_itself }
    }

    pub(super) fn take_written(&mut self, turn: &mut Turn) {
        match self.writer.in_flight.take() {
            Some(InFlight::Record(terms)) => self.terms = Some(terms),
            Some(InFlight::Commit) => self.take_commit(turn),
            Some(InFlight::Seal(ending)) => self.stage = Stage::Collecting { ending, finishing: None },
            Some(InFlight::Survey | InFlight::Results) | None => {}
        }
        self.writer.finish();
    }
}
