//! Objects for the tests of everything that shows where a result came from.

use cultivar_api::{Experiment, Trial};
use cultivar_model::CloneEntry;
use serde_json::{Value, from_value, json};

pub fn experiment(is_mixed: bool) -> Experiment {
    let others = if is_mixed { json!([{"template": "old"}]) } else { json!([]) };
    from_value(json!({
        "metadata": {"name": "tour"},
        "spec": {
            "objective": {"metric": "accuracy", "mode": "Maximize"},
            "parameters": [{"name": "lr", "float": {"min": 0, "max": 1}}], "workers": {"template": {}},
        },
        "status": {
            "phase": "Running", "message": "training", "revision": {"template": "new"}, "otherRevisions": others,
            "best": {"trial": "tour-0", "value": 0.9, "iteration": 3, "parameters": {"lr": 0.1}, "revision": {"template": "old"}},
        },
    }))
    .unwrap()
}

/// It scored 0.9 at iteration 3, and got new code after iteration 4. Its spec has a value that no run has taken up.
pub fn trial(changes: Value) -> Trial {
    let mut status = json!({
        "phase": "Running", "iteration": 6, "attempts": 1, "failures": 0, "clones": 0, "run": 2,
        "metrics": {"accuracy": 0.7}, "parameters": {"lr": 0.1},
        "best": {"value": 0.9, "iteration": 3, "parameters": {"lr": 0.1}, "revision": {"template": "old"}},
        "revisions": [{"after": 0, "run": 1, "template": "old"}, {"after": 4, "run": 2, "template": "new"}],
    });
    status.as_object_mut().unwrap().append(&mut from_value(changes).unwrap());
    from_value(json!({"metadata": {"name": "tour-0"}, "spec": {"parameters": {"lr": 0.99}}, "status": status})).unwrap()
}

/// Its learning rate was lowered to 0.01 when it had reached `at`.
pub fn edited(at: u64, iteration: u64) -> Trial {
    trial(json!({"parameters": {"lr": 0.01}, "edit": {"iteration": at, "run": 1}, "iteration": iteration}))
}

/// The run after `run` started from the donor's checkpoint of that iteration.
pub fn entry(run: u32, donor: &str, iteration: u64, [old, new]: [f64; 2]) -> CloneEntry {
    from_value(json!({
        "after": {"incarnation": 1, "number": run}, "iteration": iteration, "previousParameters": {"lr": old},
        "donor": {"trial": donor, "id": format!("001-0001-{iteration:06}")}, "donorIteration": iteration,
        "donorParameters": {"lr": old}, "parameters": {"lr": new},
    }))
    .unwrap()
}
