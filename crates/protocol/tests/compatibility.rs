//! Worker pods outlive an upgrade, so every later operator must talk to the agents of every released version.
//!
//! The samples in `version-*` are frozen. If a change fails here, give the new field a default, or raise `VERSION` and
//! add a folder.

use cultivar_protocol::control::{Down, Up};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const UP: &str = concat!(include_str!("version-1/up.jsonl"), include_str!("version-2/up.jsonl"));
const DOWN: &str = concat!(include_str!("version-1/down.jsonl"), include_str!("version-2/down.jsonl"));

/// Whether `new` says all that `old` does, under the same names.
fn covers(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| covers(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| covers(new, old))
        }
        _ => new == old,
    }
}

/// An object with one entry may be an enum, which has no room for another.
fn with_unknown_fields(mut message: Value) -> Value {
    match &mut message {
        Value::Object(fields) => {
            fields.values_mut().for_each(|value| *value = with_unknown_fields(value.take()));
            if fields.len() > 1 {
                fields.insert("fieldOfTomorrow".to_owned(), json!(1));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = with_unknown_fields(item.take())),
        _ => {}
    }
    message
}

fn assert_still_spoken<Message: Serialize + DeserializeOwned>(samples: &str) {
    for line in samples.lines() {
        let sample: Value = serde_json::from_str(line).unwrap();
        for sent in [sample.clone(), with_unknown_fields(sample.clone())] {
            let read: Message =
                serde_json::from_str(&sent.to_string()).unwrap_or_else(|error| panic!("{error}: {sent}"));
            assert!(covers(&json!(read), &sample), "{sample}\nhas become\n{}", json!(read));
        }
    }
}

#[test]
fn what_a_released_agent_says_is_read_whole_whatever_fields_are_added() {
    assert_still_spoken::<Up>(UP);
}

#[test]
fn what_a_released_agent_expects_is_still_written_whatever_fields_are_added() {
    assert_still_spoken::<Down>(DOWN);
}
