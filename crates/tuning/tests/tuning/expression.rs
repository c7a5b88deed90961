use cultivar_tuning::expression::{EvaluationError, Expression, MAX_LENGTH};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{params, seeded};

fn evaluate(source: &str) -> Result<Value, EvaluationError> {
    let values = json!({
        "loss": 0.25, "batch": 64, "whole": 2.0, "optimizer": "sgd", "model.depth": 3, "model.width": 8,
        "a-b": 5, "head": {"sizes": [4, 8]}, "label": "NaN", "nothing": null,
    });
    Expression::compile(source).unwrap_or_else(|error| panic!("{source}: {error}")).evaluate(&params(values))
}

/// Results are compared as printed, where 2 and 2.0 differ.
#[track_caller]
fn assert_gives(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(evaluate(source).map(|value| value.to_string()), Ok((*expected).to_owned()), "{source}");
    }
}

fn refusal(source: &str) -> String {
    Expression::compile(source).unwrap_err().to_string()
}

#[test]
fn integers_and_floats_mix_in_every_operator() {
    assert_gives(&[
        ("2 * loss", "0.5"),
        ("loss + 1", "1.25"),
        ("1 - loss", "0.75"),
        ("batch * 1.5", "96"),
        ("7.5 % 2", "1.5"),
        ("-loss * 2u", "-0.5"),
        ("batch > 63.5 && loss <= 1 && batch == 64.0 && whole != 3", "true"),
        ("whole in [1, 2] && batch in [64.0]", "true"),
    ]);
}

