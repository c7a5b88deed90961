//! Where a pass runs.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use cultivar_api::{Experiment, Trial};
use cultivar_operator::{
    pass::{Cluster, WriteError},
    plan::Event,
    runtime::threads::run_pass,
};
use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use serde_json::json;

use crate::given::given;

/// Only a failing test waits for it.
const PATIENCE: Duration = Duration::from_mins(1);

/// A Trial is created in the same step as its parameters are suggested. This holds that step's thread until another task
/// has run.
struct Slow;

impl Cluster for Slow {
    async fn create_trial(&self, _: &Trial) -> Result<Arc<Trial>, WriteError> {
        let (served, heard) = mpsc::channel();
        tokio::spawn(async move { served.send(()) });
        heard.recv_timeout(PATIENCE).expect("other tasks should run during a suggestion");
        Err(WriteError::Unknown("another task has run".to_owned()))
    }

    async fn replace_trial(&self, _: &Trial) -> Result<Arc<Trial>, WriteError> {
        Err(WriteError::Stale)
    }

    async fn replace_trial_status(&self, _: &Trial) -> Result<Arc<Trial>, WriteError> {
        Err(WriteError::Stale)
    }

    async fn create_pod(&self, _: &Pod) -> Result<Arc<Pod>, WriteError> {
        Err(WriteError::Stale)
    }

    async fn delete_pod(&self, _: &Pod) -> Result<Option<Arc<Pod>>, WriteError> {
        Err(WriteError::Stale)
    }

    async fn replace_status(&self, _: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        Err(WriteError::Stale)
    }

    async fn set_finalizers(&self, _: &Experiment) -> Result<Arc<Experiment>, WriteError> {
        Err(WriteError::Stale)
    }

    fn announce(&self, _: ObjectReference, _: Event) {}
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_slow_suggestion_leaves_the_only_thread_to_other_tasks() {
    let derived = json!([{"name": "lr", "float": {"min": 0, "max": 1}}, {"name": "twice", "expression": "2 * lr"}]);
    for spec in [
        json!({"search": {"algorithm": "TPE"}}),
        json!({"search": {"algorithm": "Bayesian"}}),
        json!({"scheduler": {"pb2": {}}}),
        json!({"parameters": derived}),
    ] {
        let mut view = given().spec(spec).view();
        let outcome = tokio::spawn(async move { run_pass(&Slow, &mut view).await }).await.unwrap();
        assert_eq!(outcome.unwrap_err().to_string(), "another task has run");
    }
}
