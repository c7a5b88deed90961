//! The operator's copy of a kind of object, fed by a watch and by the results of its own writes.
//!
//! A plain reflector lags behind the operator's writes. Pins derived from it could leave out a checkpoint that a
//! status has just come to name.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use kube::{Resource, ResourceExt};

/// A namespace, and an Experiment's label.
pub type ExperimentKey = (String, String);

pub struct Cache<K> {
    experiment_of: fn(&K) -> Option<ExperimentKey>,
    state: Mutex<State<K>>,
}

struct State<K> {
    by_experiment: HashMap<ExperimentKey, BTreeMap<String, Arc<K>>>,
    /// Each object's Experiment, by namespace and name, since a label may be edited.
    homes: HashMap<(String, String), ExperimentKey>,
    /// For each Experiment that is followed, the names that have changed since it was last asked for.
    changed: HashMap<ExperimentKey, BTreeSet<String>>,
    /// The watch has delivered everything up to this version.
    watched: u64,
}

/// Versions of one kind of object are decimal numbers that rise with every write.
fn version(object: &impl Resource) -> u64 {
    object.meta().resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or_default()
}

fn key(object: &impl Resource) -> (String, String) {
    (object.namespace().unwrap_or_default(), object.name_any())
}

impl<K: Resource> Cache<K> {
    pub fn new(experiment_of: fn(&K) -> Option<ExperimentKey>) -> Self {
        let state = State { by_experiment: HashMap::new(), homes: HashMap::new(), changed: HashMap::new(), watched: 0 };
        Self { experiment_of, state: Mutex::new(state) }
    }

    fn lock(&self) -> MutexGuard<'_, State<K>> {
        self.state.lock().expect("no code panics while it holds the cache")
    }

    pub fn experiment_of(&self, object: &K) -> Option<ExperimentKey> {
        (self.experiment_of)(object)
    }

    /// Sorted by name.
    pub fn members(&self, experiment: &ExperimentKey) -> Vec<Arc<K>> {
        self.lock().members(experiment)
    }

    /// As [`Self::members`], and from here on [`Self::changes`] tells what has become of it.
    pub fn follow(&self, experiment: &ExperimentKey) -> Vec<Arc<K>> {
        let mut state = self.lock();
        state.changed.insert(experiment.clone(), BTreeSet::new());
        state.members(experiment)
    }

    pub fn unfollow(&self, experiment: &ExperimentKey) {
        self.lock().changed.remove(experiment);
    }

    /// The members that have changed since the last call, by name. One that has gone has no value.
    pub fn changes(&self, experiment: &ExperimentKey) -> Vec<(String, Option<Arc<K>>)> {
        let mut state = self.lock();
        let names = state.changed.get_mut(experiment).map(std::mem::take).unwrap_or_default();
        let member = |name: &String| state.by_experiment.get(experiment)?.get(name).cloned();
        names.into_iter().map(|name| (member(&name), name)).map(|(member, name)| (name, member)).collect()
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.lock().get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.lock().by_experiment.values().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Takes in the result of a write, unless the watch got there first and may have seen a deletion since.
    pub fn written(&self, object: K) -> Arc<K> {
        let object = Self::slim(object);
        let mut state = self.lock();
        if version(&*object) > state.watched {
            self.put(&mut state, object.clone());
        }
        object
    }

    pub fn watched(&self, object: K) {
        let mut state = self.lock();
        state.watched = state.watched.max(version(&object));
        self.put(&mut state, Self::slim(object));
    }

    /// Returns the Experiment that the object was in.
    pub fn deleted(&self, object: &impl Resource) -> Option<ExperimentKey> {
        let mut state = self.lock();
        state.watched = state.watched.max(version(object));
        // A namesake that the operator has made since stays.
        state.get(&key(object)).filter(|cached| version(&***cached) <= version(object))?;
        state.remove(&key(object))
    }

    /// Takes in a whole listing. `before` is what the cache held when the listing began: what it has gained since is
    /// the operator's own writes, which the listing may predate.
    pub fn relisted(&self, before: &[Arc<K>], listing: Vec<K>) {
        let mut state = self.lock();
        for object in before {
            if state.get(&key(&**object)).is_some_and(|cached| Arc::ptr_eq(cached, object)) {
                state.remove(&key(&**object));
            }
        }
        for object in listing {
            state.watched = state.watched.max(version(&object));
            self.put(&mut state, Self::slim(object));
        }
    }

    fn put(&self, state: &mut State<K>, object: Arc<K>) {
        let key = key(&*object);
        if state.get(&key).is_some_and(|cached| version(&**cached) >= version(&*object)) {
            return;
        }
        state.remove(&key);
        if let Some(experiment) = self.experiment_of(&object) {
            state.by_experiment.entry(experiment.clone()).or_default().insert(key.1.clone(), object);
            state.note_change(&experiment, &key.1);
            state.homes.insert(key, experiment);
        }
    }

    /// Managed fields are most of a small object's size, and a write that omits them leaves them as they are.
    fn slim(mut object: K) -> Arc<K> {
        object.meta_mut().managed_fields = None;
        Arc::new(object)
    }
}

