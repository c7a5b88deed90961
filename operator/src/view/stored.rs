//! A Trial as `trial.json` keeps it.

use cultivar_api::{Trial, TrialSpec, TrialStatus};
use cultivar_protocol::store_task::{ExperimentStamp, Owner};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{View, head_start};

/// What `trial.json` keeps of a Trial.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub spec: TrialSpec,
    pub status: TrialStatus,
}

pub fn record_of(view: &View, trial: &Trial) -> Value {
    let mut trial = trial.clone();
    head_start::confirm(&mut trial);
    let mut record = json!(Record { spec: trial.spec, status: trial.status.unwrap_or_default() });
    let stamp = ExperimentStamp { owner: owner(view), seed: view.seed(), identity: view.compiled.identity.clone() };
    record[ExperimentStamp::KEY] = json!(stamp);
    record
}

/// The Experiment, as the store knows it.
pub fn owner(view: &View) -> Owner {
    Owner {
        uid: view.uid().to_owned(),
        name: format!("{}/{}", view.experiment.namespace().unwrap_or_default(), view.experiment.name_any()),
        installation: view.installation.id.clone(),
        created: view.experiment.creation_timestamp().map_or(0, |time| time.0.as_second()),
    }
}
