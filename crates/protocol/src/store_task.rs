//! Work in the store that belongs to no running trial. The operator can't reach the store, so it asks a lead.
//!
//! A lead does one task at a time, beside its trial, and finishes it before taking up the next. Every task is safe
//! to repeat. One that failed or found the folder held is tried again every few seconds while the orders ask for it.

use cultivar_model::{EarlierSearch, Revision, Warning, text::json_size};
pub use cultivar_model::{Resume, StoredTrial};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CheckpointId, Keep, Params, Run};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StoreTask {
    /// Read `experiment.json`, and claim the folder if it may be claimed.
    Open(Open),
    /// Read the next few `trial.json` files, in the order of their folders' names.
    ReadTrials { after: Option<String> },
    /// Find the parameters that the line of ancestors of a checkpoint, given as a folder, had after `iteration`.
    ReadSchedule { checkpoint: String, iteration: u64 },
    /// Record ended trials as they now stand, and apply retention to them.
    Settle(Vec<Settlement>),
    /// Delete the Experiment's folder, if `experiment.json` is gone or names this UID. The initial checkpoint stays.
    Reclaim { owner: String },
    /// See that the folder is still this Experiment's, and has what statuses say that it has. Since version 2.
    Audit(Box<Audit>),
    /// Read the scores in another Experiment's folder. With an `owner`, as `<namespace>/<name>`, it is the last of that
    /// one's among the folder and its numbered successors. Since version 2.
    ReadResults { folder: String, owner: Option<String> },
    /// Write `warnings.json`, if `experiment.json` names this UID. Since version 2.
    RecordWarnings { owner: String, warnings: Vec<Warning> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Open {
    pub folder: String,
    pub resume: Resume,
    pub owner: Owner,
    /// Other Experiments of this installation that may be using the folder: they exist, or their pods do.
    ///
    /// A stored owner from this installation is gone unless it is listed here or is too young to have been. Any
    /// other is gone once its heartbeat has expired.
    pub rivals: Vec<String>,
    /// The fields that must equal the stored ones for a resume, by their name in the spec.
    pub identity: Params,
    /// The whole spec, stored for people to read.
    pub spec: Value,
    /// Used unless the folder already has one.
    pub seed: u64,
    /// The code that is to run, for [`Resume::IfUnchanged`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Box<Revision>>,
    /// The owner has the folder already, as this incarnation. It mends its record, and takes nothing from a successor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<u32>,
    /// An older Experiment has yet to open `folder`, so [`Resume::Never`] begins with the next one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reserved: bool,
}

/// What each trial's record keeps of `experiment.json`, under the key [`Self::KEY`], so that a resume can do without it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExperimentStamp {
    pub owner: Owner,
    pub seed: u64,
    /// A [digest](cultivar_model::fingerprint::identity_digest).
    pub identity: String,
}

impl ExperimentStamp {
    pub const KEY: &str = "experiment";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    /// Tells it from earlier ones. Trials start and end while a lead works, so the rest may have changed by its answer.
    pub number: u64,
    /// What `experiment.json` should say.
    pub claim: Open,
    /// None of them is running.
    pub trials: Vec<Expected>,
    pub scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// One of the pages that cover every trial. `next` is what the following one comes after.
    Page { next: Option<String> },
    /// A few trials, and that there are folders named `prefix` and each number below `count`.
    Sample { prefix: String, count: u64 },
}

/// What a trial's folder should have, by its status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    pub trial: String,
    /// Once there is a later run, what was found may be that run's tidying up.
    pub run: u32,
    pub checkpoints: Vec<CheckpointId>,
    pub record: bool,
    pub results: bool,
    /// The iteration of its last row, or 0 if that is not known.
    #[serde(default)]
    pub rows: u64,
    pub lineage: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Findings {
    /// What was wrong with `experiment.json`, which has been written again.
    pub mended: Option<String>,
    /// A [sample](Scope::Sample) has not found every folder.
    pub lacks_folders: bool,
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub trial: String,
    pub of: Lost,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lost {
    Checkpoint(CheckpointId),
    /// `trial.json`.
    Record,
    /// `result.json`.
    Results,
    /// A record under `clones/`.
    Lineage,
    /// Output files that never reached the store.
    Output,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub uid: String,
    /// `<namespace>/<name>`.
    pub name: String,
    /// Tells one installation of the operator from another.
    pub installation: String,
    /// When the Experiment was created, in seconds since the Unix epoch.
    pub created: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    /// Nothing from a later run is touched.
    pub run: Run,
    pub keep: Keep,
    pub holds: Vec<CheckpointId>,
    pub stored: StoredTrial,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoreTaskReport {
    /// Repeated whole, because the orders may have moved on.
    pub chore: StoreTask,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// Repeating the task for the same owner gives the same answer. The first owner gets incarnation 1.
    Opened {
        folder: String,
        incarnation: u32,
        seed: u64,
        /// The store ignores the conditions of writes.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unfenced: bool,
        /// What was wrong with `experiment.json`, which has been rebuilt from the trials' records.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mended: Option<String>,
        /// Those that earlier owners have recorded.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<Warning>,
    },
    /// Another Experiment may still be writing there, or has taken the folder from an owner that had it.
    Held(Owner),
    /// The folder can never be opened with this spec, or has no results to read. The text names the conflict.
    Refused(String),
    /// `next` is the following task's `after`, absent on the last page.
    Trials {
        trials: Vec<StoredTrial>,
        next: Option<String>,
    },
    /// `until` is the last iteration that they hold for, absent if they hold to the end.
    Schedule {
        params: Params,
        until: Option<u64>,
    },
    /// Answers an audit, and a settlement that has come upon losses. Since version 2.
    Found(Findings),
    /// Since version 2.
    Results(EarlierSearch),
    Done,
    Failed(String),
}

/// How many of these stored trials go into one message: those within 2 MiB, and the first in any case.
pub fn batch_length<'a>(trials: impl IntoIterator<Item = &'a StoredTrial>) -> usize {
    const BATCH_BYTES: usize = 2 << 20;
    let mut bytes = 0;
    let fits = |stored: &&StoredTrial| {
        let is_first = bytes == 0;
        bytes += json_size(stored);
        is_first || bytes <= BATCH_BYTES
    };
    trials.into_iter().take_while(fits).count()
}
