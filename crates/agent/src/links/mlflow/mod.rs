//! An MLflow server: the run of each trial, and what is logged to it.
//!
//! The server chooses a run's id, and every pod must come to the same one. So ids are kept in the store, where the
//! first to be written stands. A pod that loses that race deletes the run that it has made.

pub mod batch;
mod client;

use std::path::Path;

use anyhow::{Context, Result};
use cultivar_protocol::tracking::{Server, State};
use cultivar_storage::{Store, records};
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use self::client::Refusal;
use self::{batch::Batch, client::Client};

/// No trial has such a name.
const EXPERIMENT_RUN: &str = "_experiment";
const FOLDER_TAG: &str = "cultivar.folder";
const LOGGED_TAG: &str = "cultivar.logged";

pub struct Mlflow {
    pub server: Server,
    /// The Experiment's.
    name: String,
    client: Client,
    store: Store,
    /// Held while the Experiment's run is looked for, which all of a pod's trials do at once.
    making_parent: Mutex<()>,
}

pub struct Run {
    pub id: String,
    /// Somebody has deleted it, and so wants no more of it.
    pub is_deleted: bool,
    start_ms: i64,
    pub logged: batch::Mark,
    pub params: Vec<(String, String)>,
}

impl Mlflow {
    pub fn new(server: Server, name: String, store: Store, fallback_roots: Option<&Path>) -> Self {
        Self { client: Client::new(&server.uri, fallback_roots), server, name, store, making_parent: Mutex::default() }
    }

    fn key(&self, folder: &str, trial: Option<&str>) -> String {
        let name = trial.unwrap_or(EXPERIMENT_RUN);
        format!("{folder}/{}/mlflow-{}/{name}", records::TRACKING, self.server.destination)
    }

    /// Of a trial's run or, with none, the Experiment's. This asks only the store.
    pub async fn known_id(&self, folder: &str, trial: Option<&str>) -> Result<Option<String>> {
        Ok(self.store.get(&self.key(folder, trial)).await?.map(|id| String::from_utf8_lossy(&id).into_owned()))
    }

    /// The same, but makes the run if there is none. It starts now, unless it is made late.
    pub async fn id(&self, folder: &str, trial: Option<&str>, start_ms: Option<i64>) -> Result<String> {
        let _guard = if trial.is_none() { Some(self.making_parent.lock().await) } else { None };
        if let Some(id) = self.known_id(folder, trial).await? {
            return Ok(id);
        }
        let mut tags = vec![json!({"key": FOLDER_TAG, "value": folder})];
        if trial.is_some() {
            tags.push(json!({"key": "mlflow.parentRunId", "value": Box::pin(self.id(folder, None, None)).await?}));
        }
        let run = json!({
            "experiment_id": self.experiment_id().await?, "run_name": trial.unwrap_or(&self.name), "tags": tags,
            "start_time": start_ms.unwrap_or_else(|| jiff::Timestamp::now().as_millisecond()),
        });
        let id = text(&self.client.post("runs/create", &run).await?["run"]["info"]["run_id"])?;
        self.store.put_if(&self.key(folder, trial), id.clone(), None).await?;
        let standing = self.known_id(folder, trial).await?.context("the run's id has gone from the store")?;
        if standing != id {
            self.client.post("runs/delete", &json!({"run_id": id})).await?;
        }
        Ok(standing)
    }

    async fn experiment_id(&self) -> Result<String> {
        let name = &self.server.experiment;
        let find = async || self.client.get("experiments/get-by-name", "experiment_name", name).await;
        let found = match find().await {
            Err(error) if Refusal::is(&error, "RESOURCE_DOES_NOT_EXIST") => {
                match self.client.post("experiments/create", &json!({"name": name})).await {
                    Ok(made) => return text(&made["experiment_id"]),
                    // Another pod may have been first.
                    Err(error) => find().await.or(Err(error))?,
                }
            }
            found => found?,
        };
        text(&found["experiment"]["experiment_id"])
    }

