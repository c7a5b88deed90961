//! Experiment trackers, to which results are copied.

use cultivar_model::fingerprint;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExperimentSpec, SpecError, TimeSpan};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tracking {
    /// Copies each trial's parameters, metrics and state to a run of its own, under one run for the Experiment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mlflow: Option<Mlflow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mlflow {
    /// The tracking server, as the pods reach it. It starts with http:// or https://.
    #[schemars(length(max = 1024))]
    pub uri: String,
    /// The MLflow experiment that holds the runs. By default it has this Experiment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub experiment: Option<String>,
    /// A Secret with the key MLFLOW_TRACKING_TOKEN, or with MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: Option<String>,
    /// How long a trial's first start may wait for the server to make its run, which the program gets in MLFLOW_RUN_ID.
    /// The default is 1s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_run: Option<TimeSpan>,
}

impl Mlflow {
    /// Changes when the runs belong elsewhere.
    pub fn destination(&self) -> String {
        fingerprint::template(&serde_json::json!([self.uri.trim_end_matches('/'), self.experiment]))
    }
}

/// How far tracking.mlflow has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrackingStatus {
    /// The id of the Experiment's own run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// Why the server is behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Present once the Experiment has ended or is suspended and the server has everything: a digest of that state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caught_up: Option<String>,
    /// Since when an Experiment that has ended or is suspended has waited for the server to take more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Time>,
}

impl ExperimentSpec {
    pub fn mlflow(&self) -> Option<&Mlflow> {
        self.tracking.as_ref()?.mlflow.as_ref()
    }

    /// Whether its scheduler changes a trial's parameters as it trains.
    pub fn mutates(&self) -> bool {
        self.has_population() || self.scheduler.as_ref().is_some_and(|scheduler| scheduler.replay.is_some())
    }

    pub(crate) fn check_tracking(&self) -> Result<(), SpecError> {
        if self.tracking.is_some() && self.storage.is_none() {
            return Err(SpecError::new(
                "tracking",
                "needs storage, which has the trials' histories and their runs' ids",
            ));
        }
        let Some(Mlflow { uri, .. }) = self.mlflow() else { return Ok(()) };
        let rest = uri.strip_prefix("https://").or(uri.strip_prefix("http://")).unwrap_or_default();
        let problem = match rest.split('/').next().unwrap_or_default() {
            "" => "must start with http:// or https://, and name a host",
            host if host.contains('@') => "must not hold a password; put it in the Secret that secretName names",
            _ if rest.contains(|it: char| !it.is_ascii_graphic() || "?#".contains(it)) => {
                "must have no space, query or fragment"
            }
            _ => return Ok(()),
        };
        Err(SpecError::new("tracking.mlflow.uri", problem))
    }
}
