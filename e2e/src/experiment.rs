//! One Experiment: its objects, its Events and its files. Trials are named by their index.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Json, Sandbox, wait_for, yaml};

pub struct Experiment<'a> {
    sandbox: &'a Sandbox,
    pub name: String,
}

/// A folder under a trial's `checkpoints/`.
#[derive(Debug)]
pub struct Checkpoint {
    /// As a status would name it.
    pub folder: String,
    /// Null unless it is committed.
    pub manifest: Value,
    /// Relative to the folder, and without the manifest.
    pub files: Vec<String>,
}

impl<'a> Experiment<'a> {
    pub fn new(sandbox: &'a Sandbox, name: &str) -> Self {
        Self { sandbox, name: name.to_owned() }
    }

    pub fn status(&self) -> Value {
        self.sandbox.get(&format!("cexp/{}", self.name))["status"].take()
    }

    #[track_caller]
    pub fn trial(&self, index: usize) -> Value {
        self.sandbox.get(&format!("ctrial/{}-{index}", self.name))
    }

    /// In the order of their indexes.
    pub fn trials(&self) -> Vec<Value> {
        self.labelled("ctrial")
    }

    pub fn pods(&self) -> Vec<Value> {
        self.labelled("pods")
    }

    /// The pod of this rank, for an Experiment with one worker group. It waits until the pod's status shows it running.
    #[track_caller]
    pub fn pod(&self, rank: usize) -> Value {
        let is_wanted = |pod: &Value| {
            pod["metadata"]["labels"]["cultivar.dev/index"].text().parse() == Ok(rank)
                && pod["metadata"]["deletionTimestamp"].is_null()
                && pod["status"]["phase"] == "Running"
        };
        let mut pod = None;
        wait_for(&format!("the pod of rank {rank}"), || {
            pod = self.pods().into_iter().find(is_wanted);
            pod.is_some()
        });
        pod.expect("the wait found one")
    }

