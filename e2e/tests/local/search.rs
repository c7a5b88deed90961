use std::collections::BTreeSet;

use cultivar_e2e::{Experiment, Json, Sandbox};
use serde_json::{Value, json};

fn parameters(experiment: &Experiment) -> Vec<Value> {
    experiment.trials().iter().map(|trial| trial["spec"]["parameters"].clone()).collect()
}

#[test]
fn random_search_tries_the_points_first_stays_in_range_and_follows_its_seed() {
    let sandbox = Sandbox::local("random");
    let start = |name, seed: u64| {
        let spec = format!(
            "
            parameters:
            - {{name: lr, float: {{min: 0.0001, max: 0.5, log: true}}}}
            - {{name: layers, int: {{min: 2, max: 8, step: 2}}}}
            - {{name: activation, choice: [relu, gelu]}}
            - {{name: model, value: mlp}}
            search: {{samples: 6, seed: {seed}, points: [{{lr: 0.125, layers: 4, activation: gelu}}]}}
            parallelism: 1
            "
        );
        sandbox.start(name, &spec, r#"report lr="$PARAM_lr" layers="$PARAM_layers""#)
    };
    let experiments = [start("first", 7), start("again", 7), start("other", 8)];
    let [first, again, other] = experiments.each_ref().map(|experiment| {
        experiment.succeeds();
        parameters(experiment)
    });

    assert_eq!(first, again);
    assert_ne!(first, other);
    assert_eq!(first[0], json!({"lr": 0.125, "layers": 4, "activation": "gelu", "model": "mlp"}));
    assert_eq!(first.iter().map(Value::to_string).collect::<BTreeSet<_>>().len(), 6);
    for (index, drawn) in first.iter().enumerate() {
        assert!((0.0001..=0.5).contains(&drawn["lr"].number()), "{drawn}");
        assert!([2, 4, 6, 8].contains(&drawn["layers"].count()), "{drawn}");
        assert!(["relu", "gelu"].contains(&drawn["activation"].text()), "{drawn}");
        let seen = &experiments[0].results(index)[0];
        assert_eq!((&seen["lr"], &seen["layers"], &seen["config"]), (&drawn["lr"], &drawn["layers"], drawn));
    }
}

#[test]
fn a_range_with_equal_ends_is_a_constant() {
    let sandbox = Sandbox::local("constant");
    let experiment = sandbox.start(
        "constant",
        "
        parameters: [{name: scale, float: {min: 1.0, max: 1.0}}, {name: depth, int: {min: 3, max: 3, log: true}}]
        search: {samples: 2}
        parallelism: 1
        ",
        r#"note seen "$PARAM_scale $PARAM_depth"; report done=1"#,
    );

    experiment.succeeds();
    assert_eq!(sandbox.gates.notes("seen"), ["1.0 3", "1.0 3"]);
}

#[test]
fn with_no_finite_score_there_is_no_best_trial_and_status_says_why() {
    let sandbox = Sandbox::local("all-nan");
    let experiment = sandbox.start(
        "diverged",
        "
        objective: {metric: perplexity, mode: Minimize}
        search: {samples: 2}
        parallelism: 1
        stop: {iterations: 2}
        ",
        r#"while next; do report --checkpoint "$state" perplexity=nan; done"#,
    );

    let status = experiment.ends();
    assert_eq!(status["best"], Value::Null);
    assert!(status["message"].text().contains("perplexity"), "{}", status["message"]);
    assert_eq!(experiment.trial(0)["status"]["metrics"]["perplexity"], "NaN");
}
