//! The parameters and metrics that the page shows, and their values as it takes them.

use std::collections::BTreeSet;

use cultivar_api::{ExperimentSpec, Parameter, Values};
use serde::Serialize;
use serde_json::Value;

/// JavaScript would round a larger integer.
const LARGEST_EXACT: u128 = 1 << 53;

#[derive(Serialize)]
pub struct ParameterColumn {
    name: String,
    log: bool,
    /// The declared values of a choice or a grid, in their order.
    listed: Vec<Value>,
}

impl ParameterColumn {
    fn declared(parameter: &Parameter) -> Self {
        let log = parameter.float.as_ref().is_some_and(|range| range.log)
            || parameter.int.as_ref().is_some_and(|range| range.log);
        let listed = parameter.choice.iter().chain(&parameter.grid).flatten().map(cell).collect();
        Self { name: parameter.name.clone(), log, listed }
    }
}

/// The spec's parameters, then any that only a Trial applied by hand has.
pub fn parameters<'a>(spec: &ExperimentSpec, used: impl Iterator<Item = &'a Values>) -> Vec<ParameterColumn> {
    let mut others: BTreeSet<_> = used.flat_map(Values::keys).collect();
    others.retain(|name| spec.parameters.iter().all(|parameter| parameter.name != **name));
    let others = others.into_iter().map(|name| ParameterColumn { name: name.clone(), log: false, listed: Vec::new() });
    spec.parameters.iter().map(ParameterColumn::declared).chain(others).collect()
}

/// A cell for each column, null where the parameter is inactive.
pub fn cells(columns: &[ParameterColumn], values: &Values) -> Vec<Value> {
    columns.iter().map(|column| values.get(&column.name).map_or(Value::Null, cell)).collect()
}

/// The columns whose cells hold JSON.
pub fn encoded(columns: &[ParameterColumn], values: &Values) -> Vec<usize> {
    let is_encoded = |column: &ParameterColumn| values.get(&column.name).is_some_and(|value| cell(value) != *value);
    (0..columns.len()).filter(|&at| is_encoded(&columns[at])).collect()
}

/// A number, or else text.
pub fn cell(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.as_i128().is_none_or(|whole| whole.unsigned_abs() <= LARGEST_EXACT) => {
            value.clone()
        }
        Value::String(_) => value.clone(),
        _ => value.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_numbers_that_a_browser_keeps_exactly_stay_numbers() {
        let values = [json!(0.5), json!(-3), json!(u64::MAX), json!("sgd"), json!(null), json!([1, 2])];
        assert_eq!(
            json!(values.each_ref().map(cell)),
            json!([0.5, -3, "18446744073709551615", "sgd", "null", "[1,2]"])
        );
    }
}
