//! The API server: versions, conflicts, graceful deletion, finalizers, and what its storage does to JSON.

use std::{collections::BTreeMap, io, sync::Arc};

use cultivar_api::{Experiment, ExperimentSpec, Trial};
use cultivar_operator::{
    pass::WriteError,
    plan::QUOTA_EXCEEDED,
    view::{Obstacle, PodExt},
};
use k8s_openapi::{
    api::core::v1::Pod,
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

pub const NAMESPACE: &str = "lab";
pub const EXPERIMENT: &str = "tour";

#[derive(Default)]
pub struct Api {
    /// Tells this cluster from those that were lost.
    pub cluster: u32,
    /// How many pods the namespace may have, leaving out those that have ended or outlived their grace.
    pub quota: Option<usize>,
    pub experiments: Table<Experiment>,
    pub trials: Table<Trial>,
    pub pods: Table<Pod>,
}

pub struct Table<K> {
    objects: BTreeMap<String, Arc<K>>,
    version: u64,
    /// What has yet to be spread.
    pub changes: Vec<Change<K>>,
}

pub struct Change<K> {
    pub before: Option<Arc<K>>,
    pub object: Arc<K>,
    pub deleted: bool,
}

pub trait Kind: Resource<DynamicType = ()> + Clone + PartialEq + Serialize + DeserializeOwned {
    /// The object as it is read back: whole floats have become integers, and times have lost their fractions.
    fn stored(self) -> Self {
        let mut json = Vec::with_capacity(2048);
        self.serialize(&mut Serializer::with_formatter(&mut json, WholeFloatsAsIntegers))
            .expect("an object can be written");
        serde_json::from_slice(&json).expect("an object can be read back")
    }
}

impl Kind for Experiment {}

impl Kind for Trial {}

impl Kind for Pod {
    /// It has no floats, and its times are whole to begin with.
    fn stored(self) -> Self {
        self
    }
}

/// Writes numbers as Go does.
struct WholeFloatsAsIntegers;

impl Formatter for WholeFloatsAsIntegers {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        if value.fract() == 0.0 && value.abs() < 1e15 {
            write!(writer, "{value}")
        } else {
            CompactFormatter.write_f64(writer, value)
        }
    }
}

pub(super) fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).expect("it was a valid time"))
}

pub(super) fn has_ended(pod: &Pod) -> bool {
    matches!(pod.phase(), "Succeeded" | "Failed")
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), version: 0, changes: Vec::new() }
    }
}

impl<K: Kind> Table<K> {
    pub fn get(&self, name: &str) -> Option<&Arc<K>> {
        self.objects.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<K>> {
        self.objects.values()
    }

    pub fn create(&mut self, mut object: K, now: Timestamp) -> Result<Arc<K>, WriteError> {
        if self.objects.contains_key(&object.name_any()) {
            return Err(WriteError::Stale);
        }
        let uid = format!("{}-{}", K::kind(&()), self.version);
        let meta = object.meta_mut();
        (meta.uid, meta.creation_timestamp, meta.generation) = (Some(uid), Some(whole_seconds(now)), Some(1));
        Ok(self.put(object.stored()))
    }

    /// Edits the object only if it is still as `seen`. Without a version there, any version will do.
    pub fn replace(&mut self, seen: &ObjectMeta, edit: impl FnOnce(&mut K)) -> Result<Arc<K>, WriteError> {
        let name = seen.name.as_deref().unwrap_or_default();
        let current = self.get(name).ok_or(WriteError::Stale)?.meta();
        if seen.uid != current.uid
            || (seen.resource_version.is_some() && seen.resource_version != current.resource_version)
        {
            return Err(WriteError::Stale);
        }
        self.edit(name, edit).ok_or(WriteError::Stale)
    }

    /// An edit that changes nothing leaves the version as it is.
    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut K)) -> Option<Arc<K>> {
        let current = self.get(name)?.clone();
        let mut object = K::clone(&current);
        edit(&mut object);
        let object = object.stored();
        Some(if object == *current { current } else { self.put(object) })
    }

    pub fn remove(&mut self, name: &str) -> Option<Arc<K>> {
        let before = self.objects.remove(name)?;
        let object = self.stamp(K::clone(&before));
        self.changes.push(Change { before: Some(before), object: object.clone(), deleted: true });
        Some(object)
    }

    fn put(&mut self, object: K) -> Arc<K> {
        let object = self.stamp(object);
        let before = self.objects.insert(object.name_any(), object.clone());
        self.changes.push(Change { before, object: object.clone(), deleted: false });
        object
    }

    fn stamp(&mut self, mut object: K) -> Arc<K> {
        self.version += 1;
        object.meta_mut().resource_version = Some(self.version.to_string());
        Arc::new(object)
    }
}