    /// Null unless it holds.
    pub fn condition(&self, kind: &str) -> Value {
        let status = self.status();
        status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == kind).cloned().unwrap_or_default()
    }

    /// How many trials wait for the others to complete a round.
    pub fn at_barrier(&self) -> usize {
        self.trials().iter().filter(|trial| trial["status"]["scheduler"]["entry"].is_object()).count()
    }

    /// Merges YAML into the spec.
    #[track_caller]
    pub fn patch(&self, spec: &str) {
        let patch = format!("--patch={}", json!({"spec": yaml(spec)}));
        self.sandbox.kubectl(&["patch", "cexp", &self.name, "--type=merge", &patch]);
    }

    /// Its Trials and pods outlive it for a moment.
    #[track_caller]
    pub fn delete(&self) {
        self.sandbox.kubectl(&["delete", "cexp", &self.name]);
    }

    #[track_caller]
    pub fn wait_for_leftovers_to_go(&self) {
        wait_for("the pods and Trials to go", || self.pods().is_empty() && self.trials().is_empty());
    }

    fn labelled(&self, kind: &str) -> Vec<Value> {
        let mut objects = self.sandbox.get(kind)["items"].items().to_vec();
        objects.retain(|object| object["metadata"]["labels"]["cultivar.dev/experiment"] == *self.name);
        objects.sort_by_key(|object| {
            let name = object["metadata"]["name"].text();
            (name.len(), name.to_owned())
        });
        objects
    }

    /// Waits for an Event on the Experiment, and returns the messages of all that have this reason.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str) -> Vec<String> {
        self.wait_for_event_on("Experiment", &self.name, reason)
    }

    /// Like [`Self::wait_for_event`], on a Trial.
    #[track_caller]
    pub fn wait_for_trial_event(&self, index: usize, reason: &str) -> Vec<String> {
        self.wait_for_event_on("Trial", &format!("{}-{index}", self.name), reason)
    }

    #[track_caller]
    fn wait_for_event_on(&self, kind: &str, name: &str, reason: &str) -> Vec<String> {
        let mut messages = Vec::new();
        wait_for(&format!("a {reason} Event on {kind} {name}"), || {
            messages = self.events_on(kind, name, reason);
            !messages.is_empty()
        });
        messages
    }

    /// The messages of all the Events that have this reason, on an Experiment that has ended.
    #[track_caller]
    pub fn events(&self, reason: &str) -> Vec<String> {
        // Events trail the status but keep their order, so none is still to come after the one that tells of the end.
        let object = self.sandbox.get(&format!("cexp/{}", self.name));
        let is_the_end = |event: &Value| {
            // A trial's failure has the same reason as the Experiment's.
            let ends = event["reason"] == "Completed" || event["message"] == object["status"]["message"];
            ends && event["involvedObject"]["uid"] == object["metadata"]["uid"]
        };
        wait_for("the Event of the Experiment's end", || {
            self.sandbox.get("events")["items"].items().iter().any(is_the_end)
        });
        self.events_on("Experiment", &self.name, reason)
    }

    fn events_on(&self, kind: &str, name: &str, reason: &str) -> Vec<String> {
        let wanted = |event: &&Value| {
            let object = &event["involvedObject"];
            event["reason"] == reason && object["kind"] == kind && object["name"] == name
        };
        let events = self.sandbox.get("events");
        events["items"].items().iter().filter(wanted).map(|event| event["message"].text().to_owned()).collect()
    }

    /// Waits until a status that describes the current spec has this phase.
    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) {
        self.wait_for(&format!("the phase {phase}"), || self.current_status()["phase"] == phase);
    }

    /// Like [`wait_for`], but gives up as soon as the Experiment has failed.
    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_for(what, || {
            // Read first, so that a condition which came true with the failure still counts.
            let status = self.current_status();
            let holds = condition();
            assert!(holds || status["phase"] != "Failed", "failed while waiting for {what}: {}", status["message"]);
            holds
        });
    }

    /// Waits for a trainer to come to `gate NAME`.
    #[track_caller]
    pub fn wait_for_gate(&self, name: &str) {
        self.wait_for(&format!("a trainer at the gate {name}"), || self.sandbox.gates.reached(name));
    }

    /// Waits for the end and returns the status, which must say `Succeeded`.
    #[track_caller]
    pub fn succeeds(&self) -> Value {
        let status = self.ends();
        assert_eq!(status["phase"], "Succeeded", "{}", status["message"]);
        status
    }

    /// Waits for `Succeeded` or `Failed`, and returns the status.
    #[track_caller]
    pub fn ends(&self) -> Value {
        let mut status = Value::Null;
        wait_for("the Experiment's end", || {
            status = self.current_status();
            status["phase"] == "Succeeded" || status["phase"] == "Failed"
        });
        status
    }

    /// Null while the status describes an earlier spec.
    fn current_status(&self) -> Value {
        let mut object = self.sandbox.get(&format!("cexp/{}", self.name));
        let current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
        if current { object["status"].take() } else { Value::Null }
    }

    /// The trial's folder in the store, under the default `storage.path`.
    pub fn folder(&self, index: usize) -> String {
        format!("{}/{name}/{name}-{index}", self.sandbox.namespace, name = self.name)
    }

    /// The rows of the trial's `result.json`.
    #[track_caller]
    pub fn results(&self, index: usize) -> Vec<Value> {
        let rows = self.sandbox.store.read(&format!("{}/result.json", self.folder(index)));
        rows.lines().map(|row| serde_json::from_str(row).expect("a row of JSON")).collect()
    }

    /// One whole number from each of those rows.
    #[track_caller]
    pub fn column(&self, index: usize, name: &str) -> Vec<u64> {
        self.results(index).iter().map(|row| row[name].count()).collect()
    }

    /// Everything under the trial's `checkpoints/`, committed or not, oldest first.
    pub fn checkpoints(&self, index: usize) -> Vec<Checkpoint> {
        let store = &self.sandbox.store;
        let parent = format!("{}/checkpoints", self.folder(index));
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for path in store.list(&parent) {
            let (id, file) = path.split_once('/').unwrap_or((&path, ""));
            folders.entry(format!("{parent}/{id}")).or_default().push(file.to_owned());
        }
        let checkpoint = |(folder, mut files): (String, Vec<String>)| {
            // A manifest that came after the listing would vouch for files that the listing lacks.
            let listed = files.iter().position(|file| file == "manifest.json").map(|at| files.remove(at));
            let manifest = listed.and_then(|file| store.try_read(&format!("{folder}/{file}")));
            let manifest = manifest.map(|json| serde_json::from_slice(&json).expect("a whole manifest"));
            Checkpoint { folder, manifest: manifest.unwrap_or_default(), files }
        };
        folders.into_iter().map(checkpoint).collect()
    }

    /// The iteration of each of [`Self::checkpoints`]. One without a manifest counts as 0, so debris is seen.
    pub fn saved_iterations(&self, index: usize) -> Vec<u64> {
        self.checkpoints(index)
            .iter()
            .map(|checkpoint| checkpoint.manifest["iteration"].as_u64().unwrap_or(0))
            .collect()
    }
}
