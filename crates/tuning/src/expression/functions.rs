//! Arithmetic, ordering and mathematical functions, for which integers and floats are one kind of number.

use std::{
    cmp::Ordering,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, Value,
    common::ast::{CallExpr, operators},
    extractors::Arguments,
};
use regex::RegexBuilder;

use super::values::{as_float, kind, number};

/// CEL's own functions that are kept. The others are about types, bytes and time.
const STANDARD: [&str; 9] =
    ["bool", "contains", "double", "endsWith", "int", "matches", "size", "startsWith", "string"];

/// What is called in place of `matches`, whose own patterns can take a good part of a second to compile.
pub(super) const MATCHES: &str = "@matches";
const MAX_PATTERN_BYTES: usize = 256 << 10;

/// In `None`, the arguments are of the wrong kind.
type Body = fn(&[Value]) -> Option<Value>;

struct Function {
    /// What the parser calls it.
    parsed: &'static str,
    /// What is called in its place, and what errors show.
    name: &'static str,
    /// `None` is one or more.
    arguments: Option<usize>,
    body: Body,
}

const fn operator(parsed: &'static str, name: &'static str, body: Body) -> Function {
    Function { parsed, name, arguments: Some(2), body }
}

const fn function(name: &'static str, arguments: Option<usize>, body: Body) -> Function {
    Function { parsed: name, name, arguments, body }
}

static FUNCTIONS: [Function; 21] = [
    operator(operators::ADD, "+", |x| arithmetic(x, i64::checked_add, |a, b| a + b).or_else(|| join(x))),
    operator(operators::SUBSTRACT, "-", |x| arithmetic(x, i64::checked_sub, |a, b| a - b)),
    operator(operators::MULTIPLY, "*", |x| arithmetic(x, i64::checked_mul, |a, b| a * b)),
    operator(operators::DIVIDE, "/", |x| arithmetic(x, |_, _| None, |a, b| a / b)),
    operator(operators::MODULO, "%", |x| arithmetic(x, i64::checked_rem, |a, b| a % b)),
    operator(operators::LESS, "<", |x| order(x, Ordering::is_lt)),
    operator(operators::LESS_EQUALS, "<=", |x| order(x, Ordering::is_le)),
    operator(operators::GREATER, ">", |x| order(x, Ordering::is_gt)),
    operator(operators::GREATER_EQUALS, ">=", |x| order(x, Ordering::is_ge)),
    function("abs", Some(1), |x| apply(x, f64::abs)),
    function("ceil", Some(1), |x| apply(x, f64::ceil)),
    function("exp", Some(1), |x| apply(x, f64::exp)),
    function("floor", Some(1), |x| apply(x, f64::floor)),
    function("isFinite", Some(1), |x| Some(as_float(x.first()?)?.is_finite().into())),
    function("isNaN", Some(1), |x| Some(as_float(x.first()?)?.is_nan().into())),
    function("log", Some(1), |x| apply(x, f64::ln)),
    function("max", None, |x| extreme(x, f64::max)),
    function("min", None, |x| extreme(x, f64::min)),
    function("pow", Some(2), |x| arithmetic(x, |a, b| a.checked_pow(b.try_into().ok()?), f64::powf)),
    function("round", Some(1), |x| apply(x, f64::round)),
    function("sqrt", Some(1), |x| apply(x, f64::sqrt)),
];

/// The scope that every evaluation starts from.
pub(super) static LIBRARY: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut context = Context::with_env(Arc::new(Env::stdlib()));
    for function in &FUNCTIONS {
        let call = move |Arguments(arguments): Arguments| {
            (function.body)(&arguments).ok_or_else(|| {
                let kinds: Vec<_> = arguments.iter().map(kind).collect();
                ExecutionError::function_error(function.name, format!("can't be applied to {}", kinds.join(" and ")))
            })
        };
        context.add_function(function.name, call).expect("CEL has no function of that name");
    }
    context.add_function(MATCHES, matches).expect("CEL has no function of that name");
    context
});

