//! Upper bounds on how large a value is, or can become.

use std::collections::BTreeMap;

use serde_json::Value;

use super::within;

/// The longest that JSON writes a number.
const SCALAR_BYTES: u64 = 24;
/// Copying this much text is about as much work as copying one number.
const TEXT_BYTES_PER_STEP: u64 = 64;

/// One bound for the value, one for any of its items, one for any of theirs, and so on. A number has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Size(Vec<Level>);

/// All zero for a number, so that a sum of numbers is no larger than one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Level {
    bytes: u64,
    items: u64,
    /// The steps that a copy takes.
    weight: u64,
}

impl Level {
    fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        let (bytes, items) = (with(self.bytes, other.bytes), with(self.items, other.items));
        Self { bytes, items, weight: with(self.weight, other.weight) }
    }
}

impl Size {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::of_text(text),
            Value::Array(items) => Self::list(items.iter().map(Self::of)),
            Value::Object(fields) => Self::map(fields.iter().map(|(key, field)| (Self::of_text(key), Self::of(field)))),
            Value::Null | Value::Bool(_) | Value::Number(_) => Self::default(),
        }
    }

    pub(super) fn of_text(text: &str) -> Self {
        Self::text(Value::from(text).to_string().len() as u64)
    }

    pub(super) fn text(bytes: u64) -> Self {
        Self(vec![Level { bytes, items: 0, weight: bytes / TEXT_BYTES_PER_STEP }])
    }

    pub(super) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let (mut whole, mut any_item) = (Level { bytes: 2, items: 0, weight: 0 }, Self::default());
        for item in items {
            let (bytes, weight) = (item.bytes().saturating_add(1), item.weight().saturating_add(1));
            whole = whole.combine(Level { bytes, items: 1, weight }, u64::saturating_add);
            any_item = any_item.or(&item);
        }
        any_item.0.insert(0, whole);
        any_item
    }

    /// Its keys count as items, because a loop goes through those.
    pub(super) fn map(entries: impl Iterator<Item = (Self, Self)>) -> Self {
        Self::list(entries.flat_map(<[Self; 2]>::from))
    }

    /// The bound on what [`find`](super::find) gives for values of these sizes.
    pub(super) fn find(sizes: &BTreeMap<&str, Self>, name: &str) -> Self {
        if let Some((size, fields)) = sizes.iter().find_map(|(known, size)| Some((size, within(name, known)?))) {
            return size.below(if fields.is_empty() { 0 } else { fields.split('.').count() });
        }
        Self::map(sizes.iter().filter_map(|(known, size)| Some((Self::of_text(within(known, name)?), size.clone()))))
    }

    /// Holds for either value.
    #[must_use]
    pub fn or(mut self, other: &Self) -> Self {
        self.0.resize(self.0.len().max(other.0.len()), Level::default());
        for (level, other) in self.0.iter_mut().zip(&other.0) {
            *level = level.combine(*other, u64::max);
        }
        self
    }

    /// Holds for the two texts or lists end to end.
    pub(super) fn joined(self, other: &Self) -> Self {
        let whole = self.whole().combine(other.whole(), u64::saturating_add);
        self.or(other).with_whole(whole)
    }

    /// Holds for this many of them end to end.
    pub(super) fn repeated(self, times: u64) -> Self {
        let whole = self.whole().combine(Level::default(), |each, _| each.saturating_mul(times.max(1)));
        self.with_whole(whole)
    }

    /// Holds for anything this many levels inside.
    pub(super) fn below(&self, levels: usize) -> Self {
        Self(self.0.iter().skip(levels).copied().collect())
    }

    /// As JSON.
    pub fn bytes(&self) -> u64 {
        self.whole().bytes.max(SCALAR_BYTES)
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub(super) fn items(&self) -> u64 {
        self.whole().items
    }

    pub(super) fn weight(&self) -> u64 {
        self.whole().weight
    }

    fn whole(&self) -> Level {
        self.0.first().copied().unwrap_or_default()
    }

    fn with_whole(mut self, whole: Level) -> Self {
        if let Some(first) = self.0.first_mut() {
            *first = whole;
        }
        self
    }
}
