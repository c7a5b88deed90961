//! Everything that one pass knows about one Experiment. Decisions are functions of this alone.

pub mod evidence;
pub mod head_start;
pub mod stored;

mod archive;
mod compiled;

mod gang;
mod group;
mod inputs;
mod pod;
mod roster;
mod spending;
mod start;
mod trial;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, LazyLock},
    time::Duration,
};

use cultivar_api::{Experiment, ExperimentPhase, ExperimentSpec, ExperimentStatus, Trial, TrialCounts};
use cultivar_model::{Front, Revision, RunState};
use cultivar_protocol::{
    Run,
    control::{LeadAddress, Report},
    store_task::{Outcome, StoreTask, StoreTaskReport},
};
use cultivar_tuning::{
    History, Mode, Params, Search,
    scheduler::{Contest, Entrant, Scheduler, Standings},
};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::Resource;

pub use self::{
    archive::Archive,
    compiled::Compiled,
    gang::{Seniority, most_senior},
    group::Group,
    pod::{PodExt, PodLoss},
    roster::Roster,
    spending::Spending,
    start::Start,
    trial::TrialExt,
};
use crate::{names, worker_pod::Variant};

/// What differs from one installation of the operator to another.
#[derive(Clone, Debug, Default)]
pub struct Installation {
    pub id: String,
    /// Where agents reach the operator, as `host:port`.
    pub address: String,
    /// What it proves itself with, as PEM.
    pub certificate: String,
    pub agent_image: String,
    pub agent_image_pull_policy: Option<String>,
    pub agent_image_pull_secrets: Vec<String>,
    /// What that image is built for. Empty if pods may go to any node.
    pub architectures: Vec<String>,
    /// How long an Experiment at rest waits for MLflow, if not the usual time.
    pub tracking_patience: Option<k8s_openapi::jiff::SignedDuration>,
}

/// What is known of one pod's agent. It outlives the connection, so that a last report is never missed.
#[derive(Clone, Debug)]
pub struct Link {
    /// Of the protocol that the agent speaks.
    pub version: u32,
    /// When the connection ended, unless it stands.
    pub lost_at: Option<Timestamp>,
    pub lead: Option<LeadAddress>,
    pub report: Option<Arc<Report>>,
    pub reported_at: Timestamp,
    /// The sequence number of the last report that Trials record.
    pub recorded: u64,
}

/// Another Experiment of this installation that may be using the same folder.
#[derive(Clone, Debug)]
pub struct Rival {
    pub uid: String,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is older and has yet to open the folder. With its `<namespace>/<name>`.
    Ahead(String),
    Exists,
    /// It was deleted, and its pods may still be saving.
    Leaving,
}

/// Another Experiment of the namespace, which `search.from` names and has yet to read.
#[derive(Clone)]
pub struct Neighbour {
    pub experiment: Arc<Experiment>,
    pub trials: Vec<Arc<Trial>>,
}

/// Something in the Experiment's way, as a condition's reason and message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub reason: String,
    pub message: String,
}

impl Obstacle {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into() }
    }
}

/// The raw material of a [`View`].
pub struct Observation {
    pub now: Timestamp,
    pub experiment: Arc<Experiment>,
    pub unchanged_since: Timestamp,
    pub pods: Vec<Arc<Pod>>,
    /// By pod UID.
    pub links: HashMap<String, Link>,
    pub rivals: Vec<Rival>,
    pub neighbours: Vec<Neighbour>,
    pub senior_group: Option<Seniority>,
    pub obstacle: Option<Obstacle>,
}

