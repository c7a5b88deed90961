//! The trial's parameters, checked as they are read.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Params {
    values: BTreeMap<String, Value>,
    read: BTreeSet<String>,
}

impl FromIterator<(String, Value)> for Params {
    /// Of two values for one name, the later counts.
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(values: I) -> Self {
        Self { values: values.into_iter().collect(), read: BTreeSet::new() }
    }
}

impl Params {
    /// The parameter, if it is set. `expected` completes the sentence "... but must be" when it doesn't fit.
    pub fn get<T: DeserializeOwned>(
        &mut self,
        name: &str,
        expected: &str,
        valid: impl FnOnce(&T) -> bool,
    ) -> Result<Option<T>> {
        self.read.insert(name.into());
        let Some(value) = self.values.get(name) else { return Ok(None) };
        // JSON doesn't tell 32 from 32.0 reliably.
        let whole = || value.as_f64()?.to_string().parse::<Value>().ok();
        match T::deserialize(value).ok().or_else(|| T::deserialize(whole()?).ok()).filter(valid) {
            Some(found) => Ok(Some(found)),
            None => Err(Error::Param { name: name.into(), value: value.to_string(), expected: expected.into() }),
        }
    }

    /// A whole number of at least 1.
    pub fn count<T: DeserializeOwned + PartialOrd + From<u8>>(&mut self, name: &str) -> Result<Option<T>> {
        self.get(name, "a whole number of at least 1", |count| *count >= T::from(1))
    }

    /// A number that is not negative.
    pub fn rate(&mut self, name: &str) -> Result<Option<f64>> {
        self.get(name, "a number of at least 0", |rate| *rate >= 0.0)
    }

    /// A number from 0 to 1.
    pub fn fraction(&mut self, name: &str) -> Result<Option<f64>> {
        self.get(name, "a number from 0 to 1", |fraction| (0.0..=1.0).contains(fraction))
    }

    /// Gives a parameter another default than the library's.
    pub fn set_default(&mut self, name: &str, value: impl Into<Value>) {
        self.values.entry(name.into()).or_insert(value.into());
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.values.insert(name.into(), value.into());
    }

    pub(crate) fn peek(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    /// `read` finds unset every parameter that has been read before.
    pub(crate) fn among_unread<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut unread: Self = self.values.clone().into_iter().filter(|(name, _)| !self.read.contains(name)).collect();
        let outcome = read(&mut unread);
        self.read.append(&mut unread.read);
        outcome
    }

    /// Refuses a parameter that nothing has asked for: a search over a misspelt name would tune nothing.
    ///
    /// Names that start with `_` are exempt, for values that only other parameters use.
    pub fn refuse_unread(&self) -> Result<()> {
        match self.values.keys().find(|name| !name.starts_with('_') && !self.read.contains(*name)) {
            Some(name) => Err(Error::UnknownParam { name: name.clone(), known: self.read.iter().cloned().collect() }),
            None => Ok(()),
        }
    }
}
