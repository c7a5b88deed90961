//! Runs a sandbox's Experiments on the local runner, and shows their objects as kubectl would.

use std::{env, path::Path, sync::Mutex};

use cultivar_local::Run;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Machine(Mutex<State>);

#[derive(Default)]
struct State {
    runs: Vec<Run>,
    events: Vec<Value>,
}

impl Machine {
    pub fn submit(&self, manifest: &Value, namespace: &str, store: &Path) {
        let mut manifest = manifest.clone();
        manifest["metadata"]["namespace"] = namespace.into();
        let mut fitted =
            cultivar_local::fit(serde_json::from_value(manifest).expect("an Experiment"), Some(store)).unwrap();
        // Tests are in `target/debug/deps`.
        let test = env::current_exe().expect("the test's own path");
        fitted.plugin = test.ancestors().nth(2).expect("Cargo's layout").join("kubectl-cultivar");
        assert!(fitted.plugin.exists(), "these tests need the plugin: run ./dev test unit");
        self.0.lock().unwrap().runs.push(Run::start(fitted, None, || {}).unwrap());
    }

    /// `what` is `cexp`, `ctrial` or `events`, perhaps with a name after a slash.
    pub fn get(&self, what: &str) -> Value {
        let State { runs, events } = &mut *self.0.lock().unwrap();
        let (kind, name) = what.split_once('/').unwrap_or((what, ""));
        for run in runs.iter_mut() {
            while let Ok((object, event)) = run.events.try_recv() {
                events.push(json!({"involvedObject": object, "reason": event.reason, "message": event.note}));
            }
        }
        let items: Vec<_> = match kind {
            "cexp" => runs.iter().map(|run| as_served(json!(run.experiment()))).collect(),
            "ctrial" => runs.iter().flat_map(Run::trials).map(|trial| as_served(json!(trial))).collect(),
            "events" => events.clone(),
            _ => panic!("a local sandbox has no {kind}"),
        };
        if name.is_empty() {
            return json!({"items": items});
        }
        items.into_iter().find(|item| item["metadata"]["name"] == name).unwrap_or_else(|| panic!("there is no {what}"))
    }

    /// Kills what is still running. It may run during a panic.
    pub fn clear(&self) {
        for run in self.0.lock().map(|mut state| std::mem::take(&mut state.runs)).unwrap_or_default() {
            if std::thread::panicking() {
                eprintln!("--- {}", json!([run.experiment().status, run.trials()]));
            }
            run.interrupt();
            run.interrupt();
            let _ = run.end.blocking_recv();
        }
    }
}

/// The API server gives `1.0` back as `1`.
fn as_served(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(as_served).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, as_served(field))).collect(),
        _ => value
            .as_f64()
            .and_then(|number| number.to_string().parse::<i64>().ok())
            .filter(|_| value.is_f64())
            .map_or(value, Value::from),
    }
}
