//! Parameters that depend on each other.

use cultivar_tuning::{Domain, DomainError, Parameter, Params, Search, SearchError, Space, nest};
use serde_json::{Value, json};

use crate::{choice, distinct, float, grid, int, params, trials, when};

fn always(name: &str, domain: Domain) -> Parameter {
    Parameter::new(name, domain)
}

fn derived(name: &str, source: &str) -> Parameter {
    Parameter::new(name, Domain::expression(source).unwrap())
}

fn search(parameters: Vec<Parameter>, samples: u64, points: Value) -> Result<Search, SearchError> {
    let points: Vec<Params> = serde_json::from_value(points).unwrap();
    Search::new(Space::new(parameters).unwrap(), samples, &points, false)
}

fn all_trials(parameters: Vec<Parameter>, samples: u64) -> Vec<Params> {
    trials(&search(parameters, samples, json!([])).unwrap(), 1)
}

fn refusal(parameters: Vec<Parameter>) -> String {
    Space::new(parameters).unwrap_err().to_string()
}

fn sgd_has_momentum(optimizer: fn(Value) -> Domain, momentum: Domain) -> Vec<Parameter> {
    vec![always("optimizer", optimizer(json!(["sgd", "adam"]))), when("optimizer == 'sgd'", "momentum", momentum)]
}

#[test]
fn a_derived_value_may_be_declared_before_what_it_reads_and_divides_exactly() {
    let batch = always("batch_size", grid(json!([64, 512])));
    let trials = all_trials(vec![derived("twice", "2 * warmup"), derived("warmup", "6400 / batch_size"), batch], 1);
    assert_eq!(
        json!(trials).to_string(),
        r#"[{"batch_size":64,"twice":200,"warmup":100},{"batch_size":512,"twice":25,"warmup":12.5}]"#
    );
}

#[test]
fn what_reads_an_inactive_parameter_is_inactive_unless_it_asks_first() {
    let mut parameters = sgd_has_momentum(grid, Domain::value(json!(0.75)));
    parameters.push(when("momentum > 0.5", "nesterov", Domain::value(json!(true))));
    parameters.push(derived("friction", "1 - momentum"));
    parameters.push(derived("inertia", "has(params.momentum) ? momentum : 0"));
    assert_eq!(
        json!(all_trials(parameters, 1)),
        json!([
            {"optimizer": "sgd", "momentum": 0.75, "nesterov": true, "friction": 0.25, "inertia": 0.75},
            {"optimizer": "adam", "inertia": 0},
        ])
    );
}

#[test]
fn dotted_names_are_read_in_expressions_and_arrive_nested() {
    let parameters = vec![
        always("model.encoder.width", Domain::value(json!(8))),
        derived("model.heads", "model.encoder.width / 4"),
        when("model.heads == 2", "lr", Domain::value(json!(0.1))),
    ];
    let trial = all_trials(parameters, 1).remove(0);
    assert_eq!(json!(trial), json!({"model.encoder.width": 8, "model.heads": 2, "lr": 0.1}));
    assert_eq!(json!(nest(&trial)), json!({"model": {"encoder": {"width": 8}, "heads": 2}, "lr": 0.1}));
}

#[test]
fn nesting_loses_no_value_where_names_clash() {
    let clashing = json!({"a": 1, "a.b": 2, "a.b.c": 3, "d..e": 4, ".": 5, "f.g": {"h": 6}, "f.g.h": 7, "f.i": 8});
    let nested = json!({"a": 1, "a.b": 2, "a.b.c": 3, "d..e": 4, ".": 5, "f": {"g": {"h": 6}, "i": 8}, "f.g.h": 7});
    assert_eq!(json!(nest(&params(clashing))), nested);
}

