//! Reads a parameter as the type that the program asks for.

use cultivar_protocol::Params;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

pub(crate) fn find<'a>(params: &'a Params, name: &str) -> Option<&'a Value> {
    let mut parts = name.split('.');
    params.get(name).or_else(|| {
        let top = params.get(parts.next()?)?;
        parts.try_fold(top, |value, part| value.get(part))
    })
}

/// JSON doesn't tell 32 from 32.0 reliably, so either reads as an integer or a float.
pub(crate) fn read<T: DeserializeOwned>(name: &str, value: &Value) -> Result<T, Error> {
    T::deserialize(value).or_else(|_| T::deserialize(with_integers(value))).map_err(|cause| Error::ParamType {
        name: name.to_owned(),
        value: value.to_string(),
        cause: cause.to_string(),
    })
}

fn with_integers(value: &Value) -> Value {
    match value {
        // A whole float prints without a fraction or an exponent, so exactly those that fit parse as an integer.
        Value::Number(number) if number.is_f64() => number
            .as_f64()
            .and_then(|float| float.to_string().parse::<i64>().ok())
            .map_or_else(|| value.clone(), Value::from),
        Value::Array(items) => items.iter().map(with_integers).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), with_integers(field))).collect(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whole_floats_and_integers_read_as_each_other() {
        assert_eq!(read::<usize>("n", &json!(32.0)).unwrap(), 32);
        assert_eq!(read::<Vec<i64>>("n", &json!([-1.0, 2, 1e3])).unwrap(), [-1, 2, 1000]);
        assert_eq!(read::<f64>("n", &json!(1)).unwrap().to_string(), "1");
    }

    #[test]
    fn a_dotted_name_leads_into_nested_values() {
        let params = Params::from([("optimizer".to_owned(), json!({"lr": 0.1}))]);
        assert_eq!(find(&params, "optimizer.lr"), Some(&json!(0.1)));
        assert_eq!(find(&params, "optimizer"), Some(&json!({"lr": 0.1})));
        assert_eq!(find(&params, "optimizer.momentum"), None);
    }

    #[test]
    fn a_value_is_never_rounded_or_parsed_to_fit() {
        for value in [json!(2.5), json!(-1.0), json!(1e300), json!("2"), json!(null)] {
            let message = read::<u32>("layers", &value).unwrap_err().to_string();
            assert!(message.starts_with(&format!("parameter \"layers\" is {value}")), "{message}");
            assert!(message.contains("u32"), "{message}");
        }
    }
}
