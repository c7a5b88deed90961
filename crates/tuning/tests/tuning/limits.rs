//! No space or rule can take much time or memory, or make a trial's parameters large.

use cultivar_tuning::{
    Domain, MAX_PARAMS_BYTES, Parameter, Search, SearchError, Space, SpaceFault,
    expression::Expression,
    stopping::{Finding, Rules, Watch},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{choice, float, grid, int, params, seeded, when};

fn constant(name: &str, value: Value) -> Parameter {
    Parameter::new(name, Domain::value(value))
}

fn derived(name: &str, source: &str) -> Parameter {
    Parameter::new(name, Domain::expression(source).unwrap())
}

fn numbers(count: u32) -> Value {
    (0..count).collect()
}

fn refusal(parameters: Vec<Parameter>) -> (String, SpaceFault) {
    let error = Space::new(parameters).unwrap_err();
    (error.parameter, error.fault)
}

/// `p0`, and then parameters that each apply `formula` to the one before, which it calls `$`.
fn chain(first: Value, formula: &str, length: usize) -> Vec<Parameter> {
    let link = |i| derived(&format!("p{}", i + 1), &formula.replace('$', &format!("p{i}")));
    [constant("p0", first)].into_iter().chain((0..length).map(link)).collect()
}

#[test]
fn a_large_space_of_the_usual_kind_is_well_within_the_limits() {
    let mut parameters = vec![
        Parameter::new("optimizer", choice(json!(["sgd", "adam", "adamw"]))),
        constant("widths", numbers(24)),
        derived("doubled", "widths.map(w, w * 2)"),
        derived("label", "optimizer + '-' + string(widths[3])"),
        when("optimizer.matches('^adam\\\\w?$')", "beta", float(0.0, 1.0)),
    ];
    parameters.extend((5..128).map(|i| when("optimizer == 'sgd'", &format!("layer_{i}.learning_rate"), int(1, 9))));
    let search = Search::new(Space::new(parameters).unwrap(), 100, &[], false).unwrap();
    assert_eq!(search.suggest(1, 0)["doubled"][23], 46);
}

#[test]
fn the_longest_values_together_must_fit_a_trial() {
    let space =
        |length| vec![constant("a", json!(1)), Parameter::new("prompt", choice(json!(["short", "x".repeat(length)])))];
    assert!(Space::new(space(8174)).is_ok());
    assert_eq!(refusal(space(8175)), ("prompt".into(), SpaceFault::TooLarge { bytes: 8193 }));
}

#[test]
fn a_value_that_doubles_from_one_parameter_to_the_next_is_refused_unevaluated() {
    for (first, formula) in [(json!("a"), "$ + $"), (json!([1]), "$ + $"), (json!(1), "string($) + string($)")] {
        assert!(matches!(refusal(chain(first, formula, 100)).1, SpaceFault::TooLarge { .. }), "{formula}");
    }
    assert_eq!(refusal(chain(json!(1), "[$]", 100)), ("p33".into(), SpaceFault::TooDeep));
    assert!(Space::new(chain(json!(1), "$ + $", 100)).is_ok());
}

#[test]
fn loops_over_long_lists_are_refused_unevaluated() {
    let parameters = vec![constant("xs", numbers(1000)), when("xs.all(a, xs.all(b, a + b >= 0))", "y", int(1, 2))];
    assert!(matches!(refusal(parameters), (name, SpaceFault::TooCostly { .. }) if name == "y"));

    let list = |item: &str| format!("[{}]", [item; 120].join(","));
    let bomb = format!("size({}.map(a, {}).map(b, {})) > 0", list("1"), list("a"), list("b"));
    assert!(Expression::compile(&bomb).unwrap_err().to_string().starts_with("the expression could take"));
}

#[test]
fn a_pattern_that_takes_long_to_compile_is_an_error() {
    let problem = |source| Expression::compile(source).unwrap().holds(&params(json!({}))).unwrap_err().to_string();
    assert_eq!(problem(r"'a'.matches('\\pL{200}')"), "matches was given too complex a pattern");
    assert_eq!(problem("matches('a', '(')"), "matches was given a pattern that is no regular expression");
    assert_eq!(problem("'a'.matches(1)"), "matches takes text and a pattern");
}

#[test]
fn a_stop_rule_is_skipped_for_a_report_that_would_make_it_too_costly() {
    let rules = Rules::compile(&["xs.exists(a, xs.exists(b, a + b == 3))".into()], None).unwrap();
    let check =
        |count| rules.check(&mut Watch::default(), 1, &params(json!({})), &params(json!({"xs": numbers(count)})));
    assert!(matches!(check(50), Some(Finding::Stop(_))));
    assert!(matches!(check(50_000), Some(Finding::Warning(text)) if text.ends_with("the limit is 200000")));
}

#[test]
fn costly_conditions_are_worked_out_for_fewer_combinations() {
    let search = |condition| {
        let grids = ["a", "b"].map(|name| Parameter::new(name, grid(numbers(30))));
        let others = [constant("xs", numbers(500)), when(condition, "c", int(1, 2))];
        Search::new(Space::new([grids, others].concat()).unwrap(), 1, &[], false).map(|search| search.total())
    };
    assert_eq!(search("a > b"), Ok(900));
    assert!(matches!(search("xs.exists(x, x < a - b)"), Err(SearchError::TooManyBranches { limit }) if limit < 900));
}

/// Expressions that mostly evaluate, and use every way of making a value larger.
fn growing_expression() -> impl Strategy<Value = String> {
    let leaves = ["text", "list", "group", "group.a", "group.b.c", "params.list[1]", "1e300", r"'\n'", "[1.5, 'b']"];
    let shapes = [
        "$1 + $1",
        "$1 + $2",
        "[$1, $2]",
        "{'k': $1}",
        "{'k': $1}.k",
        "[$1, $2][1]",
        "string($1)",
        "(true ? $1 : $2)",
        "list.map(x, [x, $1])",
        "[$1, $2].filter(x, true)",
        "group.map(x, x + text)",
    ];
    prop::sample::select(leaves.to_vec()).prop_map(str::to_owned).prop_recursive(4, 16, 2, move |inner| {
        let combine = |(shape, a, b): (&str, String, String)| shape.replace("$1", &a).replace("$2", &b);
        (prop::sample::select(shapes.to_vec()), inner.clone(), inner).prop_map(combine)
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    /// The padding leaves exactly one byte too little for the value that the expression really has.
    #[test]
    fn fuzzed_expressions_never_give_more_than_was_foreseen(source in growing_expression()) {
        let values = json!({"text": "\"é\"".repeat(40), "list": [[1, 2], "item", -1.25e-300], "group.a": "a", "group.b": {"c": [1]}});
        let Ok(expression) = Expression::compile(&source) else { return Ok(()) };
        let Ok(result) = expression.evaluate(&params(values.clone())) else { return Ok(()) };

        let mut trial = params(values);
        let mut parameters: Vec<_> = trial.iter().map(|(name, value)| constant(name, value.clone())).collect();
        trial.extend([("result".into(), result), ("padding".into(), json!(""))]);
        let padding = (MAX_PARAMS_BYTES + 2).saturating_sub(json!(trial).to_string().len());
        parameters.extend([derived("result", &source), constant("padding", json!("x".repeat(padding)))]);
        let fault = Space::new(parameters).err().map(|error| error.fault);
        prop_assert!(matches!(fault, Some(SpaceFault::TooLarge { .. })), "{:?}", fault);
    }
}
