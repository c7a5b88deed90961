//! The search space and the searcher, from the spec's fields.

use cultivar_api::{ExperimentSpec, SpecError};
use cultivar_tuning::Search;
use serde_json::{Value, json};

fn search(parameters: Value, search: Value) -> Result<Search, SpecError> {
    let mut fields = json!({"workers": {"template": {}}});
    (fields["parameters"], fields["search"]) = (parameters, search);
    serde_json::from_value::<ExperimentSpec>(fields).unwrap().search()
}

#[test]
fn each_algorithm_reaches_the_search() {
    let found = ["Random", "Sobol", "TPE", "Bayesian"].map(|algorithm| {
        let parameters = json!([{"name": "x", "normal": {"mean": 0, "std": 1}}]);
        let search = search(parameters, json!({"algorithm": algorithm})).unwrap();
        (search.is_adaptive(), search.suggest(1, 0))
    });
    let [(false, random), (false, sobol), (true, tpe), (true, bayesian)] = found else { panic!("{found:?}") };
    assert!(random != sobol && tpe == random && bayesian == sobol);
}

#[test]
fn a_constraint_that_could_never_hold_is_caught_before_any_training() {
    let spec = |constraint: &str| -> cultivar_api::ExperimentSpec {
        let container = json!({"name": "a", "image": "b", "command": ["c"]});
        serde_json::from_value(json!({
            "objective": {"metric": "f1", "mode": "max", "constraints": [constraint]}, "parameters": [{"name": "lr", "value": 1}],
            "workers": {"template": {"spec": {"containers": [container]}}},
        }))
        .unwrap()
    };
    assert!(spec("f1 > 0 && 0 < kb < 5").validate().unwrap_err().problem.contains("can't be chained"));
    assert_eq!(spec("params.rate < 1").validate().unwrap_err().field, "objective.constraints[0]");
    assert!(spec("lr < 1").doubts()[0].problem.ends_with("write params.lr"));
    assert_eq!(spec("params.lr < 1 && metrics.lr < 1").doubts(), []);
}

#[test]
fn auto_goes_by_the_scheduler_and_the_number_of_trials() {
    for (samples, scheduler, picked) in [
        (256, json!(null), "Bayesian"),
        (257, json!(null), "Tpe"),
        (50, json!({"asha": {}}), "Forest"),
        (50, json!({"median": {}}), "Forest"),
        (50, json!({"pbt": {}}), "Sobol"),
    ] {
        let spec = json!({
            "objective": {"metric": "f1", "mode": "max"}, "parameters": [{"name": "x", "float": {"min": 0, "max": 1}}],
            "search": {"algorithm": "Auto", "samples": samples}, "scheduler": scheduler, "workers": {"template": {}},
        });
        let spec: cultivar_api::ExperimentSpec = serde_json::from_value(spec).unwrap();
        assert_eq!(format!("{:?}", spec.search().unwrap().algorithm()), picked);
    }
}

#[test]
fn conditions_and_expressions_reach_the_space() {
    let parameters = json!([
        {"name": "warmup", "expression": "6400 / batch_size", "when": "batch_size > 32"},
        {"name": "batch_size", "grid": [32, 64]},
    ]);
    let search = search(parameters, json!({})).unwrap();
    let trials = [0, 1].map(|index| search.suggest(1, index));
    assert_eq!(json!(trials), json!([{"batch_size": 32}, {"batch_size": 64, "warmup": 100}]));
}

#[test]
fn a_bad_expression_is_blamed_on_its_parameter() {
    for (parameter, start) in [
        (json!({"name": "a", "expression": "1 +"}), "spec.parameters[a].expression: syntax error"),
        (json!({"name": "a", "expression": "a + 1"}), "spec.parameters[a]: depends on itself: a -> a"),
        (json!({"name": "a", "value": 1, "when": "b"}), r#"spec.parameters[a]: reads "b", which is not a parameter"#),
    ] {
        let refusal = search(json!([parameter]), json!({})).unwrap_err().to_string();
        assert!(refusal.starts_with(start), "{refusal}");
    }
}