pub struct View {
    pub installation: Arc<Installation>,
    pub now: Timestamp,
    pub experiment: Arc<Experiment>,
    /// When the operator first saw the Experiment as it is now.
    pub unchanged_since: Timestamp,
    /// Sorted by name, and without those in the archive.
    pub trials: Vec<Arc<Trial>>,
    archive: Arc<Archive>,
    /// Every index of the search below this one has a Trial.
    first_gap: u64,
    bequeathed: Arc<BTreeMap<String, u32>>,
    /// Trials that a person applied with the Experiment's label, and that have no owner yet.
    pub strays: Vec<Arc<Trial>>,
    pub pods: Vec<Arc<Pod>>,
    /// Workers with no owner, as a restored backup has them.
    pub orphans: Vec<Arc<Pod>>,
    pub links: HashMap<String, Link>,
    pub rivals: Vec<Rival>,
    pub neighbours: Vec<Neighbour>,
    /// Of all groups of any Experiment, the one that has waited longest for the rest of its pods.
    pub senior_group: Option<Seniority>,
    /// A refusal by the API server, or a kubelet's warning, that no object's status shows.
    pub obstacle: Option<Obstacle>,
    pub compiled: Arc<Compiled>,
}

impl View {
    pub fn new(installation: Arc<Installation>, roster: &Roster, seen: Observation) -> Self {
        let Observation {
            now,
            experiment,
            unchanged_since,
            mut pods,
            links,
            rivals,
            neighbours,
            senior_group,
            obstacle,
        } = seen;
        let (trials, strays) = roster.current.values().cloned().partition(|trial| owner_uid(&**trial).is_some());
        let is_orphan = |pod: &mut Arc<Pod>| {
            pod.metadata.owner_references.as_ref().is_none_or(Vec::is_empty) && pod.setup().is_some()
        };
        let orphans = pods.extract_if(.., is_orphan).collect();
        // A deleted namesake's pods carry the same label until the garbage collector gets to them.
        pods.retain(|pod| owner_uid(&**pod) == experiment.metadata.uid.as_deref());
        Self {
            installation,
            now,
            experiment,
            unchanged_since,
            trials,
            archive: roster.archive.clone(),
            first_gap: roster.first_gap,
            bequeathed: roster.bequeathed.clone(),
            strays,
            pods,
            orphans,
            links,
            rivals,
            neighbours,
            senior_group,
            obstacle,
            compiled: roster.compiled.clone(),
        }
    }

    pub fn spec(&self) -> &ExperimentSpec {
        &self.experiment.spec
    }

    pub fn status(&self) -> &ExperimentStatus {
        static NONE: LazyLock<ExperimentStatus> = LazyLock::new(ExperimentStatus::default);
        self.experiment.status.as_ref().unwrap_or(&NONE)
    }

