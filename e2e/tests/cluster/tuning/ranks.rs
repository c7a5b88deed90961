//! What schedulers make of ranks: by several objectives, and at rungs that mislead.

use cultivar_e2e::{Json, Sandbox, run};
use serde_json::Value;

#[test]
fn pbt_and_the_median_rule_give_up_the_dominated_trial_though_its_score_is_second_best() {
    let sandbox = Sandbox::new("dominated");
    let spec = "
        objective: {metric: score, mode: Maximize, others: [{metric: kb, mode: Minimize}]}
        parameters: [{name: model, grid: ['10 1', '20 2', '30 3', '29 9']}]
        stop: {iterations: 2}
    ";
    let script = r#"set -- $PARAM_model; while next; do report --checkpoint "$state" score=$1 kb=$2; done"#;
    let start = |name, more: &str| sandbox.start(name, &format!("{spec}\n        {more}"), script);
    let pbt = start("pbt", "scheduler: {pbt: {}}\n        workers: {trialsPerGroup: 4}");
    let median = start("median", "scheduler: {median: {}}\n        parallelism: 1");

    for (experiment, field, expected) in [(pbt, "clones", [0, 0, 0, 1]), (median, "iteration", [2, 2, 2, 1])] {
        experiment.succeeds();
        assert_eq!([0, 1, 2, 3].map(|index| experiment.trial(index)["status"][field].count()), expected);
    }
}

#[test]
fn a_rung_whose_ranks_the_next_reverses_draws_a_warning_and_the_parameter_behind_it_is_the_important_one() {
    let sandbox = Sandbox::new("misleading");
    let spec = format!(
        "
        objective: {{metric: score, mode: Maximize}}
        parameters: [{{name: x, grid: {:?}}}, {{name: noise, float: {{min: 0, max: 1}}}}]
        search: {{seed: 1}}
        scheduler: {{asha: {{reductionFactor: 2}}}}
        stop: {{iterations: 3}}
        parallelism: 1
        ",
        (1..=28).collect::<Vec<_>>()
    );
    let script = "report score=$PARAM_x; while next; do report score=$((100 - PARAM_x)); done";
    let experiment = sandbox.start("tour", &spec, script);

    assert_eq!(experiment.succeeds()["warnings"][0]["reason"], "RungMisleads");
    assert!(experiment.wait_for_event("RungMisleads")[0].contains("at iteration 1 don't predict those at iteration 2"));
    let found = run("kubectl", &["cultivar", "importance", "tour", "--output=json", "--namespace", &sandbox.namespace]);
    let first = serde_json::from_str::<Value>(&found).unwrap()["importances"][0].take();
    assert!(first["parameter"] == "x" && first["share"].number() > 0.8, "{found}");
}