#[test]
fn a_space_that_cannot_work_is_refused_with_the_parameter_named() {
    let x = || always("x", int(0, 3));
    for (parameters, message) in [
        (vec![always("x.y", int(0, 1)), x()], r#""x.y" can't be nested inside "x", which is a parameter itself"#),
        (vec![always("y.", int(0, 1))], r#""y." needs a name on both sides of each dot"#),
        (vec![x(), derived("y", "2 * z")], r#""y" reads "z", which is not a parameter"#),
        (vec![x(), when("z > 1", "y", int(0, 1))], r#""y" reads "z", which is not a parameter"#),
        (
            vec![derived("a", "b"), derived("b", "c"), when("b > 0", "c", int(0, 1))],
            r#""b" depends on itself: b -> c -> b"#,
        ),
        (vec![x(), when("x >", "y", int(0, 1))], r#""y" has a bad `when`: syntax error"#),
        (vec![x(), when("x > 1", "y", grid(json!([1, 2])))], r#""y" is a grid, so its `when` can't depend on "x""#),
        (vec![x(), derived("y", "6 / x")], r#""y" can't be worked out for {"x":0}"#),
        (vec![x(), derived("y", "6 / (x - 2)")], r#""y" can't be worked out for {"x":2}"#),
        (vec![x(), when("x + 1", "y", int(0, 1))], r#""y" can't be worked out for {"x":0}: it gives"#),
        (vec![always("x", choice(json!([{"a": 1}]))), derived("y", "x.b")], r#""y" can't be worked out for"#),
    ] {
        let refusal = refusal(parameters);
        assert!(refusal.starts_with(&format!("parameter {message}")), "{refusal}");
    }
    assert!(matches!(Domain::expression("1 +"), Err(DomainError::Expression(_))));
}

#[test]
fn a_failure_too_rare_to_be_found_beforehand_leaves_the_parameter_absent() {
    let parameters = vec![always("x", int(0, 1_000_000)), derived("y", "1 / (x - 777)")];
    let trials = trials(&search(parameters, 2, json!([{"x": 777}, {"x": 778}])).unwrap(), 1);
    assert_eq!(json!(trials), json!([{"x": 777}, {"x": 778, "y": 1}]));
}

#[test]
fn a_conditional_grid_has_a_cell_only_where_it_is_active() {
    let trials = all_trials(sgd_has_momentum(grid, grid(json!([0.5, 0.9]))), 1);
    let sgd = |momentum| json!({"optimizer": "sgd", "momentum": momentum});
    assert_eq!(json!(trials), json!([sgd(0.5), sgd(0.9), {"optimizer": "adam"}]));
}

#[test]
fn a_grid_value_that_leaves_nothing_to_draw_runs_once() {
    let trials = all_trials(sgd_has_momentum(grid, float(0.0, 1.0)), 3);
    assert_eq!(trials.iter().map(|trial| &trial["optimizer"]).collect::<Vec<_>>(), ["sgd", "adam", "sgd", "sgd"]);
}

#[test]
fn a_branch_is_as_likely_as_its_switch_however_many_points_it_has() {
    let mut parameters = sgd_has_momentum(choice, int(1, 1000));
    parameters.push(always("width", int(1, 1000)));
    let adam = all_trials(parameters, 100).iter().filter(|trial| trial["optimizer"] == "adam").count();
    assert_eq!(adam, 50);
}

#[test]
fn a_condition_on_a_derived_value_is_counted_exactly() {
    let area = derived("area", "a * b");
    let parameters = vec![always("a", int(1, 3)), always("b", int(1, 3)), area, when("area > 4", "c", int(1, 5))];
    let trials = all_trials(parameters, 100);
    assert_eq!((trials.len(), distinct(&trials)), (6 + 3 * 5, 6 + 3 * 5));
}

#[test]
fn with_too_many_branches_to_count_those_that_are_always_active_keep_trials_apart() {
    let n = || when("g == 1", "n", int(1, 20_000));
    let parameters = || vec![always("g", grid(json!([1]))), n(), when("n > 10000", "m", int(1, 3))];
    let trials = all_trials(parameters(), 500);
    assert_eq!(distinct(&trials), 500);
    assert!(trials.iter().all(|trial| trial.contains_key("m") == (trial["n"].as_i64() > Some(10_000))));
    assert_eq!(search(parameters(), 20_001, json!([])), Err(SearchError::Uncountable { most: 20_000 }));
}

#[test]
fn a_point_runs_only_where_what_it_names_is_active() {
    let points = json!([{"momentum": 0.5}]);
    let on_grid = search(sgd_has_momentum(grid, float(0.0, 1.0)), 1, points.clone()).unwrap();
    assert_eq!(json!(trials(&on_grid, 1)), json!([{"optimizer": "sgd", "momentum": 0.5}, {"optimizer": "adam"}]));
    for points in [points, json!([{"optimizer": "adam", "momentum": 0.5}])] {
        let refusal = search(sgd_has_momentum(choice, float(0.0, 1.0)), 1, points);
        assert_eq!(refusal, Err(SearchError::Inactive { point: 0, name: "momentum".into() }));
    }
}

#[test]
fn a_trial_that_a_person_wrote_is_completed_from_their_values() {
    let mut parameters = sgd_has_momentum(choice, float(0.0, 1.0));
    parameters.push(derived("label", "optimizer + '!'"));
    let search = search(parameters, 1, json!([])).unwrap();
    for index in 0..4 {
        let complete = |given| search.complete(1, index, &params(given));
        assert!(complete(json!({"optimizer": "sgd"}))["momentum"].is_f64());
        assert_eq!(json!(complete(json!({"optimizer": "lion"}))), json!({"optimizer": "lion", "label": "lion!"}));
        let insisted = json!({"optimizer": "adam", "momentum": 5, "label": "mine"});
        assert_eq!(json!(complete(insisted.clone())), insisted);
    }
}

#[test]
fn an_index_beyond_an_exhausted_space_starts_it_over() {
    let search = search(sgd_has_momentum(grid, int(1, 2)), 9, json!([])).unwrap();
    let trials = trials(&search, 1);
    assert!(trials.len() == 3 && (3..9).all(|index| trials.contains(&search.suggest(1, index))));
}

#[test]
fn a_point_is_refused_if_what_it_leaves_open_would_make_it_inactive() {
    let with = |point| {
        let mut parameters = sgd_has_momentum(choice, float(0.0, 1.0));
        parameters.push(when("!has(params.momentum)", "beta", float(0.0, 1.0)));
        search(parameters, 1, json!([point]))
    };
    for point in [json!({"optimizer": "sgd", "beta": 0.9}), json!({"beta": 0.9})] {
        assert_eq!(with(point), Err(SearchError::Inactive { point: 0, name: "beta".into() }));
    }
    assert_eq!(with(json!({"optimizer": "adam", "beta": 0.9})).unwrap().suggest(1, 0)["beta"], 0.9);
}
