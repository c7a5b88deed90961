//! Which parts of a document are scalars, lists and maps, or else why it is not YAML.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use crate::validate::problem::Problem;

pub(super) enum Shape {
    /// A document of comments, or of nothing at all.
    Nothing,
    Scalar,
    List(Vec<Shape>),
    /// Keys and values by turns.
    Map(Vec<Shape>),
}

impl Shape {
    pub fn of(source: &str, first_line: usize) -> Result<Self, Problem> {
        Self::deserialize(first_document(source)).map_err(|_| syntax_error(source, first_line))
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Nothing | Self::Scalar => &[],
            Self::List(parts) | Self::Map(parts) => parts,
        }
    }
}

/// kubectl ignores whatever follows `...`.
pub(super) fn first_document(source: &str) -> serde_yaml::Deserializer<'_> {
    serde_yaml::Deserializer::from_str(source).next().expect("even an empty stream has a first document")
}

/// Parses again behind empty lines, because the message has line numbers in it.
fn syntax_error(source: &str, first_line: usize) -> Problem {
    let padded = "\n".repeat(first_line - 1) + source;
    let error = Shape::deserialize(first_document(&padded)).err();
    let line = error.as_ref().and_then(serde_yaml::Error::location).map_or(first_line, |location| location.line());
    // The parser often stumbles a line or two after the fault.
    let hint = padded.lines().take(line).skip(line.saturating_sub(3)).filter_map(likely_cause).last();
    let cause = error.map(|error| error.to_string()).unwrap_or_default();
    Problem::error("", format!("not YAML: {cause}{}", hint.unwrap_or_default())).at(line)
}

fn likely_cause(line: &str) -> Option<&'static str> {
    let content = line.trim_start_matches(' ');
    if content.starts_with('\t') {
        Some("; indent with spaces, not tabs")
    } else if content.starts_with("```") {
        Some("; take out Markdown's ``` lines")
    } else if content.starts_with("//") || content.starts_with("/*") {
        Some("; a comment begins with #")
    } else if content.contains(|character: char| character.is_whitespace() && !character.is_ascii()) {
        Some("; there is a character that only looks like a space, such as a no-break space")
    } else {
        None
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

struct ShapeVisitor;

macro_rules! scalars {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<Shape, E> {
            Ok(Shape::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any YAML")
    }

    scalars!(visit_unit(), visit_bool(bool), visit_str(&str), visit_f64(f64));
    scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_none<E: de::Error>(self) -> Result<Shape, E> {
        Ok(Shape::Nothing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut parts = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            parts.extend([key, value]);
        }
        Ok(Shape::Map(parts))
    }

    /// A value with a tag of the author's own.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Shape, A::Error> {
        tagged.variant::<de::IgnoredAny>()?.1.newtype_variant()
    }
}
