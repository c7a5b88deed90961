//! The JSON that rows are made of: Trials' statuses, runs' reports and stored records. All are of `tour-0`, which
//! trains with `lr` 0.1 on the group `g0`, unless a patch says otherwise.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

pub trait Patch: Sized {
    /// A JSON merge patch: `null` removes a field, and a list replaces a list.
    fn merge(&mut self, patch: Value);

    fn with(mut self, patch: Value) -> Self {
        self.merge(patch);
        self
    }
}

impl Patch for Value {
    fn merge(&mut self, patch: Value) {
        match (self, patch) {
            (Self::Object(fields), Self::Object(changes)) => {
                for (name, change) in changes {
                    if change.is_null() {
                        fields.remove(&name);
                    } else {
                        fields.entry(name).or_insert(Self::Null).merge(change);
                    }
                }
            }
            (old, new) => *old = new,
        }
    }
}

/// This many seconds from now.
pub fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).expect("it is within range")
}

pub fn at(seconds: i64) -> Value {
    time(seconds).to_string().into()
}

pub fn template(image: &str) -> Value {
    json!({"spec": {"containers": [{"name": "trainer", "image": image, "command": ["train"]}]}})
}

pub fn container() -> Value {
    json!({
        "name": "trainer", "image": "train:1", "imageID": "example.com/train@sha256:aaaa", "ready": true,
        "restartCount": 0, "state": {"running": {}},
    })
}

/// A patch for a container that the kubelet has yet to start.
pub fn waiting(reason: &str) -> Value {
    json!({"imageID": "", "state": {"running": null, "waiting": {"reason": reason}}})
}

/// A patch for a container that has ended.
pub fn terminated(reason: &str, code: i32) -> Value {
    json!({"state": {"running": null, "terminated": {"reason": reason, "exitCode": code}}})
}

/// A patch for a pod that the cluster has taken away.
pub fn preempted() -> Value {
    let target = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
    json!({"status": {"phase": "Failed", "conditions": [target]}})
}

/// A patch for a pod that no node has room for.
pub fn unschedulable() -> Value {
    let condition =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"});
    json!({"status": {"phase": "Pending", "conditions": [condition], "containerStatuses": null}})
}

/// The code in the pods, unless a row gives them other code.
pub fn revision() -> Value {
    json!({"template": "$template", "image": "train:1", "digest": "sha256:aaaa"})
}

/// The same template, when its tag named another image.
pub fn earlier_build() -> Value {
    revision().with(json!({"digest": "sha256:bbbb"}))
}

pub fn span(after: u64, run: u32, revision: Value) -> Value {
    revision.with(json!({"after": after, "run": run}))
}

pub fn checkpoint(trial: u32, run: u32, sequence: u32) -> String {
    format!("team/tour/tour-{trial}/checkpoints/001-{run:04}-{sequence:06}")
}

pub fn best(value: f64) -> Value {
    json!({"value": value, "iteration": 3, "parameters": {"lr": 0.1}, "revision": revision()})
}

pub fn worker(group: u32) -> Value {
    json!({"group": format!("g{group}"), "leadUid": format!("g{group}-0"), "setup": "$setup", "iterationLimit": 10})
}

/// What a head start's annotation holds.
pub fn start() -> Value {
    worker(0).with(json!({"parameters": {"lr": 0.1}, "revision": revision()}))
}

/// It has never started.
pub fn pending() -> Value {
    json!({"phase": "Pending", "iteration": 0, "attempts": 0, "failures": 0, "clones": 0, "run": 0})
}

/// Its first run has done three iterations.
pub fn paused() -> Value {
    pending().with(json!({
        "phase": "Paused", "iteration": 3, "attempts": 1, "run": 1, "parameters": {"lr": 0.1},
        "revisions": [span(0, 1, revision())], "startTime": at(-50),
    }))
}

pub fn running() -> Value {
    running_on(0)
}

pub fn running_on(group: u32) -> Value {
    paused().with(json!({"phase": "Running", "worker": worker(group)}))
}

pub fn succeeded() -> Value {
    let end = json!({"time": at(-10), "atLimit": true});
    paused().with(json!({"phase": "Succeeded", "iteration": 10, "best": best(0.5), "end": end}))
}

pub fn stopped() -> Value {
    paused().with(json!({"phase": "Stopped", "end": {"time": at(-10)}}))
}

