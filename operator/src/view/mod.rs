//! Everything that one pass knows about one Experiment. Decisions are functions of this alone.

mod compiled;
mod group;
mod pod;
mod trial;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use cultivar_api::{Experiment, ExperimentSpec, ExperimentStatus, Trial};
use cultivar_protocol::{
    Run,
    control::{LeadAddress, Report},
};
use cultivar_tuning::{Mode, Params, Search, scheduler::Scheduler};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{Resource, ResourceExt};

pub use self::{
    compiled::Compiled,
    group::Group,
    pod::{PodExt, PodLoss},
    trial::TrialExt,
};
use crate::names;

/// What differs from one installation of the operator to another.
#[derive(Clone, Debug)]
pub struct Installation {
    pub id: String,
    /// Where agents reach the operator, as `host:port`.
    pub address: String,
    pub agent_image: String,
    pub agent_image_pull_policy: Option<String>,
}

/// What is known of one pod's agent. It outlives the connection, so that a last report is never missed.
#[derive(Clone, Debug)]
pub struct Link {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is older and has yet to open the folder.
    Ahead,
    Exists,
    /// It was deleted, and its pods may still be saving.
    Leaving,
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
    /// Those with the Experiment's label, sorted by name.
    pub trials: Vec<Arc<Trial>>,
    pub pods: Vec<Arc<Pod>>,
    /// By pod UID.
    pub links: HashMap<String, Link>,
    pub rivals: Vec<Rival>,
    pub obstacle: Option<Obstacle>,
}

pub struct View {
    pub installation: Arc<Installation>,
    pub now: Timestamp,
    pub experiment: Arc<Experiment>,
    /// Sorted by name.
    pub trials: Vec<Arc<Trial>>,
    /// Trials that a person applied with the Experiment's label, and that have no owner yet.
    pub strays: Vec<Arc<Trial>>,
    pub pods: Vec<Arc<Pod>>,
    pub links: HashMap<String, Link>,
    pub rivals: Vec<Rival>,
    /// A refusal by the API server, or a kubelet's warning, that no object's status shows.
    pub obstacle: Option<Obstacle>,
    pub label: String,
    pub compiled: Arc<Compiled>,
}

impl View {
    pub fn new(installation: Arc<Installation>, compiled: Arc<Compiled>, seen: Observation) -> Self {
        let Observation { now, experiment, trials, mut pods, links, rivals, obstacle } = seen;
        let uid = experiment.metadata.uid.as_deref();
        // A deleted namesake's children carry the same label until the garbage collector gets to them.
        let (trials, mut strays): (Vec<_>, Vec<_>) = trials.into_iter().partition(|trial| owner_uid(&**trial) == uid);
        strays.retain(|trial| owner_uid(&**trial).is_none());
        pods.retain(|pod| owner_uid(&**pod) == uid);
        Self {
            label: names::experiment_label(&experiment.name_any()),
            compiled,
            installation,
            now,
            experiment,
            trials,
            strays,
            pods,
            links,
            rivals,
            obstacle,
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
        self.spec().objective.as_ref().map(|objective| objective.mode.into())
    }

    /// How many trials the search makes.
    fn total(&self) -> u64 {
        match self.scheduler() {
            Some(Scheduler::Replay { .. }) => 1,
            _ => self.search().map_or(0, Search::total),
        }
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
        self.status().seed.or(self.spec().search.seed).unwrap_or_else(|| names::number_from(self.uid()))
    }

    /// The store has been read, so the Trials are all that there are and new ones may be made.
    pub fn is_open(&self) -> bool {
        self.status().incarnation.is_some() && self.status().resuming_after.is_none()
    }

    pub fn run(&self, number: u32) -> Run {
        Run { incarnation: self.status().incarnation.unwrap_or(1), number }
    }

    pub fn trial(&self, name: &str) -> Option<&Arc<Trial>> {
        self.position(name).ok().map(|position| &self.trials[position])
    }

    pub fn live_trials(&self) -> impl Iterator<Item = &Arc<Trial>> {
        self.trials.iter().filter(|trial| !trial.has_ended())
    }

    /// Stands for the trial in seeded draws: its index, or a number from its name if a person added it.
    pub fn ordinal(&self, trial: &Trial) -> u64 {
        const BEYOND_ANY_INDEX: u64 = 1 << 32;
        names::trial_index(&self.label, trial.name())
            .unwrap_or_else(|| BEYOND_ANY_INDEX + names::number_from(trial.name()))
    }

    /// The search's indexes that have no Trial yet, in order.
    pub fn uncreated(&self) -> impl Iterator<Item = u64> + use<> {
        let mut created: Vec<u64> = self.trials.iter().map(|trial| self.ordinal(trial)).collect();
        created.sort_unstable();
        (0..self.total()).filter(move |index| created.binary_search(index).is_err())
    }

    pub fn uncreated_count(&self) -> u64 {
        let total = self.total();
        total - self.trials.iter().filter(|trial| self.ordinal(trial) < total).count() as u64
    }

    /// Stored parameters with their declared types, which the API server forgets for whole floats.
    pub fn typed(&self, stored: &Params) -> Params {
        self.search().map_or_else(|| stored.clone(), |search| search.space().normalize(stored))
    }

    /// Sorted by name.
    pub fn groups(&self) -> Vec<Group<'_>> {
        Group::collect(self)
    }

    pub(crate) fn put_trial(&mut self, trial: Arc<Trial>) {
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
