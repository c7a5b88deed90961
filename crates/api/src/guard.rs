//! Reads an object so that one which doesn't parse can't fail the list that it is in.
//!
//! kube's own guard buffers the whole object first, and so fails at the parser's depth limit. A parameter's value may
//! be any JSON, so anyone who can create an Experiment could stop the operator for all.

use std::{borrow::Cow, cell::Cell, fmt};

use kube::{Resource, core::ObjectMeta};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// Half of the parser's limit, which leaves room for the lists and messages that wrap an object.
pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Guard<K>(pub Result<K, Box<Unreadable>>);

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub metadata: ObjectMeta,
    pub error: String,
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Guard<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let cut = Cell::new(false);
        let value = Shallow { room: MAX_DEPTH, cut: &cut }.deserialize(deserializer)?;
        let error = match K::deserialize(&value) {
            _ if cut.get() => format!("it is nested more than {MAX_DEPTH} deep"),
            Ok(object) => return Ok(Self(Ok(object))),
            Err(error) => error.to_string(),
        };
        let metadata = ObjectMeta::deserialize(&value["metadata"]).map_err(D::Error::custom)?;
        Ok(Self(Err(Box::new(Unreadable { metadata, error }))))
    }
}

impl<K: Resource<DynamicType = ()>> Resource for Guard<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(unit: &()) -> Cow<'_, str> {
        K::kind(unit)
    }

    fn group(unit: &()) -> Cow<'_, str> {
        K::group(unit)
    }

    fn version(unit: &()) -> Cow<'_, str> {
        K::version(unit)
    }

    fn plural(unit: &()) -> Cow<'_, str> {
        K::plural(unit)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.as_ref().map_or_else(|unreadable| &unreadable.metadata, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.as_mut().map_or_else(|unreadable| &mut unreadable.metadata, K::meta_mut)
    }
}

/// Reads JSON down to a depth. Below that it skips, which the parser does without recursion.
#[derive(Clone, Copy)]
struct Shallow<'a> {
    room: usize,
    cut: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Shallow<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let Some(room) = self.room.checked_sub(1) else {
            self.cut.set(true);
            return IgnoredAny::deserialize(deserializer).map(|_| Value::Null);
        };
        deserializer.deserialize_any(Self { room, ..self })
    }
}

impl<'de> Visitor<'de> for Shallow<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key()? {
            map.insert(key, entries.next_value_seed(self)?);
        }
        Ok(map.into())
    }
}

#[cfg(test)]
mod tests {
    use kube::{
        ResourceExt,
        core::{ObjectList, WatchEvent},
    };

    use super::*;
    use crate::Trial;

    fn trial(name: &str, parameters: &str) -> String {
        format!(r#"{{"metadata": {{"name": "{name}"}}, "spec": {{"parameters": {parameters}}}}}"#)
    }

    #[test]
    fn an_object_that_is_too_deep_or_of_the_wrong_shape_fails_neither_a_list_nor_a_watch() {
        let deep = trial("deep", &format!(r#"{{"a": {}{}}}"#, "[".repeat(5000), "]".repeat(5000)));
        let parameters = r#"{"a":[null,true,-1,18446744073709551615,0.1,"é\n",{"b":[]}]}"#;
        let items = [deep.clone(), trial("odd", "3"), trial("fine", parameters)].join(",");
        let list: ObjectList<Guard<Trial>> =
            serde_json::from_str(&format!(r#"{{"metadata": {{}}, "items": [{items}]}}"#)).unwrap();
        let read: Vec<_> = list.iter().map(|item| (item.name_any(), item.0.is_ok())).collect();
        assert_eq!(read, [("deep".into(), false), ("odd".into(), false), ("fine".into(), true)]);
        assert_eq!(serde_json::to_string(&list.items[2].0.as_ref().unwrap().spec.parameters).unwrap(), parameters);

        let event = serde_json::from_str(&format!(r#"{{"type": "ADDED", "object": {deep}}}"#)).unwrap();
        let WatchEvent::Added(Guard::<Trial>(Err(unreadable))) = event else { panic!("it was read") };
        assert_eq!(unreadable.error, "it is nested more than 64 deep");
    }
}
