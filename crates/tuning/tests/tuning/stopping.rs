use cultivar_tuning::{
    Mode,
    stopping::{Finding, Plateau, Rules, Watch},
};
use serde_json::{Value, json};

use crate::params;

fn rules(when: &[&str], plateau: Option<Plateau>) -> Rules {
    Rules::compile(&when.iter().map(ToString::to_string).collect::<Vec<_>>(), plateau).unwrap()
}

fn plateau() -> Plateau {
    Plateau { metric: "loss".into(), std: 0.01, window: 4, grace: 4, threshold: None }
}

/// What each report leads to, by iteration, and the watch after the last.
fn play(rules: &Rules, reports: &[Value]) -> (Vec<(u64, Finding)>, Watch) {
    let (mut watch, trial) = (Watch::default(), params(json!({"limit": 3, "model.depth": 2})));
    let check = |(i, report): (u64, &Value)| Some((i, rules.check(&mut watch, i, &trial, &params(report.clone()))?));
    let findings = (1..).zip(reports).filter_map(check).collect();
    (findings, watch)
}

fn stops(rules: &Rules, reports: &[Value]) -> Vec<u64> {
    let stop = |(iteration, finding)| match finding {
        Finding::Stop(_) => iteration,
        Finding::Warning(warning) => panic!("{warning}"),
    };
    play(rules, reports).0.into_iter().map(stop).collect()
}

fn losses(values: Value) -> Vec<Value> {
    let report = |loss: Value| if loss.is_null() { json!({}) } else { json!({"loss": loss}) };
    serde_json::from_value::<Vec<Value>>(values).unwrap().into_iter().map(report).collect()
}

#[test]
fn a_stop_gives_the_rule_and_the_values_that_it_read() {
    let reports = [json!({"test_err": 1, "train_err": 1}), json!({"test_err": 1, "train_err": 0.123_456_789})];
    let reason = "`test_err > 1.5 * train_err` holds with test_err = 1, train_err = 0.123457";
    assert_eq!(play(&rules(&["test_err > 1.5 * train_err"], None), &reports).0, [(2, Finding::Stop(reason.into()))]);
}

#[test]
fn rules_see_the_iteration_the_parameters_and_metrics_of_any_name() {
    let report = json!({"eval/loss": 1, "val.acc": 2, "map": 3, "iteration": 9, "params": 4, "deep": {"x": 5}});
    for rule in [
        "iteration >= params.limit",
        "iteration > params.model.depth && metrics['eval/loss'] == 1",
        "iteration == 3 && val.acc + metrics.val.acc + map + deep.x == 12",
        "iteration == 3 && metrics.iteration == 9 && metrics.params == 4 && 'map' in metrics && !has(metrics.limit)",
    ] {
        assert_eq!(stops(&rules(&[rule], None), &vec![report.clone(); 3]), [3], "{rule}");
    }
}

#[test]
fn non_finite_metrics_are_numbers() {
    let reports = losses(json!([1, "NaN", "Infinity", "-Infinity"]));
    for (rule, expected) in
        [("isNaN(loss)", &[2][..]), ("2 * loss > 10", &[3]), ("loss <= 0", &[4]), ("!isFinite(loss)", &[2, 3, 4])]
    {
        assert_eq!(stops(&rules(&[rule], None), &reports), expected, "{rule}");
    }
}

#[test]
fn a_missing_metric_neither_stops_nor_warns_nor_hides_another_rule() {
    let reports = [json!({}), json!({"loss": 9}), json!({"acc": 0})];
    assert_eq!(stops(&rules(&["!(acc > 0)"], None), &reports), [3]);
    assert_eq!(stops(&rules(&["acc < 0", "metrics['a' + 'cc'] < 0", "loss > 5"], None), &reports), [2]);
    assert_eq!(stops(&rules(&["acc < 0 || loss > 5"], None), &reports), [2]);
    assert_eq!(stops(&rules(&["params.momentum > 0"], None), &reports), [0; 0]);
}

