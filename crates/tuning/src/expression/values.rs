//! Finding values by their dotted names, and carrying them between JSON and CEL.

use std::collections::HashMap;

use cel::objects::Key;
use serde_json::{Map, Number, Value};

use super::Binding;
use crate::Params;

/// What is left of `name` below `group`: `b.c` of `a.b.c` below `a`, and nothing of `a` itself.
pub(crate) fn within<'a>(name: &'a str, group: &str) -> Option<&'a str> {
    if group.is_empty() {
        return Some(name);
    }
    let rest = name.strip_prefix(group)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

/// One of the two names is the other, or lies below it.
pub(crate) fn overlaps(a: &str, b: &str) -> bool {
    within(a, b).or(within(b, a)).is_some()
}

/// The value of that name, or else a field of a value, or else a map of all the values below the name.
pub(crate) fn find(values: &Params, name: &str) -> Option<Value> {
    let field = |(dot, _)| name[dot + 1..].split('.').try_fold(values.get(&name[..dot])?, |value, key| value.get(key));
    if let Some(value) = values.get(name).or_else(|| name.rmatch_indices('.').find_map(field)) {
        return Some(value.clone());
    }
    let below = values.iter().filter_map(|(key, value)| Some((within(key, name)?.to_owned(), value.clone())));
    let below: Map<_, _> = below.collect();
    (name.is_empty() || !below.is_empty()).then_some(Value::Object(below))
}

pub(super) fn from_binding(binding: &Binding) -> cel::Value {
    match binding {
        Binding::Plain(value) => from_json(value, |text| text.into()),
        Binding::Reported(value) => from_json(value, |text| match text {
            "NaN" => f64::NAN.into(),
            "Infinity" => f64::INFINITY.into(),
            "-Infinity" => f64::NEG_INFINITY.into(),
            _ => text.into(),
        }),
    }
}

fn from_json(value: &Value, read_text: fn(&str) -> cel::Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(n) => n.as_i64().map_or_else(|| number(n.as_f64().unwrap_or(f64::NAN)), cel::Value::Int),
        Value::String(text) => read_text(text),
        Value::Array(items) => items.iter().map(|item| from_json(item, read_text)).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), from_json(field, read_text)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

pub(super) fn to_json(value: &cel::Value) -> Result<Value, String> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(value) => (*value).into(),
        cel::Value::Int(integer) => (*integer).into(),
        cel::Value::UInt(integer) => (*integer).into(),
        cel::Value::Float(float) => match whole(*float) {
            Some(integer) => integer.into(),
            None => Number::from_f64(*float).ok_or_else(|| format!("it gives {float}, which is not finite"))?.into(),
        },
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        cel::Value::Map(map) => {
            let field = |(key, value): (&Key, _)| match key {
                Key::String(key) => Ok((key.to_string(), to_json(value)?)),
                _ => Err("it gives a map with a key that is not text".to_owned()),
            };
            // Sorted, because CEL's maps have a different order each time.
            Value::Object(map.map.iter().map(field).collect::<Result<Params, _>>()?.into_iter().collect())
        }
        other => return Err(format!("it gives {}, which JSON can't hold", kind(other))),
    })
}

/// An integer if it is whole, so that it can index a list and prints without a fraction.
pub(super) fn number(float: f64) -> cel::Value {
    whole(float).map_or(cel::Value::Float(float), cel::Value::Int)
}

#[expect(clippy::cast_possible_truncation, reason = "it is whole and in range")]
fn whole(float: f64) -> Option<i64> {
    const EXACT: f64 = 9_007_199_254_740_992.0;
    (float.fract() == 0.0 && float.abs() <= EXACT).then_some(float as i64)
}

#[expect(clippy::cast_precision_loss, reason = "the nearest float is what is wanted")]
pub(super) fn as_float(value: &cel::Value) -> Option<f64> {
    match value {
        cel::Value::Int(integer) => Some(*integer as f64),
        cel::Value::UInt(integer) => Some(*integer as f64),
        cel::Value::Float(float) => Some(*float),
        _ => None,
    }
}

pub(super) fn kind(value: &cel::Value) -> &'static str {
    match value {
        cel::Value::Null => "null",
        cel::Value::Bool(_) => "a boolean",
        cel::Value::Int(_) | cel::Value::UInt(_) | cel::Value::Float(_) => "a number",
        cel::Value::String(_) => "text",
        cel::Value::Bytes(_) => "bytes",
        cel::Value::List(_) => "a list",
        cel::Value::Map(_) => "a map",
        _ => "another kind of value",
    }
}
