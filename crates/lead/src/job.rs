//! What a run asks of the store. It has at most one [`Write`] and one [`Delete`] in flight, so a slow deletion never
//! holds up a commit, and a full disk never holds up the deletion that would make room.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_model::{
    CheckpointId, CheckpointRef, CloneEntry, Metrics, Params, Run, RunSpec, StoredFile, StoredTrial,
    results::{Change, Row},
};

use crate::recap::{Query, Recap};

#[derive(Debug, PartialEq)]
pub enum Job {
    /// The jobs that follow are for this folder.
    Open(TrialFolder),
    /// Cancel the jobs in flight. No answer to them follows.
    Close,
    Write(Box<Write>),
    Delete(Delete),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TrialFolder {
    /// The Experiment's folder.
    pub experiment: String,
    pub trial: String,
    pub run: Run,
    pub spec: RunSpec,
    /// Tells the trial from another of the same name.
    pub origin: Option<String>,
}

/// Tried until it works. Any that would write where a later run has taken over is answered with [`Answer::Fenced`].
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Read what the folder holds, and the donor's manifest. The `likely` manifests needn't wait for the listing.
    Survey { donor: Option<CheckpointRef>, likely: BTreeSet<CheckpointId> },
    /// Write `trial.json`.
    Record(StoredTrial),
    /// Put the clone or edit on record that `trial.json` has just come to show.
    Lineage(CloneEntry),
    /// Read the stored rows.
    Recall(Query),
    /// Add to the log, and make the result files if they are due.
    Results(Option<Change>),
    /// Do a commit's first half while its files are on their way: make the rows durable, and look at `trial.json`.
    Rows(Change),
    /// Make the rows durable, then write the manifest. `follows_look` if [`Write::Rows`] or [`Write::Record`] was begun a
    /// moment ago.
    Commit { history: Option<Change>, id: CheckpointId, state: Snapshot, files: Vec<StoredFile>, follows_look: bool },
    /// Add to the log, make the result files, then write `trial.json`.
    Seal { history: Option<Change>, stored: StoredTrial },
}

/// Tried once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delete {
    Manifests(BTreeSet<CheckpointId>),
    /// Whatever the pods have left in these folders.
    Remains(BTreeSet<CheckpointId>),
}

#[derive(Debug)]
pub enum Answer {
    Surveyed(Box<Survey>),
    Recalled(Box<Recap>),
    Written,
    /// The run's first `trial.json` was not written, because somebody has written there since the survey.
    Outdated,
    /// Files of the trial have gone. Its rows and `trial.json` were written, but the write itself is to be made again.
    Mended(Loss),
    /// The checkpoint was not committed, because some of its files have gone.
    Incomplete(String),
    /// Some rows are damaged like this. The write is still in flight.
    Damage(String),
    /// The write in flight has failed with this cause, and is being tried again.
    Trouble(String),
    Deleted(Result<(), String>),
    /// The run must write nothing more, for this reason.
    Fenced(String),
}

#[derive(Debug)]
pub struct Loss {
    /// How it was noticed.
    pub cause: String,
    /// The checkpoints that are still whole.
    pub left: BTreeSet<CheckpointId>,
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub stored: Option<StoredTrial>,
    /// From `experiment.json`.
    pub incarnation: Option<u32>,
    pub inventory: Inventory,
    /// Read only if there is no record to go by.
    pub last_row: Option<LastRow>,
    /// Present if asked for: the donor's manifest, or why it can't be used.
    pub donor: Option<Result<Snapshot, String>>,
}

/// A trial's checkpoint folders.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub committed: BTreeMap<CheckpointId, Snapshot>,
    /// Those whose manifest can't be understood, and why.
    pub damaged: BTreeMap<CheckpointId, String>,
    /// Those with no manifest.
    pub unfinished: BTreeSet<CheckpointId>,
}

/// What a manifest says about the state that it holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub iteration: u64,
    /// Empty for a save in the middle of an iteration.
    pub metrics: Metrics,
    pub params: Params,
}

/// The end of a trial's history.
#[derive(Clone, Debug, PartialEq)]
pub struct LastRow {
    pub row: Row,
    /// The latest run that has written to the log.
    pub run: Option<Run>,
}