#[test]
fn each_failing_rule_warns_once_and_a_stop_goes_first() {
    let (findings, _) =
        play(&rules(&["loss > 1", "iteration", "iteration == 1"], None), &losses(json!(vec!["high"; 5])));
    let warning = |text: &str| Finding::Warning(format!("the stop rule {text}"));
    let expected = [
        (1, Finding::Stop("`iteration == 1` holds".into())),
        (2, warning("`loss > 1` failed at iteration 2: > can't be applied to text and a number")),
        (3, warning("`iteration` failed at iteration 3: it gives a number, not true or false")),
    ];
    assert_eq!(findings, expected);
}

#[test]
fn a_metric_that_no_report_held_is_named_even_behind_a_guard() {
    let misspelt = Plateau { metric: "los".into(), ..plateau() };
    let rules = rules(&["iteration > 100 && lss > 1", "rare > loss", "params.momentum > 1"], Some(misspelt));
    let (_, watch) = play(&rules, &[json!({"loss": 1}), json!({"rare": 0})]);
    let expected = [
        r#"the stop rule `iteration > 100 && lss > 1` reads the metric "lss", which was never reported"#,
        r#"stop.plateau reads the metric "los", which was never reported"#,
    ];
    assert_eq!(rules.never_evaluated(&watch), expected);
}

#[test]
fn a_bad_rule_or_parameter_is_found_by_position() {
    assert_eq!(Rules::compile(&["true".into(), "loss >".into()], None).unwrap_err().index, 1);
    let rules = rules(&["params.lr > loss", "params.rl > 1"], None);
    assert_eq!(rules.unknown_parameter(&["lr"]), Some((1, "rl")));
    assert_eq!(rules.unknown_parameter(&["lr", "rl"]), None);
}

#[test]
fn a_plateau_needs_a_full_level_window_and_the_grace_period() {
    let level = losses(json!([1, 1, 1, 1, 1, 1]));
    assert_eq!(stops(&rules(&[], Some(Plateau { grace: 0, ..plateau() })), &level), [4, 5, 6]);
    assert_eq!(stops(&rules(&[], Some(Plateau { grace: 6, ..plateau() })), &level), [6]);
    assert_eq!(stops(&rules(&[], Some(plateau())), &losses(json!([3, 2, 1, 1, 1, 1, 2]))), [6]);
}

#[test]
fn a_plateau_is_measured_by_the_population_deviation() {
    // It is 1 here, and the sample deviation 1.15.
    let reports = losses(json!([0, 2, 0, 2]));
    assert_eq!(stops(&rules(&[], Some(Plateau { std: 1.0, ..plateau() })), &reports), [0; 0]);
    let reason = "loss has levelled off at 2: its last 4 values have a standard deviation of 1, below 1.1";
    assert_eq!(
        play(&rules(&[], Some(Plateau { std: 1.1, ..plateau() })), &reports).0,
        [(4, Finding::Stop(reason.into()))]
    );
}

#[test]
fn a_threshold_spares_a_trial_that_is_not_good_enough() {
    for (bar, mode, expected) in
        [(1.0, Mode::Minimize, &[4][..]), (0.5, Mode::Minimize, &[]), (0.5, Mode::Maximize, &[4])]
    {
        let rules = rules(&[], Some(Plateau { threshold: Some((bar, mode)), ..plateau() }));
        assert_eq!(stops(&rules, &losses(json!([1, 1, 1, 1]))), expected);
    }
}

#[test]
fn a_plateau_skips_missing_values_and_is_broken_by_non_finite_ones() {
    let rules = rules(&[], Some(plateau()));
    assert_eq!(stops(&rules, &losses(json!([1, null, 1, 1, null, 1, null]))), [6]);
    assert_eq!(stops(&rules, &losses(json!([1, 1, 1, "NaN", 1, 1, 1, 1]))), [8]);
}

#[test]
fn recalled_reports_leave_the_same_watch_as_checked_ones() {
    let (rules, reports) = (rules(&["loss > 9"], Some(plateau())), losses(json!([5, 4, 3, 2, 1, null])));
    let mut recalled = Watch::default();
    for report in &reports {
        rules.recall(&mut recalled, &params(report.clone()));
    }
    assert_eq!(recalled, play(&rules, &reports).1);
}
