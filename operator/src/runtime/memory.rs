//! All that the operator remembers, and how a pass reads and updates it. There is no I/O and no clock here.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use cultivar_api::{EXPERIMENT_LABEL, Experiment, ExperimentPhase, Trial};
use cultivar_protocol::control::Down;
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{Resource, ResourceExt};

use super::{
    cache::{Cache, ExperimentKey},
    links::Links,
};
use crate::{
    names,
    view::{
        Compiled, Installation, Neighbour, Observation, Obstacle, PodExt, Rival, Roster, Standing, View, most_senior,
        owner_uid,
    },
};

pub struct Memory {
    pub experiments: Cache<Experiment>,
    pub trials: Cache<Trial>,
    pub pods: Cache<Pod>,
    pub links: Links,
    installation: Arc<Installation>,
    memos: Mutex<HashMap<ExperimentKey, Memo>>,
}

/// What one pass over an Experiment leaves for the next.
struct Memo {
    roster: Roster,
    /// The Experiment as it was last seen, and since when it has been so.
    seen: (Arc<Experiment>, Timestamp),
}

impl Memory {
    pub fn new(installation: Installation) -> Self {
        Self {
            experiments: Cache::new(key_of_experiment),
            trials: Cache::new(key_by_label),
            pods: Cache::new(key_by_label),
            links: Links::default(),
            installation: Arc::new(installation),
            memos: Mutex::default(),
        }
    }

    /// What a pass needs to know about the key's Experiment, if it has one.
    pub fn observe(&self, key: &ExperimentKey, now: Timestamp, obstacle: Option<Obstacle>) -> Option<View> {
        let experiment = self.experiments.members(key).pop()?;
        // Out of the map meanwhile, so that sorting one Experiment's Trials holds up no other.
        let earlier = self.memos().remove(key);
        let memo = self.bring_up_to_date(earlier, key, &experiment, now);
        // Pods are read before links: once a pod is seen to be gone, its last report is sure to be there.
        let pods = self.pods.members(key);
        let seen = Observation {
            now,
            unchanged_since: memo.seen.1,
            senior_group: most_senior(&pods).and_then(|_| most_senior(&self.pods.all())),
            pods,
            links: self.links.of(key),
            rivals: rivals(&experiment, || (self.experiments.all(), self.pods.all()), now),
            neighbours: self.neighbours(&experiment),
            obstacle,
            experiment,
        };
        let view = View::new(self.installation.clone(), &memo.roster, seen);
        self.memos().insert(key.clone(), memo);
        Some(view)
    }

    fn neighbours(&self, of: &Experiment) -> Vec<Neighbour> {
        let neighbour = |name: &String| {
            let experiment = self.experiments.get(&of.namespace()?, name).filter(|other| other.uid() != of.uid())?;
            let mut trials = self.trials.members(&key_of_experiment(&experiment)?);
            trials.retain(|trial| owner_uid(&**trial) == experiment.metadata.uid.as_deref());
            Some(Neighbour { experiment, trials })
        };
        of.unread_sources().filter_map(|source| neighbour(source.experiment.as_ref()?)).collect()
    }

    /// Whether [`Self::observe`] will be quick. For a new or edited spec at the limits it may take seconds.
    pub fn is_compiled(&self, key: &ExperimentKey) -> bool {
        let Some(experiment) = self.experiments.members(key).pop() else { return true };
        self.memos().get(key).is_some_and(|memo| memo.roster.compiled().is_of(&experiment))
    }

    fn memos(&self) -> MutexGuard<'_, HashMap<ExperimentKey, Memo>> {
        self.memos.lock().expect("no code panics while it holds the memos")
    }

    fn bring_up_to_date(
        &self,
        earlier: Option<Memo>,
        key: &ExperimentKey,
        experiment: &Arc<Experiment>,
        now: Timestamp,
    ) -> Memo {
        let sort_afresh = || Roster::new(Arc::new(Compiled::new(experiment)), self.trials.follow(key));
        let Some(mut memo) = earlier else { return Memo { roster: sort_afresh(), seen: (experiment.clone(), now) } };
        memo.roster.update(self.trials.changes(key));
        if !memo.roster.compiled().is_of(experiment) {
            let earlier = std::mem::replace(&mut memo.roster, sort_afresh());
            memo.roster.succeed(earlier);
        }
        if !Arc::ptr_eq(&memo.seen.0, experiment) {
            memo.seen = (experiment.clone(), now);
        }
        memo
    }

    /// Hands a finished pass's messages to the agents.
    pub fn deliver(&self, key: &ExperimentKey, view: &View, messages: Vec<(String, Down)>) {
        self.links.send(key, messages);
        // A link that this pass saw, and whose pod it didn't, has had its last report recorded.
        let spent = |uid: &str| view.links.contains_key(uid) && view.pods.iter().all(|pod| pod.id() != uid);
        let pods = self.pods.members(key);
        self.links.retain(key, |uid| !spent(uid) || pods.iter().any(|pod| pod.id() == uid));
    }

    /// For a key with no Experiment. Its pods stay connected while they save, or they would keep calling back.
    pub fn forget_departed(&self, key: &ExperimentKey) {
        self.memos().remove(key);
        self.trials.unfollow(key);
        let pods = self.pods.members(key);
        self.links.retain(key, |uid| pods.iter().any(|pod| pod.id() == uid));
    }
}

