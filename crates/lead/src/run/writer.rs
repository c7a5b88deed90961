//! The run's writes to the store, one at a time, from the survey that opens its folder to the seal that ends it.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointId, CloneEntry, Ending, RunState, StoredTrial, TrialReport};
use cultivar_protocol::control::Assignment;

use super::{
    history::History,
    orders::{RunOrders, Terms},
    saves::Pending,
};
use crate::{
    effects::{Effects, Millis},
    job::{Job, Write},
    recap::Query,
};

/// For so long a look at `trial.json` is as good as a new one, which would itself be a round trip old.
const FRESH_LOOK: Millis = 250;
/// By so long after a run's record, a commit that its predecessor began on an earlier look has landed.
const COMMIT_LANDED: Millis = 4 * FRESH_LOOK;

#[derive(Default)]
pub struct Writer {
    in_flight: Option<Written>,
    /// When the last record or first half of a commit began. Each shows who has the folder, and whoever carries out the
    /// writes knows whether another change has come since.
    look_begun: Option<Millis>,
    trouble: Option<String>,

    survey_due: Millis,
    /// Written before any row or checkpoint. The processes needn't wait for it.
    unwritten_lineage: Option<CloneEntry>,
    /// The survey must be made again before anything is written.
    outdated: bool,
    /// The run must keep out of the store.
    fenced: bool,
    /// The trial that it found there, if that is why.
    found: Option<Box<StoredTrial>>,
}

/// What a write is for.
pub enum Written {
    Survey,
    /// With the entry of the lineage that is to follow it.
    Record(Terms, Option<Box<CloneEntry>>),
    Lineage,
    Recall,
    Results,
    Commit,
    Seal,
}

impl Writer {
    pub fn is_idle(&self) -> bool {
        self.in_flight.is_none()
    }

    pub fn is_fenced(&self) -> bool {
        self.fenced
    }

    pub fn is_outdated(&self) -> bool {
        self.outdated
    }

    pub fn note_outdated(&mut self) {
        self.finish();
        self.outdated = true;
    }

    /// Why the write in flight is being tried again.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.clone()
    }

    pub fn take_trouble(&mut self, cause: String) {
        self.trouble = Some(cause);
    }

    /// The run is on record, and its predecessor may be alive. A checkpoint that landed after the listing would lose
    /// its rows when this run goes back.
    pub fn await_predecessor(&mut self, now: Millis) {
        self.survey_due = now + COMMIT_LANDED;
    }

    pub fn is_survey_due(&self, effects: &mut Effects) -> bool {
        self.is_idle() && effects.reached(self.survey_due)
    }

    /// The write in flight is done. Returns what it was for.
    pub fn finish(&mut self) -> Option<Written> {
        self.trouble = None;
        self.in_flight.take()
    }

    pub fn found(&self) -> Option<Box<StoredTrial>> {
        self.found.clone()
    }

    pub fn fence(&mut self, found: Option<Box<StoredTrial>>, effects: &mut Effects) {
        effects.store(Job::Close);
        *self = Self { fenced: true, found, ..Self::default() };
    }

    pub fn survey(&mut self, orders: &RunOrders, likely: BTreeSet<CheckpointId>, effects: &mut Effects) {
        let donor = orders.assignment().clone.as_ref().map(|clone| clone.source.clone());
        self.outdated = false;
        self.begin(Written::Survey, Write::Survey { donor, likely }, effects);
    }

    pub fn record(&mut self, orders: &RunOrders, effects: &mut Effects) {
        let what = Written::Record(orders.ordered_terms(), orders.unrecorded_lineage().map(Box::new));
        self.begin(what, Write::Record(stored(orders)), effects);
        self.look_begun = Some(effects.now);
    }

    pub fn owe_lineage(&mut self, entry: Option<CloneEntry>) {
        self.unwritten_lineage = entry;
    }

    pub fn owed_lineage(&self) -> Option<CloneEntry> {
        self.unwritten_lineage.clone()
    }

    pub fn record_lineage(&mut self, entry: CloneEntry, effects: &mut Effects) {
        self.begin(Written::Lineage, Write::Lineage(entry), effects);
    }

    pub fn recall(&mut self, query: Query, effects: &mut Effects) {
        self.begin(Written::Recall, Write::Recall(query), effects);
    }

    pub fn commit(&mut self, save: &Pending, history: &mut History, effects: &mut Effects) {
        let follows_look = self.look_begun.is_some_and(|time| effects.now < time + FRESH_LOOK);
        self.begin(Written::Commit, save.commit(history.take_for_commit(), follows_look), effects);
    }

    pub fn prepare_commit(&mut self, history: &mut History, effects: &mut Effects) {
        if let Some(change) = history.take_for_commit() {
            self.begin(Written::Results, Write::Rows(change), effects);
            self.look_begun = Some(effects.now);
        }
    }

    pub fn flush_rows(&mut self, history: &mut History, effects: &mut Effects) {
        self.begin(Written::Results, Write::Results(history.take_for_flush()), effects);
    }

    pub fn seal(
        &mut self,
        report: TrialReport,
        ended_by_itself: bool,
        orders: &RunOrders,
        history: &mut History,
        effects: &mut Effects,
    ) {
        let has_given_way =
            matches!(report.state, RunState::Ended { ending: Ending::Left | Ending::Disrupted { .. }, .. });
        let stored = match orders.clone_to_come().filter(|_| has_given_way) {
            // The clone's run isn't going to start here, and the others of its round go on. Its record has taken in
            // this run's progress, which must not be taken for the clone's.
            Some(clone) => {
                let report = TrialReport { progress: None, clone_saved: false, ..report };
                StoredTrial { record: clone.record.clone(), report: Some(report), ..stored(orders) }
            }
            None => StoredTrial { report: Some(report), ended_by_itself, ..stored(orders) },
        };
        self.begin(Written::Seal, Write::Seal { history: history.take_for_flush(), stored }, effects);
    }

    fn begin(&mut self, what: Written, write: Write, effects: &mut Effects) {
        self.in_flight = Some(what);
        effects.store(Job::Write(Box::new(write)));
    }
}

/// The `trial.json` of a run that has not ended.
fn stored(orders: &RunOrders) -> StoredTrial {
    let Assignment { trial, run, record, .. } = orders.assignment();
    StoredTrial { trial: trial.clone(), run: *run, record: record.clone(), report: None, ended_by_itself: false }
}
