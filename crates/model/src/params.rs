//! A trial's parameters.

use std::collections::BTreeMap;

use serde_json::Value;

/// A trial's parameter values by name.
pub type Params = BTreeMap<String, Value>;

/// Equal, but for whether a whole number is written as a float: the API server stores 1.0 as 1.
pub fn same_parameters(a: &Params, b: &Params) -> bool {
    a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same_value(a, b))
}

/// As [`same_parameters`], for one value.
pub fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| same_value(a, b)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_spelling_of_a_whole_number_may_differ() {
        let same = |a, b| same_parameters(&Params::from([("x".into(), a)]), &Params::from([("x".into(), b)]));
        assert!(same(json!([1.0, {"a": 2.0}]), json!([1, {"a": 2}])));
        assert!(
            !same(json!(1), json!("1")) && !same(json!([1]), json!([1, 1])) && !same(json!({"a": 1}), json!({"b": 1}))
        );
        assert!(!same(json!(u64::MAX), json!(u64::MAX - 1)));
    }
}