    pub fn uid(&self) -> &str {
        self.experiment.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn is_deleted(&self) -> bool {
        self.experiment.metadata.deletion_timestamp.is_some()
    }

    /// The cause that a condition has for this reason, unless the spec has changed since.
    pub fn remembered(&self, reason: &str) -> Option<&str> {
        let (mut conditions, generation) = (self.status().conditions.iter(), self.experiment.metadata.generation);
        let condition = conditions.find(|it| it.reason == reason && it.observed_generation == generation)?;
        condition.message.split(crate::text::WARNING).next()
    }

    /// By its status, it has neither ended nor been suspended.
    pub fn is_under_way(&self) -> bool {
        matches!(self.status().phase, None | Some(ExperimentPhase::Pending | ExperimentPhase::Running))
    }

    pub fn spec_error(&self) -> Option<&str> {
        self.compiled.error.as_deref()
    }

    pub fn search(&self) -> Option<&Search> {
        self.compiled.search.as_ref()
    }

    pub fn scheduler(&self) -> Option<&Scheduler> {
        self.compiled.scheduler.as_ref()
    }

    pub fn mode(&self) -> Option<Mode> {
        self.compiled.mode()
    }

    /// How long the Experiment has been at work, suspensions aside.
    pub fn active_time(&self) -> Duration {
        let since = self.status().active_since.as_ref();
        let current = since.and_then(|since| Duration::try_from(self.now.duration_since(since.0)).ok());
        Duration::from_secs(self.status().active_seconds) + current.unwrap_or_default()
    }

    pub fn parallelism(&self) -> usize {
        self.spec().parallelism as usize
    }

    pub fn seed(&self) -> u64 {
        compiled::seed_of(&self.experiment)
    }

    /// The store has been read, so the Trials are all that there are and new ones may be made.
    pub fn is_open(&self) -> bool {
        self.status().incarnation.is_some() && self.status().resuming_after.is_none()
    }

    pub fn run(&self, number: u32) -> Run {
        Run { incarnation: self.status().incarnation.unwrap_or(1), number }
    }

    pub fn trial(&self, name: &str) -> Option<&Arc<Trial>> {
        self.position(name).ok().map(|position| &self.trials[position]).or_else(|| self.archive.get(name))
    }

    pub fn live_trials(&self) -> impl Iterator<Item = &Arc<Trial>> {
        self.trials.iter().filter(|trial| !trial.has_ended())
    }

    /// The live ones that have or want a slot.
    pub fn active_trials(&self) -> impl Iterator<Item = &Arc<Trial>> {
        self.live_trials().filter(|trial| !trial.is_parked())
    }

    /// Of the archive, and of those of the other Trials that `counts` picks.
    pub fn front(&self, counts: impl Fn(&Trial) -> bool) -> Front<Arc<Trial>> {
        let mut front = self.archive.front.clone();
        self.trials.iter().filter(|trial| counts(trial)).for_each(|trial| self.compiled.enter(&mut front, trial));
        front
    }

    pub fn spending(&self) -> Spending {
        let mut spending = self.archive.spending;
        self.trials.iter().for_each(|trial| spending.add(trial));
        spending
    }

    /// Among the archive and these, if there is a pruner.
    pub fn contest<'a>(&'a self, entrants: &'a [Entrant]) -> Option<Contest<'a>> {
        let Scheduler::Pruner(pruner) = self.scheduler()? else { return None };
        Some(Contest { pruner, seed: self.seed(), ended: &self.archive.field, entrants })
    }

    /// Enough of the Trials to find the best, the first to fail or reach the goal, and whether any has started or shown
    /// life. Some may come twice.
    pub fn notable_trials(&self) -> impl Iterator<Item = &Arc<Trial>> {
        self.trials.iter().chain(self.archive.notables())
    }

    /// The archive, as a searcher that learns sees it.
    pub fn history(&self) -> &History {
        &self.archive.history
    }

    /// The archive, as a pruner sees it.
    pub fn standings(&self) -> &Standings {
        &self.archive.standings
    }

    /// Sorted by name. This alone costs more as an Experiment grows, so it is not for every pass or every trial.
    pub fn all_trials(&self) -> Vec<&Arc<Trial>> {
        let mut all: Vec<_> = self.archive.trials().chain(&self.trials).collect();
        all.sort_by_key(|trial| trial.name());
        all
    }

    /// Of the Trials that exist.
    pub fn counts(&self) -> TrialCounts {
        let mut counts = self.archive.counts;
        self.trials.iter().for_each(|trial| archive::count(&mut counts, trial));
        counts
    }

    pub fn ordinal(&self, trial: &Trial) -> u64 {
        self.compiled.ordinal(trial)
    }

    /// The search's indexes that have no Trial yet, in order.
    pub fn uncreated(&self) -> impl Iterator<Item = u64> {
        let is_missing = |index: &u64| self.trial(&names::trial(&self.compiled.label, *index)).is_none();
        (self.first_gap..self.compiled.total).filter(is_missing)
    }

    pub fn uncreated_count(&self) -> u64 {
        let current = self.trials.iter().filter(|trial| self.compiled.is_searched(trial)).count();
        self.compiled.total - self.archive.searched - current as u64
    }

    pub fn variant(&self, trial: &Trial) -> Variant {
        match self.compiled.shaping.as_slice() {
            [] => Variant::default(),
            names => Variant::new(names, self.typed(trial.parameters())),
        }
    }

    /// The lowest version of the protocol whose agents are sure to understand the trial's folder.
    pub fn protocol_needed(&self, trial: &Trial) -> Option<u32> {
        trial.state().protocol_version.max(self.bequeathed.get(trial.name()).copied())
    }

    /// For a helper pod, which needs only an image that can be had.
    pub fn any_variant(&self) -> Variant {
        let proven = self.notable_trials().find(|trial| trial.shows_life()).map(|trial| self.variant(trial));
        let first = || Some(Variant::new(&self.compiled.shaping, self.search()?.suggest(self.seed(), 0)));
        proven.or_else(first).unwrap_or_default()
    }

    /// Stored parameters with their declared types, which the API server forgets for whole floats.
    pub fn typed(&self, stored: &Params) -> Params {
        self.search().map_or_else(|| stored.clone(), |search| search.space().normalize(stored))
    }

    /// Sorted by name.
    pub fn groups(&self) -> Vec<Group<'_>> {
        Group::collect(self)
    }

