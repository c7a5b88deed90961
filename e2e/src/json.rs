//! Objects as plain JSON, so that tests see the public names and not the product's own types.

use serde_json::Value;

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap_or_else(|error| panic!("bad YAML: {error}\n{text}"))
}

/// Applies a JSON merge patch: maps merge, null removes, and anything else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    target.remove(&key);
                } else {
                    merge(target.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

/// Reads a value that must have the given type.
pub trait Json {
    fn number(&self) -> f64;
    fn count(&self) -> u64;
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
}

impl Json for Value {
    #[track_caller]
    fn number(&self) -> f64 {
        let Some(number) = self.as_f64() else { panic!("{self} is not a number") };
        number
    }

    #[track_caller]
    fn count(&self) -> u64 {
        let Some(count) = self.as_u64() else { panic!("{self} is not a whole number") };
        count
    }

    #[track_caller]
    fn text(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("{self} is not text") };
        text
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        let Some(items) = self.as_array() else { panic!("{self} is not a list") };
        items
    }
}
