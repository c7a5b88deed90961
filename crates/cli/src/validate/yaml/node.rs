//! A document's values, each with its line.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Node {
    /// For a field, the line of its key.
    pub line: usize,
    pub(super) body: Body,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    Scalar {
        value: Value,
        written: String,
    },
    /// An unquoted `<<`. Anywhere but as a key it is just that text.
    MergeKey,
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Node {
    pub(super) fn null(line: usize) -> Self {
        Self { line, body: Body::Scalar { value: Value::Null, written: String::new() } }
    }

    pub(super) fn value(&self) -> Value {
        match &self.body {
            Body::Scalar { value, .. } => value.clone(),
            Body::MergeKey => "<<".into(),
            Body::List(items) => items.iter().map(Self::value).collect(),
            Body::Map(fields) => fields.iter().map(|(key, field)| (key.clone(), field.value())).collect(),
        }
    }

    /// The node at a path such as `spec.parameters[0].name` or `spec.parameters[lr]`, or the last one on the way.
    pub fn nearest(&self, path: &str) -> &Self {
        let step = match &self.body {
            Body::Scalar { .. } | Body::MergeKey => None,
            Body::List(items) => {
                path.strip_prefix('[').and_then(|path| path.split_once(']')).and_then(|(label, rest)| {
                    let by_position = label.parse().ok().and_then(|position: usize| items.get(position));
                    Some((by_position.or_else(|| items.iter().find(|item| item.is_named(label)))?, rest))
                })
            }
            // A key may hold dots, so the longest that fits is taken.
            Body::Map(fields) => fields.iter().rev().find_map(|(key, field)| {
                let rest = path.strip_prefix('.').unwrap_or(path).strip_prefix(key.as_str())?;
                (rest.is_empty() || rest.starts_with(['.', '['])).then_some((field, rest))
            }),
        };
        step.filter(|_| !path.is_empty()).map_or(self, |(node, rest)| node.nearest(rest))
    }

    /// How a scalar was typed, without any quotes.
    pub fn written(&self) -> Option<&str> {
        if let Body::Scalar { written, .. } = &self.body { Some(written) } else { None }
    }

    fn is_named(&self, name: &str) -> bool {
        matches!(&self.body, Body::Map(fields) if fields.get("name").and_then(Self::written) == Some(name))
    }
}
