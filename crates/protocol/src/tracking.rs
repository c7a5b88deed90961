//! What one lead should copy to MLflow, and how far it has come. Like all orders and reports, each is the whole state.

use serde::{Deserialize, Serialize};

use crate::Params;

/// Holds [`Config`] as JSON, in the pods of an Experiment with `tracking`.
pub const CONFIG_VAR: &str = "CULTIVAR_TRACKING";
/// Has a file for each of these variables, which the kubelet keeps current. Without it, the variables count.
pub const CREDENTIALS_DIR: &str = "/cultivar/mlflow";
pub const TOKEN_VAR: &str = "MLFLOW_TRACKING_TOKEN";
pub const USERNAME_VAR: &str = "MLFLOW_TRACKING_USERNAME";
pub const PASSWORD_VAR: &str = "MLFLOW_TRACKING_PASSWORD";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// The Experiment's name.
    pub name: String,
    pub mlflow: Option<Server>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    pub uri: String,
    pub experiment: String,
    /// A digest of both, under which the store keeps the runs' ids.
    pub destination: String,
    pub wait_for_run_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// In the store.
    pub folder: String,
    pub metric: Option<String>,
    /// A scheduler changes parameters. MLflow's can't be changed, so they are sent when a trial has ended.
    pub mutates: bool,
    pub experiment: Entry,
    /// All that have begun and not ended, and some of the ended ones that the server lacks.
    pub trials: Vec<Entry>,
    /// Present if nothing will follow this order. It is reported back once all is done.
    pub last: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub name: String,
    pub state: State,
    pub run: u32,
    pub start_ms: Option<i64>,
    pub end: Option<End>,
}

/// MLflow's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    Scheduled,
    Running,
    Finished,
    Failed,
    Killed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct End {
    pub at_ms: i64,
    pub message: String,
    pub score: Option<f64>,
    /// Those that made the score, if there is one.
    pub params: Params,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Of the Experiment's own run.
    pub run_id: Option<String>,
    /// The order's ended trials that the server has whole.
    pub ended: Vec<Entry>,
    pub last: Option<String>,
    pub problem: Option<String>,
}
