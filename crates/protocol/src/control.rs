//! Between an agent and the operator.
//!
//! Every agent connects over TLS, sends [`Up::Hello`] and reconnects for as long as it lives. A follower is only told where its
//! lead listens. With a lead, both sides send their whole current state, so any message may be repeated or lost:
//!
//! - The lead has at most one [`Report`] unacknowledged. After reconnecting it sends a fresh one at once.
//! - The operator acknowledges a report only once Trials record it, and the same [`Orders`] pin every checkpoint that
//!   they name. Until then the lead itself pins whatever the report names, so no checkpoint is ever unprotected
//!   between being offered and being chosen.
//! - A lost connection changes nothing: the last orders stand.

use std::net::{IpAddr, SocketAddr};

use cultivar_model::TrialRecord;
pub use cultivar_model::{Arrival, Best, Ending, Failure, Progress, RunState, TrialReport};
use serde::{Deserialize, Serialize};

use crate::{
    CheckpointRef, CloneEntry, Params, Run, Settings,
    store_task::{StoreTask, StoreTaskReport},
    tracking,
};

/// Rises when a message gains something that an older peer can't ignore, such as a variant. Pods outlive upgrades, so
/// an operator serves every version up to its own, and sends an agent only what its version has.
///
/// Version 2 adds [`Resume::IfUnchanged`](cultivar_model::Resume::IfUnchanged), [`StoreTask::Audit`],
/// [`StoreTask::ReadResults`] and [`StoreTask::RecordWarnings`].
pub const VERSION: u32 = 2;
/// The longest line that the operator takes from an agent. It has room for a [summary](TrialReport::summarize) of each
/// run of the largest group, their notices, and a store task.
pub const MAX_REPORT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Up {
    Hello(Hello),
    Report(Box<Report>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Down {
    /// To a follower.
    Lead(LeadAddress),
    /// To a lead. None come before its first report.
    Orders(Box<Orders>),
    /// The connection closes after this. The agent logs the reason and tries again.
    Refused(String),
    /// From now on, a longer silence means that the operator has frozen, and the agent looks for another.
    Pulse { next_within_ms: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The agent's [`VERSION`].
    pub version: u32,
    /// Read afresh for each connection, because the kubelet rotates it.
    pub token: String,
    /// Sent by a lead.
    pub lead: Option<LeadAddress>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeadAddress {
    pub address: SocketAddr,
    /// Drawn by the lead at its start. A follower shows it to join.
    pub key: String,
    /// PEM, made by the lead at its start. A follower talks only to its owner.
    pub certificate: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Orders {
    /// The last report that these orders take into account.
    pub acknowledged: u64,
    pub settings: Settings,
    /// What the group should run, as many at once as it has slots. A run that drops out of this list is interrupted.
    pub assignments: Vec<Assignment>,
    /// The pins: checkpoints to keep whatever the policy says, of the trials in `assignments` and in the acknowledged
    /// report.
    pub holds: Vec<CheckpointRef>,
    /// The Experiment's UID, for the one lead that keeps the heartbeat in `experiment.json` fresh.
    pub heartbeat: Option<String>,
    pub chore: Option<StoreTask>,
    /// For the one lead that copies results to MLflow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracking: Option<tracking::Order>,
}

/// One run of one trial. The lead starts each (`uid`, `run`) at most once.
///
/// A later run of a trial that is running replaces it: that is how a clone arrives. The earlier run is told to leave
/// and needs no report of its ending.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub trial: String,
    pub uid: String,
    pub run: Run,
    pub params: Params,
    pub seed: u64,
    pub clone: Option<CloneOrder>,
    /// The trial's latest clone, finished or not, which the lead puts on record in the store.
    pub lineage: Option<CloneEntry>,
    /// Where the trial next waits for a decision. Moving it on lets the trial go on.
    pub barrier: Option<Barrier>,
    /// Once it has seen anything but `Continue`, the lead doesn't go back to that.
    pub directive: Directive,
    /// The iteration that the trial is known to have reached, to tell how much a restore loses.
    pub reached: u64,
    /// Why the previous run ended, if it wasn't meant to.
    pub restart_cause: Option<String>,
    /// The Trial, which the lead puts in `trial.json` before the assignment takes effect. See [`Self::typed_record`].
    pub record: serde_json::Value,
}

impl Assignment {
    /// For a trial with no history, which no scheduler holds up.
    pub fn plain(trial: &str, uid: String, run: Run, params: Params, seed: u64) -> Self {
        Self {
            trial: trial.to_owned(),
            uid,
            run,
            params,
            seed,
            clone: None,
            lineage: None,
            barrier: None,
            directive: Directive::Continue,
            reached: 0,
            restart_cause: None,
            record: serde_json::Value::Null,
        }
    }

    /// An empty one for a [plain](Self::plain) assignment.
    pub fn typed_record(&self) -> TrialRecord {
        TrialRecord::deserialize(&self.record).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    /// Counts the trial's decisions, from 1.
    pub number: u64,
    pub due: Due,
    pub need: Need,
}

/// A barrier holds the first report that is this far along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Due {
    Iteration(u64),
    /// The iterations after `since` have taken `ms` between them.
    TrainingTime {
        since: u64,
        ms: u64,
    },
}

/// What the decision at a barrier is taken on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    /// The trial saves, and arrives once that is committed.
    Checkpoint,
    /// The trial arrives at once. A report that lacks the objective passes.
    Score,
}

/// Where a clone starts from.
///
/// The trial's own checkpoints from `since` on come first, then `source`. Its earlier ones are never used, so a clone
/// can't end up with the donor's parameters and its own weights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CloneOrder {
    pub source: CheckpointRef,
    pub since: Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Directive {
    Continue,
    /// Save what is unsaved and end the run with [`Ending::Left`].
    Leave,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Rises with each report of this agent, from 1.
    pub sequence: u64,
    /// Every pod of the group has joined and none is shutting down.
    pub ready: bool,
    /// The group has started a run at some time.
    #[serde(default)]
    pub used: bool,
    /// Runs that have started. An ended one is listed until a report with its ending is acknowledged.
    pub trials: Vec<TrialReport>,
    /// Listed until a report that holds them is acknowledged.
    pub notices: Vec<Notice>,
    pub chore: Option<StoreTaskReport>,
    /// The last heartbeat found `experiment.json` missing, damaged or another's, and no audit has looked since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub claim_in_doubt: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracking: Option<tracking::Report>,
}

/// Becomes a warning Event on the trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub trial: String,
    /// One word in CamelCase.
    pub reason: String,
    pub message: String,
}

impl Notice {
    /// The reason when files have gone from the store, or are damaged. The operator then audits the whole folder.
    pub const STORE_DAMAGED: &str = "StoreDamaged";
    /// The reason when output files never reached the store. Every later run repeats it, and the operator tells it once.
    pub const ARTIFACTS_LOST: &str = "ArtifactsLost";

    pub const OBJECTIVE_NOT_NUMERIC: &str = "ObjectiveNotNumeric";
    pub const OBJECTIVE_AMBIGUOUS: &str = "ObjectiveAmbiguous";
    pub const STEP_UNCLEAR: &str = "StepUnclear";
    pub const SCORE_AND_SAVE_APART: &str = "ScoreAndSaveApart";
    pub const FILES_NOT_TAKEN: &str = "FilesNotTaken";
    pub const RESTORE_IGNORED: &str = "RestoreIgnored";
    pub const SCHEDULER_IDLE: &str = "SchedulerIdle";
    pub const POD_NOT_CLEAN: &str = "PodNotClean";
    pub const LINK_SKIPPED: &str = "LinkSkipped";
    pub const CLONE_UNCHANGED: &str = "CloneUnchanged";
    pub const CRITERIA_MISSING: &str = "CriteriaMissing";
    pub const TRACKING_LATE: &str = "TrackingLate";
    /// The reasons that cast doubt on the results, and that every trial of a program would give. The operator keeps the
    /// first of each in the Experiment's status, and tells no more.
    pub const WARNINGS: [&str; 12] = [
        Self::OBJECTIVE_NOT_NUMERIC,
        Self::OBJECTIVE_AMBIGUOUS,
        Self::STEP_UNCLEAR,
        Self::SCORE_AND_SAVE_APART,
        Self::FILES_NOT_TAKEN,
        Self::RESTORE_IGNORED,
        Self::SCHEDULER_IDLE,
        Self::POD_NOT_CLEAN,
        Self::LINK_SKIPPED,
        Self::CLONE_UNCHANGED,
        Self::CRITERIA_MISSING,
        Self::TRACKING_LATE,
    ];
}

/// The addresses of a group's pods, by index.
pub type Hosts = Vec<IpAddr>;