impl Api {
    pub fn experiment(&self) -> Option<&Arc<Experiment>> {
        self.experiments.get(EXPERIMENT)
    }

    pub fn apply(&mut self, spec: ExperimentSpec, now: Timestamp) {
        let mut experiment = Experiment::new(EXPERIMENT, spec);
        experiment.metadata.namespace = Some(NAMESPACE.to_owned());
        if self.experiment().is_none() {
            self.experiments.create(experiment, now).expect("the name is free");
        }
    }

    pub fn edit_spec(&mut self, edit: impl FnOnce(&mut ExperimentSpec)) {
        self.experiments.edit(EXPERIMENT, |experiment| {
            let before = experiment.spec.clone();
            edit(&mut experiment.spec);
            *experiment.metadata.generation.get_or_insert(0) += i64::from(experiment.spec != before);
        });
    }

    pub fn delete_experiment(&mut self, now: Timestamp) {
        if self.experiment().is_some_and(|experiment| experiment.finalizers().is_empty()) {
            self.experiments.remove(EXPERIMENT);
        } else {
            self.experiments.edit(EXPERIMENT, |experiment| {
                experiment.metadata.deletion_timestamp.get_or_insert(whole_seconds(now));
            });
        }
    }

    pub fn set_finalizers(&mut self, wanted: &ObjectMeta) -> Result<Arc<Experiment>, WriteError> {
        let current = self.experiments.replace(wanted, |_| {})?;
        if current.metadata.deletion_timestamp.is_some() && wanted.finalizers.as_ref().is_none_or(Vec::is_empty) {
            self.experiments.remove(EXPERIMENT);
            return Ok(current);
        }
        self.experiments.replace(wanted, |experiment| experiment.metadata.finalizers.clone_from(&wanted.finalizers))
    }

    pub fn create_pod(&mut self, pod: Pod, now: Timestamp) -> Result<Arc<Pod>, WriteError> {
        let counts = |pod: &&Arc<Pod>| !has_ended(pod) && !pod.is_past_its_grace(now);
        if self.quota.is_some_and(|quota| self.pods.all().filter(counts).count() >= quota) {
            return Err(WriteError::Refused(Obstacle::new(QUOTA_EXCEEDED, "exceeded quota: pods")));
        }
        self.pods.create(pod, now)
    }

    /// A pod that has ended goes at once. Any other stays until its kubelet removes it.
    pub fn delete_pod(&mut self, name: &str, now: Timestamp) -> Option<Arc<Pod>> {
        let pod = self.pods.get(name)?;
        let ended = has_ended(pod);
        let grace = pod.spec.as_ref()?.termination_grace_period_seconds.filter(|_| !ended).unwrap_or_default();
        let deadline = whole_seconds(now + SignedDuration::from_secs(grace));
        let marked = self.pods.edit(name, |pod| _ = pod.metadata.deletion_timestamp.get_or_insert(deadline));
        if ended { self.pods.remove(name) } else { marked }
    }

    /// An empty cluster takes this one's place. Versions go on, because UIDs are made from them.
    pub fn start_afresh(&mut self) {
        self.cluster += 1;
        self.experiments.objects.clear();
        self.trials.objects.clear();
        self.pods.objects.clear();
    }
}
