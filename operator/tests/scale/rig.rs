//! The operator's passes against an API server that only counts, and leads whose trials take no time.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use cultivar_api::{Experiment, ExperimentPhase, ExperimentStatus, Trial};
use cultivar_operator::{
    pass::{self, Cluster, WriteError},
    plan::Event,
    runtime::{
        cache::{Cache, ExperimentKey},
        links::Outbox,
        memory::Memory,
    },
    view::{Installation, PodExt},
};
use cultivar_protocol::{
    CheckpointId, Metrics,
    control::{
        Arrival, Assignment, Best, Directive, Down, Due, Ending, Orders, Progress, Report, RunState, TrialReport,
    },
    store_task::{Outcome, StoreTask, StoreTaskReport},
};
use futures::executor::block_on;
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::{SignedDuration, Timestamp},
};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

pub struct Api {
    pub memory: Memory,
    now: Mutex<Timestamp>,
    /// Also the last resource version.
    writes: AtomicU64,
    /// The most bytes that an object of each kind has had.
    pub largest: Mutex<BTreeMap<String, usize>>,
}

impl Api {
    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn save<K: Resource<DynamicType = ()> + Clone + Serialize>(&self, cache: &Cache<K>, object: &K) -> Arc<K> {
        let (mut object, version) = (object.clone(), self.writes.fetch_add(1, Ordering::Relaxed) + 1);
        object.meta_mut().resource_version = Some(version.to_string());
        object.meta_mut().uid.get_or_insert_with(|| format!("uid-{version}"));
        let mut largest = self.largest.lock().unwrap();
        let most = largest.entry(K::kind(&()).into_owned()).or_default();
        *most = serde_json::to_vec(&object).unwrap().len().max(*most);
        cache.written(object)
    }

    pub fn delete<K: Resource + Clone>(&self, cache: &Cache<K>, object: &K) {
        let mut last = object.clone();
        last.meta_mut().resource_version = Some((self.writes.fetch_add(1, Ordering::Relaxed) + 1).to_string());
        cache.deleted(&last);
    }
}

impl Cluster for Api {
    async fn create_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let metadata =
            ObjectMeta { creation_timestamp: Some(Time(*self.now.lock().unwrap())), ..trial.metadata.clone() };
        assert!(self.memory.trials.get("team", &trial.name_any()).is_none(), "{} was made twice", trial.name_any());
        Ok(self.save(&self.memory.trials, &Trial { status: None, metadata, ..trial.clone() }))
    }

    async fn replace_trial(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        let status = self.memory.trials.get("team", &trial.name_any()).unwrap().status.clone();
        Ok(self.save(&self.memory.trials, &Trial { status, ..trial.clone() }))
    }

    async fn replace_trial_status(&self, trial: &Trial) -> Result<Arc<Trial>, WriteError> {
        Ok(self.save(&self.memory.trials, trial))
    }

    async fn create_pod(&self, pod: &Pod) -> Result<Arc<Pod>, WriteError> {
        Ok(self.save(&self.memory.pods, pod))
    }

    async fn delete_pod(&self, pod: &Pod) -> Result<Option<Arc<Pod>>, WriteError> {
        self.delete(&self.memory.pods, pod);
        Ok(None)
    }

    async fn replace_status(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        Ok(self.save(&self.memory.experiments, of))
    }

    async fn set_finalizers(&self, of: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        Ok(self.save(&self.memory.experiments, of))
    }

    fn announce(&self, _: ObjectReference, _: Event) {}
}

pub struct Rig {
    pub api: Api,
    /// By pod UID.
    leads: HashMap<String, (Outbox, Option<Orders>)>,
    /// The most Trials that any pass has had to look at.
    pub widest_view: usize,
    /// Trials that never get on.
    pub stalled: fn(&str) -> bool,
}

fn key() -> ExperimentKey {
    ("team".to_owned(), "tour".to_owned())
}

impl Rig {
    pub fn new(mut spec: Value) -> Self {
        spec["objective"] = json!({"metric": "score", "mode": "Maximize"});
        spec["storage"] = json!({"pvc": {"claimName": "checkpoints"}});
        spec["workers"] = json!({"template": {"spec": {"containers": [{"name": "trainer", "command": ["train"]}]}}});
        let mut experiment = Experiment::new("tour", serde_json::from_value(spec).unwrap());
        (experiment.metadata.namespace, experiment.metadata.generation) = (Some(key().0), Some(1));
        let api = Api {
            memory: Memory::new(Installation::default()),
            now: Mutex::default(),
            writes: 0.into(),
            largest: Mutex::default(),
        };
        api.save(&api.memory.experiments, &experiment);
        Self { api, leads: HashMap::new(), widest_view: 0, stalled: |_| false }
    }