    pub async fn open(&self, folder: &str, trial: Option<&str>, start_ms: Option<i64>) -> Result<Run> {
        let id = self.id(folder, trial, start_ms).await?;
        let found = match self.client.get("runs/get", "run_id", &id).await {
            // The server has lost it, so the next try makes another.
            Err(error) if Refusal::is(&error, "RESOURCE_DOES_NOT_EXIST") => {
                self.store.delete(&[self.key(folder, trial)]).await?;
                return Err(error);
            }
            found => found?["run"].take(),
        };
        let logged = pairs(&found, "tags").into_iter().find(|(key, _)| key == LOGGED_TAG);
        Ok(Run {
            id,
            start_ms: found["info"]["start_time"].as_i64().unwrap_or(0),
            is_deleted: found["info"]["lifecycle_stage"] == "deleted",
            logged: logged.and_then(|(_, mark)| serde_json::from_str(&mark).ok()).unwrap_or_default(),
            params: pairs(&found, "params"),
        })
    }

    /// Deletes the empty runs that pods made for this folder, and died before they could record or delete.
    ///
    /// Call it when every recorded run has been logged to, and no other pod is left.
    pub async fn delete_strays(&self, folder: &str) -> Result<()> {
        for run in &self.running(folder).await? {
            let is_empty = pairs(run, "params").is_empty() && pairs(run, "metrics").is_empty();
            if is_empty && pairs(run, "tags").iter().all(|(key, _)| key != LOGGED_TAG) {
                self.client.post("runs/delete", &json!({"run_id": run["info"]["run_id"]})).await?;
            }
        }
        Ok(())
    }

    /// Marks every running run of this folder as waiting.
    pub async fn pause_all(&self, folder: &str) -> Result<()> {
        loop {
            let runs = self.running(folder).await?;
            if runs.is_empty() {
                return Ok(());
            }
            for run in runs {
                let change = json!({"run_id": run["info"]["run_id"], "status": State::Scheduled});
                self.client.post("runs/update", &change).await?;
            }
        }
    }

    /// Up to 200 of this folder's. Other searches may have any number in the same experiment.
    async fn running(&self, folder: &str) -> Result<Vec<Value>> {
        // A filter has no way to quote every character, and `_` stands for any one.
        let pattern = folder.replace(|it: char| !it.is_ascii_alphanumeric() && !"-./".contains(it), "_");
        let filter = format!("attributes.status = 'RUNNING' AND tags.`{FOLDER_TAG}` LIKE '{pattern}'");
        let query = json!({"experiment_ids": [self.experiment_id().await?], "filter": filter, "max_results": 200});
        let is_ours = |run: &&Value| pairs(run, "tags").iter().any(|(key, value)| key == FOLDER_TAG && value == folder);
        let found = self.client.post("runs/search", &query).await?;
        Ok(found["runs"].as_array().into_iter().flatten().filter(is_ours).cloned().collect())
    }

    /// The lightest of the requests that making a run takes.
    pub async fn ping(&self) -> Result<()> {
        self.experiment_id().await.map(drop)
    }

    pub async fn log(&self, run: &Run, mut batch: Batch) -> Result<()> {
        // It goes with the last part, so it never claims a row that hasn't arrived.
        batch.tag(LOGGED_TAG, &json!(run.logged).to_string());
        for request in batch.requests(&run.id) {
            self.client.post("runs/log-batch", &request).await?;
        }
        Ok(())
    }

    pub async fn set_state(&self, run: &Run, state: State, end_ms: Option<i64>) -> Result<()> {
        let mut change = json!({"run_id": run.id, "status": state});
        if let Some(end_ms) = end_ms {
            // The start may have a fraction of a second, which the end has lost.
            change["end_time"] = end_ms.max(run.start_ms).into();
        }
        self.client.post("runs/update", &change).await.map(drop)
    }
}

fn pairs(run: &Value, kind: &str) -> Vec<(String, String)> {
    let pair = |it: &Value| Some((it["key"].as_str()?.to_owned(), it["value"].as_str().unwrap_or_default().to_owned()));
    run["data"][kind].as_array().into_iter().flatten().filter_map(pair).collect()
}

fn text(id: &Value) -> Result<String> {
    id.as_str().map(str::to_owned).context("the server's answer is not MLflow's")
}
