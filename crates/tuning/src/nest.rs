//! Dotted names as nested JSON.

use serde_json::{Map, Value};

use crate::Params;

/// Turns `{"a.b": 1, "a.c": 2}` into `{"a": {"b": 1, "c": 2}}`.
///
/// A space has no `a` beside `a.b`, but a Trial that a person wrote may. The longer name then stays as it is, so that
/// no value is lost.
pub fn nest(params: &Params) -> Params {
    let mut nested = Map::new();
    for (name, value) in params {
        let is_flat = name.split('.').any(str::is_empty) || prefixes(name).any(|prefix| params.contains_key(prefix));
        let (path, leaf) = name.rsplit_once('.').filter(|_| !is_flat).unwrap_or(("", name));
        let parent = path.split_terminator('.').fold(&mut nested, |parent, key| {
            let child = parent.entry(key).or_insert_with(|| Value::Object(Map::new()));
            child.as_object_mut().expect("no value has the name of a parent")
        });
        parent.insert(leaf.to_owned(), value.clone());
    }
    nested.into_iter().collect()
}

/// `a` and `a.b` for `a.b.c`.
pub(crate) fn prefixes(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.').map(|(dot, _)| &name[..dot])
}