#[test]
fn division_never_truncates_and_a_whole_result_is_an_integer() {
    assert_gives(&[("1 / 2", "0.5"), ("6400 / batch", "100"), ("floor(7 / 2)", "3"), ("whole", "2"), ("1e3", "1000")]);
    assert_gives(&[("head.sizes[whole / 2]", "8"), ("'run-' + string(batch / 2)", r#""run-32""#)]);
}

#[test]
fn large_integers_are_exact_and_beyond_them_come_floats() {
    assert_gives(&[("9007199254740993 + 2", "9007199254740995"), ("pow(3, 39)", "4052555153018976267")]);
    assert_eq!(evaluate("9223372036854775807 * 2"), Ok(json!(2f64.powi(64))));
}

#[test]
fn common_mathematics_is_there() {
    assert_gives(&[
        ("[abs(-3), abs(-loss), sqrt(batch), pow(2, -1), pow(loss, 0.5)]", "[3,0.25,8,0.5,0.5]"),
        ("[min(batch, 3, loss), max(batch, loss), max(head.sizes)]", "[0.25,64,8]"),
        ("[log(1), exp(0), floor(-1.5), ceil(1.2), round(2.5)]", "[0,1,-2,2,3]"),
        (
            "[isNaN(0 / 0), isNaN(loss), isNaN(min(1, 0 / 0)), isFinite(1 / 0), isFinite(1)]",
            "[true,false,true,false,true]",
        ),
    ]);
}

#[test]
fn dotted_names_resolve_in_every_spelling() {
    assert_gives(&[
        ("model.depth * params.model.width", "24"),
        ("params['model.depth'] + params['a-b'] + model['width']", "16"),
        ("head.sizes[0]", "4"),
        ("model", r#"{"depth":3,"width":8}"#),
        ("params['ba' + 'tch']", "64"),
        ("[has(params.loss), has(model.depth), has(params.momentum), has(absent.x)]", "[true,true,false,false]"),
    ]);
}

#[test]
fn the_rest_of_cel_is_as_it_was() {
    assert_gives(&[
        ("optimizer == 'sgd' ? 0.9 : null", "0.9"),
        ("head.sizes.map(batch, batch * 0.5) + [batch]", "[2,4,64]"),
        ("head.sizes.exists(size, size > 7.5) && optimizer.startsWith('s') && size(optimizer) == 3", "true"),
        ("{'b': batch, 'a': !true}", r#"{"a":false,"b":64}"#),
        ("label == 'NaN' && nothing == null && optimizer.matches('^s.d$') && 'a' < 'b'", "true"),
    ]);
}

#[test]
fn a_name_without_a_value_matters_only_if_the_result_depends_on_it() {
    assert_eq!(evaluate("2 * momentum > 1"), Err(EvaluationError::Missing("momentum".into())));
    assert_eq!(evaluate("model.heads"), Err(EvaluationError::Missing("model.heads".into())));
    assert_gives(&[("momentum > 0 || true", "true"), ("momentum > 0 && false", "false"), ("true ? 1 : momentum", "1")]);
}

#[test]
fn a_failure_names_its_cause() {
    for (source, expected) in [
        ("optimizer * 2", "* can't be applied to text and a number"),
        ("nothing < 1", "< can't be applied to null and a number"),
        ("loss in loss", "in can't be applied to double and double"),
        ("sqrt(head)", "sqrt can't be applied to a map"),
        ("1 / (batch - 64)", "it gives inf, which is not finite"),
        ("[1 % 0]", "it gives NaN, which is not finite"),
        ("{1: 2}", "it gives a map with a key that is not text"),
    ] {
        assert_eq!(evaluate(source), Err(EvaluationError::Failed(expected.into())), "{source}");
    }
    let holds = Expression::compile("1 + 1").unwrap().holds(&params(json!({})));
    assert_eq!(holds, Err(EvaluationError::Failed("it gives a number, not true or false".into())));
}

#[test]
fn the_names_that_it_reads_are_listed_without_loop_variables() {
    let expression =
        Expression::compile("sizes.all(x, x < params.model.depth * lr) && has(params.b) && lr > 0").unwrap();
    assert_eq!(expression.names().collect::<Vec<_>>(), ["sizes", "model.depth", "lr", "b"]);
    assert!(expression.reads("model") && expression.reads("sizes.first"));
    assert!(!expression.reads("x") && !expression.reads("l") && !expression.reads("model.depths"));
    assert_eq!(expression.unknown_name(&["sizes", "model", "lr", "b"]), None);
    assert_eq!(expression.unknown_name(&["sizes", "model.width", "lr", "b"]), Some("model.depth"));
}

#[test]
fn what_can_never_be_evaluated_is_refused_at_once() {
    for (source, expected) in [
        (" ", "the expression is empty"),
        ("loss >", "syntax error at column 7"),
        ("loss = 1", "syntax error at column 6"),
        ("a > 1 and b > 1", "syntax error at column 7"),
        ("a >\n> 1", "syntax error at line 2, column 1"),
        ("isnan(loss)", "there is no function named isnan; there are abs, "),
        ("_private(loss)", "there is no function named _private"),
        ("math.sqrt(2)", "sqrt is called as sqrt(...)"),
        ("pow(2)", "pow takes 2 arguments"),
        ("max()", "max needs an argument"),
        ("Point{x: 1}", "there is no type named Point"),
    ] {
        assert!(refusal(source).starts_with(expected), "{source}: {}", refusal(source));
    }
}

#[test]
fn length_depth_and_loops_are_bounded() {
    assert!(refusal(&"1".repeat(MAX_LENGTH + 1)).contains("longer than 1024"));
    assert!(refusal("['a'].map(x, x + x).map(x, x + x).map(x, x + x)").contains("2 times at most"));
    for (open, close) in [("(", ")"), ("[", "]"), ("abs(", ")"), ("", "+1"), ("", ".a"), ("a?1:", ""), ("{1:", "}")] {
        let nested = |depth| format!("{}loss{}", open.repeat(depth), close.repeat(depth));
        assert!(Expression::compile(&nested(20)).is_ok(), "{}", nested(20));
        assert!(refusal(&nested(200)).contains("nested more than"), "{open}{close}: {}", refusal(&nested(200)));
    }
    let sum = |calls, terms| format!("{}batch{}{}", "abs(".repeat(calls), "+1".repeat(terms), ")".repeat(calls));
    assert_gives(&[(&sum(31, 0), "64"), (&sum(15, 16), "80")]);
    assert!(refusal(&sum(16, 16)).contains("nested more than"));
    assert_gives(&[(&format!("{}true", "!".repeat(1000)), "true"), (&["false"; 140].join("||"), "false")]);
}

fn token() -> impl Strategy<Value = &'static str> {
    let tokens = r"loss batch head model.depth params label absent 0 -1 2.5 1e999 9223372036854775807
        -9223372036854775808
        3u 'é' '\u00' b'x' '' null true ( ) [ ] { } , . : ? + - * / % < == && || ! in has( pow( max( int( string( size(
        .map(x, .all( x .matches( .? [? ` \ ' // é";
    prop::sample::select(tokens.split_whitespace().collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn fuzzed_text_gives_a_value_or_an_explanation(tokens in prop::collection::vec(token(), 1..7)) {
        let source = tokens.join(" ");
        let problem = match Expression::compile(&source) {
            Ok(_) => evaluate(&source).err().map(|error| error.to_string()),
            Err(error) => Some(error.to_string()),
        };
        prop_assert!(problem.as_ref().is_none_or(|text| !text.is_empty() && !text.contains('@')), "{:?}", problem);
    }

    #[test]
    fn a_whole_float_acts_as_the_integer_that_it_may_arrive_as(a in -50..50, b in -50..50, operator in "[-+*/%<>]") {
        let expression = Expression::compile(&format!("a {operator} b")).unwrap();
        let [integers, floats] = [json!({"a": a, "b": b}), json!({"a": f64::from(a), "b": f64::from(b)})].map(params);
        prop_assert_eq!(expression.evaluate(&integers), expression.evaluate(&floats));
    }
}