    /// The names of the Trials that have a group, and wait there for a slot.
    pub fn queued(&self) -> BTreeSet<&str> {
        self.groups().iter().flat_map(Group::queued).map(|trial| trial.name()).collect()
    }

    /// The code in the newest pods that have started from the present template.
    pub fn observed_revision(&self) -> Option<Revision> {
        let mut groups = self.groups();
        groups.sort_by_key(|group| group.pods[0].metadata.creation_timestamp.as_ref());
        groups.iter().rev().find_map(Group::revision)
    }

    /// The names of deleted Trials whose runs have yet to end.
    pub fn departing(&self) -> BTreeSet<&str> {
        let reports = self.groups().into_iter().filter(Group::is_in_touch).filter_map(|group| group.report());
        let runs = reports.flat_map(|report| &report.trials).filter(|run| !matches!(run.state, RunState::Ended { .. }));
        let orphans =
            runs.filter(|run| self.trial(&run.trial).is_none_or(|it| it.metadata.uid.as_ref() != Some(&run.uid)));
        orphans.map(|run| run.trial.as_str()).collect()
    }

    /// The code behind all results.
    pub fn result_revisions(&self) -> BTreeSet<Revision> {
        let current = self.trials.iter().flat_map(|trial| trial.result_revisions());
        self.archive.revisions.iter().cloned().chain(current).collect()
    }

    /// Says which trials have read different versions of one file.
    pub fn changed_input(&self) -> Option<String> {
        self.archive.inputs.change_with(self.trials.iter().map(AsRef::as_ref))
    }

    /// What the leads have done in the store. A group made from an earlier spec may have looked in another store, so
    /// only current ones are heard.
    pub fn task_reports(&self) -> impl Iterator<Item = &StoreTaskReport> {
        self.groups().into_iter().filter(Group::is_current).filter_map(|group| group.report()?.chore.as_ref())
    }

    pub fn outcome_of(&self, task: &StoreTask) -> Option<&Outcome> {
        let outcomes = self.task_reports().filter(|report| report.chore == *task).map(|report| &report.outcome);
        // A lead that no longer has the task still shows its last try.
        outcomes.min_by_key(|outcome| matches!(outcome, Outcome::Failed(_) | Outcome::Held(_)))
    }

    pub(crate) fn put_trial(&mut self, trial: Arc<Trial>) {
        let trial = head_start::imply_status(trial);
        // Only an audit changes an archived Trial. A sum can't be taken apart, so the rest of the pass does without it.
        if self.archive.get(trial.name()).is_some() {
            self.trials = self.all_trials().into_iter().cloned().collect();
            self.archive = Arc::default();
        }
        self.strays.retain(|stray| stray.name() != trial.name());
        match self.position(trial.name()) {
            Ok(position) => self.trials[position] = trial,
            Err(position) => self.trials.insert(position, trial),
        }
    }

    pub(crate) fn put_pod(&mut self, pod: Arc<Pod>) {
        self.pods.retain(|other| other.metadata.name != pod.metadata.name);
        self.pods.push(pod);
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.trials.binary_search_by(|trial| trial.name().cmp(name))
    }
}

/// The UID of the Experiment that controls the object.
pub fn owner_uid(object: &impl Resource) -> Option<&str> {
    let owners = object.meta().owner_references.as_deref()?;
    owners.iter().find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.as_str())
}
