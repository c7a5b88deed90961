use std::{env, process::Command};

use serde_json::{Value, json};

use crate::harness::{Bench, Script, distance, stderr};

const EPOCHS: u32 = 5;

#[test]
fn pytorch_loads_the_checkpoints_and_agrees_on_outputs_and_optimizers() {
    let python = env::var_os("CULTIVAR_PYTHON").expect("CULTIVAR_PYTHON names a Python with torch, as ./dev test sets");
    let bench = Bench::new();
    // Each step takes the whole training set, so that its order doesn't matter.
    let shared = |params| Script::new(1, params).with("batch_size", 1000).with("epochs", EPOCHS);
    let scripts = [
        json!({"optimizer": "sgd", "lr": 0.02, "momentum": 0.8, "weight_decay": 0.1,
               "model": "convnet", "channels": [2, 3], "hidden": [8], "activation": "gelu"}),
        json!({"optimizer": "adamw", "lr": 0.01, "weight_decay": 0.3, "hidden": [12, 8], "activation": "tanh"}),
    ];
    let cases = scripts.map(|params| {
        let start = bench.train(&shared(params.clone()).with("lr", 0).with("epochs", 1));
        let end = bench.train(&shared(params.clone()));
        assert!(distance(start.last_checkpoint(), end.last_checkpoint()) > 1e-2);
        json!({
            "params": params, "steps": EPOCHS, "start": start.last_checkpoint(), "end": end.last_checkpoint(),
            "metrics": end.reports().last(),
        })
    });

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/trainer/reference.py");
    let output = Command::new(python).arg(script).arg(bench.path()).arg(json!(cases).to_string()).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let differences: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(differences.len(), cases.len());
    for case in differences {
        for kind in ["metrics", "weights", "optimizer"] {
            assert!(case[kind].as_f64().unwrap() < 1e-4, "{case}");
        }
    }
}
