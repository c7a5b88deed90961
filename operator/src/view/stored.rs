//! A Trial as `trial.json` keeps it.

use cultivar_api::{Trial, TrialSpec, TrialStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::head_start;

/// What `trial.json` keeps of a Trial.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub spec: TrialSpec,
    pub status: TrialStatus,
}

pub fn record_of(trial: &Trial) -> Value {
    let mut trial = trial.clone();
    head_start::confirm(&mut trial);
    json!(Record { spec: trial.spec, status: trial.status.unwrap_or_default() })
}
