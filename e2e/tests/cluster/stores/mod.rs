//! Checkpoints and files on their way to a claim or a bucket, and back.

mod files;
mod keeping;
mod reclaim;
pub mod relay;
mod restoring;
mod saving;
mod setup;
mod trouble;

use cultivar_e2e::{Experiment, Json};
use serde_json::Value;

/// Waits until the Experiment is stuck for a cause with these words in it, and returns the condition.
#[track_caller]
fn wait_until_stuck(experiment: &Experiment, words: &str) -> Value {
    let mut stuck = None;
    experiment.wait_for(&format!("status to say {words:?}"), || {
        stuck = stuck_condition(experiment).filter(|condition| condition["message"].text().contains(words));
        stuck.is_some()
    });
    stuck.unwrap()
}

fn stuck_condition(experiment: &Experiment) -> Option<Value> {
    let status = experiment.status();
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == "Stuck").cloned()
}

/// Waits until the trial's status names the checkpoint of this sequence number as its latest, and returns its folder.
#[track_caller]
fn wait_for_commit(experiment: &Experiment, index: usize, sequence: u64) -> String {
    let mut folder = None;
    experiment.wait_for(&format!("status to name checkpoint {sequence}"), || {
        let latest =
            experiment.trials().get(index).and_then(|trial| trial["status"]["checkpoint"].as_str().map(str::to_owned));
        folder = latest.filter(|folder| folder.ends_with(&format!("-{sequence:06}")));
        folder.is_some()
    });
    folder.unwrap()
}

#[track_caller]
fn first_pod(experiment: &Experiment) -> String {
    experiment.pods()[0]["metadata"]["name"].text().to_owned()
}

/// Gives the trainer's pod one more volume, which is not mounted.
fn add_volume(manifest: &mut Value, volume: Value) {
    manifest["spec"]["workers"]["template"]["spec"]["volumes"].as_array_mut().unwrap().push(volume);
}
