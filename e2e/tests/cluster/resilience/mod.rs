//! No work is lost silently, and the first cause is the one shown: under interrupts, failures and people's edits.

mod failures;
mod interrupts;
mod nodes;
mod operator;
mod resuming;
mod steering;
mod stuck;

use cultivar_e2e::{Experiment, Json, Sandbox};
use serde_json::Value;

/// A trainer whose state counts its steps, so that a step lost or repeated shows in its reports.
///
/// `before_step` is shell that runs as each iteration begins, with the functions of `steps.sh`.
pub fn stepper(before_step: &str) -> String {
    format!("{}\nwhile next; do\n{before_step}\nstep\ndone\n", include_str!("steps.sh"))
}

/// Waits until each of the trial's ranks has come to `hold` in this iteration.
#[track_caller]
pub fn wait_for_hold(experiment: &Experiment, index: usize, ranks: usize, iteration: u64) {
    for rank in 0..ranks {
        experiment.wait_for_gate(&format!("{}-{index}-{rank}-at-{iteration}", experiment.name));
    }
}

/// What one rank has noted under `kind`: the iterations that it `trained`, or those that it `started` from.
fn noted(sandbox: &Sandbox, kind: &str, trial: &str, rank: usize) -> Vec<u64> {
    sandbox.gates.notes(&format!("{kind}-{trial}-{rank}")).iter().map(|line| line.parse().unwrap()).collect()
}

/// Both result files have each iteration once, and each was trained on the state that the one before left.
#[track_caller]
fn assert_whole_history(sandbox: &Sandbox, experiment: &Experiment, index: usize, iterations: u64) {
    let all: Vec<_> = (1..=iterations).collect();
    assert_eq!(experiment.column(index, "training_iteration"), all, "result.json of trial {index}");
    assert_eq!(experiment.column(index, "steps"), all, "the state of trial {index}");

    let table = sandbox.store.read(&format!("{}/progress.csv", experiment.folder(index)));
    let mut rows = table.lines().map(|line| line.split(','));
    let column = rows.next().unwrap().position(|name| name == "training_iteration").unwrap();
    let listed: Vec<u64> = rows.map(|mut row| row.nth(column).unwrap().parse().unwrap()).collect();
    assert_eq!(listed, all, "progress.csv of trial {index}");
}

/// A whole history, and no rank has trained any iteration twice.
#[track_caller]
pub fn assert_nothing_lost(sandbox: &Sandbox, experiment: &Experiment, index: usize, ranks: usize, iterations: u64) {
    assert_whole_history(sandbox, experiment, index, iterations);
    let trial = format!("{}-{index}", experiment.name);
    let all: Vec<_> = (1..=iterations).collect();
    for rank in 0..ranks {
        assert_eq!(noted(sandbox, "trained", &trial, rank), all, "rank {rank} of {trial}");
    }
    assert_eq!(experiment.trial(index)["status"]["failures"], 0);
    let mut setbacks = experiment.events("ProgressLost");
    setbacks.retain(|message| message.starts_with(&trial));
    assert_eq!(setbacks, [""; 0]);
}

#[track_caller]
pub fn assert_says(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is not in {message:?}");
    }
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].text()
}

pub fn uids(objects: &[Value]) -> Vec<String> {
    objects.iter().map(|object| object["metadata"]["uid"].text().to_owned()).collect()
}

pub fn pod_spec(manifest: &mut Value) -> &mut Value {
    &mut manifest["spec"]["workers"]["template"]["spec"]
}
