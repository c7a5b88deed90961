use serde_json::{Value, json};

use crate::harness::{Bench, Script, distance, python};

const EPOCHS: u32 = 5;

#[test]
fn pytorch_loads_the_checkpoints_and_agrees_on_outputs_and_optimizers() {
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

    let printed = python("reference.py", &[bench.path().to_str().unwrap(), &json!(cases).to_string()]);
    let differences: Vec<Value> = serde_json::from_str(&printed).unwrap();
    assert_eq!(differences.len(), cases.len());
    for case in differences {
        for kind in ["metrics", "weights", "optimizer"] {
            assert!(case[kind].as_f64().unwrap() < 1e-4, "{case}");
        }
    }
}