/// Points the call at the function that answers it.
pub(super) fn resolve(call: &mut CallExpr) -> Result<(), String> {
    if call.func_name == "matches" {
        call.args.splice(..0, call.target.take().map(|text| *text));
        MATCHES.clone_into(&mut call.func_name);
    }
    let name = call.func_name.as_str();
    let Some(function) = FUNCTIONS.iter().find(|function| function.parsed == name) else {
        let is_operator = name.starts_with(['@', '!', '-']) || name.starts_with('_') && name.contains(is_symbol);
        return (is_operator || STANDARD.contains(&name)).then_some(()).ok_or_else(|| unknown(name));
    };
    match function.arguments {
        _ if call.target.is_some() => return Err(format!("{name} is called as {name}(...), with nothing before it")),
        Some(1) if call.args.len() != 1 => return Err(format!("{name} takes 1 argument")),
        Some(count) if call.args.len() != count => return Err(format!("{name} takes {count} arguments")),
        None if call.args.is_empty() => return Err(format!("{name} needs an argument")),
        _ => function.name.clone_into(&mut call.func_name),
    }
    Ok(())
}

fn matches(Arguments(arguments): Arguments) -> Result<Value, ExecutionError> {
    let fail = |problem| ExecutionError::function_error("matches", problem);
    let [Value::String(text), Value::String(pattern)] = arguments.as_slice() else {
        return Err(fail("takes text and a pattern"));
    };
    match RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build() {
        Ok(pattern) => Ok(pattern.is_match(text).into()),
        Err(regex::Error::CompiledTooBig(_)) => Err(fail("was given too complex a pattern")),
        Err(_) => Err(fail("was given a pattern that is no regular expression")),
    }
}

fn is_symbol(character: char) -> bool {
    character != '_' && character.is_ascii_punctuation()
}

fn unknown(name: &str) -> String {
    let own = FUNCTIONS.iter().filter(|function| function.name == function.parsed).map(|function| function.name);
    format!("there is no function named {name}; there are {}", own.chain(STANDARD).collect::<Vec<_>>().join(", "))
}

/// Exact where two integers give one, and as floats otherwise: so nothing overflows, and 1 / 0 is infinite.
fn arithmetic(operands: &[Value], exact: fn(i64, i64) -> Option<i64>, float: fn(f64, f64) -> f64) -> Option<Value> {
    let [a, b] = operands else { return None };
    if let (Value::Int(a), Value::Int(b)) = (a, b)
        && let Some(result) = exact(*a, *b)
    {
        return Some(Value::Int(result));
    }
    Some(number(float(as_float(a)?, as_float(b)?)))
}

fn join(operands: &[Value]) -> Option<Value> {
    match operands {
        [Value::String(a), Value::String(b)] => Some(format!("{a}{b}").into()),
        [Value::List(a), Value::List(b)] => Some(Value::List(Arc::new([a.as_slice(), b.as_slice()].concat()))),
        _ => None,
    }
}

/// Every comparison with NaN is false.
fn order(operands: &[Value], holds: fn(Ordering) -> bool) -> Option<Value> {
    let [a, b] = operands else { return None };
    let are_numbers = as_float(a).and(as_float(b)).is_some();
    a.partial_cmp(b).map(holds).or(are_numbers.then_some(false)).map(Value::Bool)
}

fn apply(arguments: &[Value], function: fn(f64) -> f64) -> Option<Value> {
    Some(number(function(as_float(arguments.first()?)?)))
}

/// Of the arguments, or of the one list. NaN wins, so that it isn't hidden.
fn extreme(arguments: &[Value], pick: fn(f64, f64) -> f64) -> Option<Value> {
    let values = match arguments {
        [Value::List(list)] => list.as_slice(),
        _ => arguments,
    };
    let numbers: Vec<f64> = values.iter().map(as_float).collect::<Option<_>>()?;
    numbers.into_iter().reduce(|a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) }).map(number)
}