    pub fn experiment(&self) -> Arc<Experiment> {
        self.api.memory.experiments.get("team", "tour").unwrap()
    }

    pub fn status(&self) -> ExperimentStatus {
        self.experiment().status.clone().unwrap_or_default()
    }

    /// What the leads were last told to do, by trial.
    pub fn directives(&self) -> BTreeMap<&str, Directive> {
        let assignments = self.leads.values().flat_map(|(_, orders)| orders).flat_map(|orders| &orders.assignments);
        assignments.map(|assignment| (assignment.trial.as_str(), assignment.directive)).collect()
    }

    pub fn finish(&mut self) -> ExperimentStatus {
        self.step(10);
        let mut writes = [0; 100];
        for turn in 0.. {
            if self.status().phase == Some(ExperimentPhase::Succeeded) && self.api.memory.pods.all().is_empty() {
                break;
            }
            let earlier = std::mem::replace(&mut writes[turn % 100], self.api.writes());
            assert_ne!(earlier, self.api.writes(), "stuck: {:?}", self.status());
            self.step(10);
        }
        self.status()
    }

    /// Every lead reports, and one pass follows.
    pub fn step(&mut self, milliseconds: i64) {
        let now = *self.api.now.lock().unwrap() + SignedDuration::from_millis(milliseconds);
        *self.api.now.lock().unwrap() = now;
        let (memory, key) = (&self.api.memory, key());
        for pod in memory.pods.all() {
            let connect = || (memory.links.connect(&key, pod.id(), None, now), None);
            let (outbox, orders) = self.leads.entry(pod.id().to_owned()).or_insert_with(connect);
            if let Some(Down::Orders(new)) = &*outbox.borrow() {
                *orders = Some((**new).clone());
            }
            memory.links.receive(&key, pod.id(), outbox, report(orders.as_ref(), self.stalled), now);
        }
        let mut view = memory.observe(&key, now, None).unwrap();
        let messages = block_on(pass::run(&self.api, &mut view)).unwrap();
        self.widest_view = self.widest_view.max(view.trials.len());
        memory.deliver(&key, &view, messages);
    }
}

fn report(orders: Option<&Orders>, stalled: fn(&str) -> bool) -> Report {
    let Some(orders) = orders else { return Report { sequence: 1, ready: true, ..Report::default() } };
    let chore = orders.chore.clone().map(|chore| {
        let outcome = match &chore {
            StoreTask::Open(open) => Outcome::Opened { folder: open.folder.clone(), incarnation: 1, seed: 1 },
            _ => Outcome::Done,
        };
        StoreTaskReport { chore, outcome }
    });
    let moving = orders.assignments.iter().filter(|assignment| !stalled(&assignment.trial));
    let trials = moving.map(|assignment| train(assignment, orders.settings.iterations.unwrap_or(1))).collect();
    Report { sequence: orders.acknowledged + 1, ready: true, used: true, trials, notices: Vec::new(), chore }
}

/// Goes on by one iteration.
fn train(assignment: &Assignment, limit: u64) -> TrialReport {
    let iteration = assignment.reached + 1;
    let score = assignment.params["x0"].as_f64().unwrap();
    let checkpoint = Some(CheckpointId { run: assignment.run, sequence: iteration });
    let state = match assignment.barrier.filter(|barrier| barrier.due == Due::Iteration(iteration)) {
        _ if iteration >= limit => RunState::Ended { ending: Ending::Completed, surplus: false },
        Some(barrier) => {
            RunState::Waiting(Arrival { barrier: barrier.number, iteration, score: Some(score), checkpoint })
        }
        None => RunState::Running,
    };
    let best = Some(Best { score, iteration, params: assignment.params.clone(), checkpoint });
    let mut metrics = Metrics::from([("score".to_owned(), score.into())]);
    // A control character takes six bytes in JSON.
    let notes = assignment.params.get("notes").and_then(Value::as_u64).unwrap_or_default();
    metrics.extend((0..notes).map(|index| (format!("{index:0>256}"), "\u{1}".repeat(4096).into())));
    TrialReport {
        trial: assignment.trial.clone(),
        uid: assignment.uid.clone(),
        run: assignment.run,
        state,
        progress: Some(Progress { iteration, metrics, latest: checkpoint, best }),
        clone_saved: assignment.clone.is_some(),
        problem: None,
        setback: None,
    }
}