impl<K> State<K> {
    fn members(&self, experiment: &ExperimentKey) -> Vec<Arc<K>> {
        self.by_experiment.get(experiment).map(|members| members.values().cloned().collect()).unwrap_or_default()
    }

    fn note_change(&mut self, experiment: &ExperimentKey, name: &str) {
        if let Some(names) = self.changed.get_mut(experiment) {
            names.insert(name.to_owned());
        }
    }

    fn get(&self, key: &(String, String)) -> Option<&Arc<K>> {
        self.by_experiment.get(self.homes.get(key)?)?.get(&key.1)
    }

    fn remove(&mut self, key: &(String, String)) -> Option<ExperimentKey> {
        let experiment = self.homes.remove(key)?;
        self.note_change(&experiment, &key.1);
        let members = self.by_experiment.get_mut(&experiment)?;
        members.remove(&key.1);
        if members.is_empty() {
            self.by_experiment.remove(&experiment);
        }
        Some(experiment)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;

    use super::*;

    fn pod(name: &str, version: u64) -> Pod {
        let mut pod = Pod::default();
        (pod.metadata.name, pod.metadata.resource_version) = (Some(name.to_owned()), Some(version.to_string()));
        pod
    }

    fn cache() -> Cache<Pod> {
        Cache::new(|_| Some(ExperimentKey::default()))
    }

    fn contents(cache: &Cache<Pod>) -> Vec<(String, u64)> {
        cache.members(&ExperimentKey::default()).iter().map(|pod| (pod.name_any(), version(&**pod))).collect()
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write() {
        let cache = cache();
        cache.written(pod("a", 10));
        cache.watched(pod("a", 9));
        assert_eq!(contents(&cache), [("a".to_owned(), 10)]);
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let cache = cache();
        cache.watched(pod("a", 5));
        cache.deleted(&pod("a", 6));
        cache.written(pod("a", 5));
        assert_eq!(contents(&cache), []);
    }

    #[test]
    fn a_late_deletion_spares_the_namesake_made_since() {
        let cache = cache();
        cache.written(pod("a", 8));
        cache.deleted(&pod("a", 6));
        assert_eq!(contents(&cache), [("a".to_owned(), 8)]);
    }

    #[test]
    fn a_listing_drops_what_has_gone_and_keeps_what_was_written_meanwhile() {
        let cache = cache();
        cache.watched(pod("gone", 1));
        cache.watched(pod("updated", 2));
        let before = cache.all();
        cache.written(pod("updated", 7));
        cache.written(pod("new", 8));
        cache.relisted(&before, vec![pod("updated", 2)]);
        assert_eq!(contents(&cache), [("new".to_owned(), 8), ("updated".to_owned(), 7)]);
    }
}
