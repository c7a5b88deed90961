//! `progress.csv`.
//!
//! Columns stay in the order in which they first appeared.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use serde_json::Value;

use super::json::{Fields, STANDARD};

/// Each column's position, by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Columns(HashMap<String, usize>);

impl Default for Columns {
    fn default() -> Self {
        Self(STANDARD.into_iter().map(String::from).zip(0..).collect())
    }
}

impl Columns {
    /// A line with a cell for each column so far, those of these fields included.
    pub fn encode(&mut self, fields: &Fields) -> Vec<u8> {
        let mut cells = vec![String::new(); self.0.len()];
        for (name, value) in flatten(fields.iter().map(|(name, value)| (name.as_ref(), value))) {
            let position = *self.0.entry(name).or_insert(cells.len());
            cells.resize(self.0.len(), String::new());
            cells[position] = match value {
                Value::Null => String::new(),
                Value::String(text) => as_text(text).into_owned(),
                other => other.to_string(),
            };
        }
        record(&cells)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn header(&self) -> Vec<u8> {
        let mut names: Vec<_> = self.0.keys().collect();
        names.sort_by_key(|name| self.0[*name]);
        record(&names.iter().map(|name| as_text(name).into_owned()).collect::<Vec<_>>())
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Numbers are no formulas.
pub fn as_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

fn record(cells: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(cells).expect("writing to memory can't fail");
    writer.into_inner().expect("writing to memory can't fail")
}

/// Spreads objects into `outer/inner` names. One that would take a name already in use stays whole.
pub fn flatten<'a>(fields: impl IntoIterator<Item = (impl Into<String>, &'a Value)>) -> BTreeMap<String, &'a Value> {
    spread_objects(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn spread_objects(mut flat: BTreeMap<String, &Value>) -> BTreeMap<String, &Value> {
    let objects: Vec<_> = flat.iter().filter_map(|(name, value)| Some((name.clone(), value.as_object()?))).collect();
    for (outer, object) in objects {
        let inner = spread_objects(object.iter().map(|(name, value)| (name.clone(), value)).collect());
        let spread: Vec<_> = inner.into_iter().map(|(name, value)| (format!("{outer}/{name}"), value)).collect();
        if !spread.iter().any(|(name, _)| flat.contains_key(name)) {
            flat.remove(&outer);
            flat.extend(spread);
        }
    }
    flat
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn flat(value: &Value) -> Value {
        json!(flatten(value.as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value))))
    }

    #[test]
    fn nested_values_get_slashed_names() {
        assert_eq!(flat(&json!({"a": {"b": 1, "c": {"d": 2}}})), json!({"a/b": 1, "a/c/d": 2}));
    }

    #[test]
    fn a_spreadsheet_takes_no_text_for_a_formula() {
        for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"] {
            assert_eq!(as_text(formula), format!("'{formula}"));
        }
        for harmless in ["-Infinity", "-1.5", "a=b", ""] {
            assert_eq!(as_text(harmless), harmless);
        }
    }

    #[test]
    fn flattening_never_overwrites_a_value() {
        let clash = json!({"a": {"b": 1}, "a/b": 2});
        assert_eq!(flat(&clash), clash);
    }
}