/// It has spent its three retries without a result.
pub fn failed() -> Value {
    let summary = "rank 0 exited with code 3";
    paused().with(json!({
        "phase": "Failed", "iteration": 0, "attempts": 4, "failures": 4, "run": 4, "message": summary,
        "failure": {"summary": summary, "cause": {"kind": "Exit", "rank": 0, "exitCode": 3}},
        "end": {"time": at(-10), "failedSetup": "$setup"},
    }))
}

/// The status as 0.1.0 wrote it.
pub fn released(status: Value) -> Value {
    let mut status = status.with(json!({"parameters": null, "revisions": null, "failure": null}));
    if let Some(best) = status.get_mut("best") {
        best.merge(json!({"revision": null}));
    }
    status
}

/// A patch for the spec.
pub fn pbt() -> Value {
    json!({"scheduler": {"pbt": {"interval": 3, "quantile": 0.5}}})
}

/// A patch for the status of a trial that waits at its first barrier.
pub fn arrived(trial: u32, score: f64) -> Value {
    let entry = json!({"iteration": 3, "score": score, "checkpoint": checkpoint(trial, 1, 1)});
    json!({"scheduler": {"decisions": 0, "entry": entry}})
}

/// A member on `g0` that has passed four rounds, and trains with `lr` 0.5.
pub fn veteran() -> Value {
    let scheduler = json!({"decisions": 4, "last": {"iteration": 12, "score": 0.5}});
    running().with(json!({"iteration": 13, "parameters": {"lr": 0.5}, "scheduler": scheduler}))
}

/// A member on `g1` that has arrived untrained at the fifth round.
pub fn newcomer() -> Value {
    let scheduler = json!({"decisions": 4, "joining": true, "entry": {"iteration": 0}});
    running_on(1).with(json!({"iteration": 0, "scheduler": scheduler}))
}

/// A patch for the spec of a trial that had `lr` 0.1, and lost the first round to `tour-1`.
pub fn cloned() -> Value {
    json!({"parameters": {"lr": 0.6}, "clone": {
        "round": 1, "iteration": 3, "incarnation": 1, "run": 1, "score": 0.1, "previousParameters": {"lr": 0.1},
        "donor": "tour-1", "source": checkpoint(1, 1, 1), "donorIteration": 4, "donorScore": 0.9,
        "donorParameters": {"lr": 0.5},
    }})
}

/// That trial's status, until it has a checkpoint of its own.
pub fn unsaved_clone() -> Value {
    let scheduler = json!({"decisions": 1, "last": {"iteration": 4}, "unsavedClone": {"failedOnce": false}});
    running().with(json!({"run": 2, "clones": 1, "iteration": 4, "parameters": {"lr": 0.6}, "scheduler": scheduler}))
}

pub fn saved_clone() -> Value {
    unsaved_clone().with(json!({"scheduler": {"unsavedClone": null}}))
}

/// The report of a trial's first run, which has yet to restore.
pub fn run_of(trial: u32) -> Value {
    let name = format!("tour-{trial}");
    json!({"trial": name, "uid": name, "run": {"incarnation": 1, "number": 1}, "state": "running", "cloneSaved": false})
}

pub fn reached(iteration: u64) -> Value {
    run_of(0).with(json!({"progress": {"iteration": iteration, "from": 0, "metrics": {"score": 0.5}}}))
}

/// A patch for a report.
pub fn numbered(run: u32) -> Value {
    json!({"run": {"number": run}})
}

pub fn ended(ending: Value) -> Value {
    let mut run = run_of(0).with(json!({"state": {"ended": {"surplus": false}}}));
    run["state"]["ended"]["ending"] = ending;
    run
}

pub fn completed() -> Value {
    let best = json!({"score": 0.5, "iteration": 10, "params": {"lr": 0.1}, "checkpoint": "001-0001-000001"});
    let progress = json!({"iteration": 10, "metrics": {"score": 0.5}, "latest": "001-0001-000001", "best": best});
    ended(json!("completed")).with(json!({"progress": progress}))
}

pub fn exit(code: i32, output: &str) -> Value {
    json!({"failed": {
        "cause": format!("rank 0 exited with code {code}"), "output": output, "loadingClone": false,
        "reason": {"kind": "Exit", "rank": 0, "exitCode": code},
    }})
}

/// The `trial.json` of a trial with this status.
pub fn stored(status: Value) -> Value {
    let mut stored = json!({"trial": "tour-0", "run": {"incarnation": 1, "number": status["run"]}});
    stored["record"] = Value::from_iter([("spec", json!({"parameters": {"lr": 0.1}})), ("status", status)]);
    stored
}

/// The outcome of reading the last page of stored trials.
pub fn page(trials: &[Value]) -> Value {
    json!({"trials": {"trials": trials}})
}