fn key_of_experiment(experiment: &Experiment) -> Option<ExperimentKey> {
    Some((experiment.namespace()?, names::experiment_label(&experiment.name_any())))
}

fn key_by_label(child: &impl Resource) -> Option<ExperimentKey> {
    Some((child.namespace()?, child.labels().get(EXPERIMENT_LABEL)?.clone()))
}

type Everything = (Vec<Arc<Experiment>>, Vec<Arc<Pod>>);

fn rivals(experiment: &Experiment, everything: impl FnOnce() -> Everything, now: Timestamp) -> Vec<Rival> {
    let opened = |experiment: &Experiment| experiment.status.as_ref().and_then(|status| status.folder.clone());
    let Some(folder) = experiment.folder().filter(|_| opened(experiment).is_none()) else { return Vec::new() };
    let (experiments, pods) = everything();
    // One that may not resume in its folder goes on to the numbered ones beside it.
    let is_numbered = |other: &str| {
        other.rsplit_once('-').is_some_and(|(stem, number)| stem == folder && number.parse::<u64>().is_ok())
    };
    let same_folder = |other: &&Arc<Experiment>| {
        other.uid() != experiment.uid()
            && match opened(other) {
                Some(opened) => opened == folder || is_numbered(&opened),
                None => other.folder().as_ref() == Some(&folder),
            }
    };
    let seniority = |experiment: &Experiment| (experiment.creation_timestamp(), experiment.uid());
    let existing = experiments.iter().filter(same_folder).filter_map(|other| {
        let starting =
            matches!(other.status.as_ref().and_then(|status| status.phase), None | Some(ExperimentPhase::Pending));
        let ahead = starting && opened(other).is_none() && seniority(other) < seniority(experiment);
        let standing = match other.metadata.deletion_timestamp {
            Some(_) => Standing::Leaving,
            None if ahead && store_of(other) == store_of(experiment) => {
                Standing::Ahead(format!("{}/{}", other.namespace()?, other.name_any()))
            }
            None => Standing::Exists,
        };
        Some(Rival { uid: other.uid()?, standing })
    });
    let orphans = pods
        .iter()
        .filter(|pod| !pod.is_past_its_grace(now))
        .filter_map(|pod| owner_uid(&**pod))
        .filter(|owner| experiments.iter().all(|other| other.metadata.uid.as_deref() != Some(owner)))
        .map(|owner| Rival { uid: owner.to_owned(), standing: Standing::Leaving });
    let mut rivals: Vec<Rival> = existing.chain(orphans).collect();
    rivals.sort_by(|a, b| a.uid.cmp(&b.uid));
    rivals.dedup_by(|a, b| a.uid == b.uid);
    rivals
}

/// A claim's namespace and name, or a bucket's endpoint and name.
fn store_of(experiment: &Experiment) -> Option<(Option<String>, &str)> {
    let storage = experiment.spec.storage.as_ref()?;
    let claim = storage.pvc.as_ref().map(|pvc| (experiment.namespace(), pvc.claim_name.as_str()));
    claim.or_else(|| storage.s3.as_ref().map(|s3| (s3.endpoint.clone(), s3.bucket.as_str())))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_owner_of_a_numbered_folder_is_a_rival() {
        let experiment = |uid: &str, opened: Option<&str>| {
            let spec = json!({"storage": {"s3": {"bucket": "b"}, "path": "x"}, "workers": {"template": {}}});
            let metadata = json!({"name": "tour", "namespace": uid, "uid": uid});
            let object = json!({"metadata": metadata, "spec": spec, "status": {"folder": opened}});
            Arc::new(serde_json::from_value::<Experiment>(object).unwrap())
        };
        let others = ["x", "x-2", "x-ray", "y-2"].map(|folder| experiment(folder, Some(folder))).to_vec();
        let found = rivals(&experiment("new", None), || (others, Vec::new()), Timestamp::UNIX_EPOCH);
        assert_eq!(found.iter().map(|rival| &rival.uid).collect::<Vec<_>>(), ["x", "x-2"]);
    }
}
