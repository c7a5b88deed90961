use std::collections::BTreeSet;

use cultivar_e2e::{Json, Sandbox};
use serde_json::{Value, json};

#[test]
fn adaptive_searchers_learn_from_the_trials_before_and_sobol_covers_the_range() {
    let sandbox = Sandbox::local("searchers");
    let script = r#"report loss="$(awk "BEGIN { print ($PARAM_x - 0.7) * ($PARAM_x - 0.7) }")""#;
    let start = |algorithm: &str, samples| {
        let spec = format!(
            "
            objective: {{metric: loss, mode: Minimize}}
            parameters: [{{name: x, float: {{min: 0, max: 1}}}}]
            search: {{algorithm: {algorithm}, samples: {samples}, seed: 1}}
            parallelism: 1
            storage: null
            "
        );
        sandbox.start(&algorithm.to_lowercase(), &spec, script)
    };
    let experiments = [start("Sobol", 8), start("TPE", 25), start("Bayesian", 16)];
    let [sobol, tpe, bayesian] = experiments.map(|experiment| {
        experiment.succeeds();
        experiment.trials().iter().map(|trial| trial["spec"]["parameters"]["x"].number()).collect::<Vec<_>>()
    });

    for eighth in 0..8 {
        let cell = f64::from(eighth) / 8.0..f64::from(eighth + 1) / 8.0;
        assert!(sobol.iter().any(|x| cell.contains(x)), "nothing in {cell:?}: {sobol:?}");
    }
    // A blind search would put two in ten there.
    let close = |xs: &[f64]| xs.iter().filter(|x| (*x - 0.7).abs() < 0.1).count();
    assert!(close(&tpe[10..]) >= 7, "{tpe:?}");
    assert!(bayesian.iter().any(|x| (x - 0.7).abs() < 0.003), "{bayesian:?}");
}

#[test]
fn a_finite_conditional_space_is_exhausted_without_repeats_and_dotted_names_arrive_nested() {
    let sandbox = Sandbox::local("space");
    let mut manifest = sandbox.manifest(
        "space",
        r#"
        objective: {metric: loss, mode: Minimize}
        parameters:
        - {name: optimizer.kind, choice: [sgd, adam]}
        - {name: optimizer.momentum, choice: [0.5, 0.9], when: "optimizer.kind == 'sgd'"}
        - {name: batch, choice: [32, 64]}
        - {name: warmup, expression: "6400 / batch"}
        search: {algorithm: TPE, samples: 10}
        parallelism: 2
        "#,
        r#"note seen "{\"params\": $CULTIVAR_PARAMS, \"arguments\": \"$*\"}"; report loss=1"#,
    );
    manifest["spec"]["workers"]["template"]["spec"]["containers"][0]["args"] =
        json!(["--momentum=${params.optimizer.momentum}", "--warmup=${params.warmup}"]);

    assert_eq!(sandbox.submit(&manifest).succeeds()["trials"]["total"], 6);
    let seen = sandbox.gates.notes("seen");
    assert_eq!(seen.iter().collect::<BTreeSet<_>>().len(), 6, "{seen:?}");
    let seen: Vec<Value> = seen.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let active = json!({"batch": 64, "optimizer": {"kind": "sgd", "momentum": 0.9}, "warmup": 100});
    let inactive = json!({"batch": 32, "optimizer": {"kind": "adam"}, "warmup": 200});
    assert!(seen.contains(&json!({"params": active, "arguments": "--momentum=0.9 --warmup=100"})), "{seen:?}");
    assert!(seen.contains(&json!({"params": inactive, "arguments": "--warmup=200"})), "{seen:?}");
}
