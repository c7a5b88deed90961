//! Whatever is found in a store, reading it neither panics nor leads out of a folder.

use std::path::{Component, Path};

use cultivar_protocol::{ArtifactFilter, CheckpointId, CheckpointRef, CloneEntry, Run, store_task::StoredTrial};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    Error, Store,
    artifacts::Mirror,
    backend::volume::Volume,
    checkpoint::{self, Manifest},
    document, key,
    records::StoredExperiment,
};

pub fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((any_text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// Mostly the characters that mean something in a path, a glob or a table.
pub fn any_text() -> impl Strategy<Value = String> {
    const PIECES: [&str; 24] = [
        "/", "/", ".", "..", "a", "1", "é", " ", "\0", "\n", "\r", "\t", "\"", ",", "=", "+", "-", "@", "*", "[", "]",
        "{", "}", "\\",
    ];
    prop::collection::vec(prop::sample::select(&PIECES), 0..8).prop_map(|pieces| pieces.concat())
}

/// A sound document with one field replaced, or cut short.
pub fn spoiled(sound: Value) -> impl Strategy<Value = Vec<u8>> {
    (any::<prop::sample::Index>(), any_json(), any::<bool>()).prop_map(move |(index, value, cut)| {
        let mut fields = sound.as_object().expect("a document is an object").clone();
        *fields.values_mut().nth(index.index(sound.as_object().map_or(1, serde_json::Map::len))).unwrap() = value;
        let mut bytes = serde_json::to_vec(&fields).unwrap();
        bytes.truncate(if cut { index.index(bytes.len()) } else { usize::MAX });
        bytes
    })
}

fn documents() -> impl Strategy<Value = Vec<u8>> {
    let run = json!({"incarnation": 1, "number": 2});
    prop_oneof![
        spoiled(json!({
            "formatVersion": 1, "id": "001-0002-000003", "iteration": 1, "metrics": {}, "params": {}, "scored": true,
            "worldSize": 1, "files": [{"rank": 0, "path": "a", "size": 1, "checksum": ""}],
        })),
        spoiled(json!({"formatVersion": 1, "trial": "a", "run": run, "record": {}, "report": null})),
        spoiled(json!({
            "formatVersion": 1, "owner": {"uid": "", "name": "", "installation": "", "created": 1},
            "heartbeat": "2026-01-02T03:04:05Z", "incarnation": 1, "seed": 1, "identity": {}, "spec": {},
        })),
        spoiled(json!({
            "formatVersion": 1, "after": run, "iteration": 1, "previousParameters": {}, "parameters": {},
            "donor": {"trial": "a", "id": "001-0002-000003"}, "donorIteration": 1, "donorParameters": {},
        })),
        any::<Vec<u8>>(),
    ]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_path_is_refused_or_stays_below_the_root(path in any_text()) {
        if let Ok(key) = key::normalize(&path) {
            prop_assert!(Path::new(&key).components().all(|part| matches!(part, Component::Normal(_))));
            prop_assert!(!key.is_empty() && !key.contains('\0'));
            prop_assert_eq!(key::normalize(&key), Ok(key));
        }
    }

    #[test]
    fn a_document_is_read_or_damaged_and_refused_only_when_newer(bytes in documents()) {
        let version = serde_json::from_slice::<Value>(&bytes).ok().and_then(|value| value["formatVersion"].as_u64());
        for outcome in [
            document::parse::<Manifest>("key", &bytes).map(drop),
            document::parse::<StoredTrial>("key", &bytes).map(drop),
            document::parse::<StoredExperiment>("key", &bytes).map(drop),
            document::parse::<CloneEntry>("key", &bytes).map(drop),
        ] {
            prop_assert_eq!(matches!(outcome, Err(Error::Refused(_))), version > Some(1));
            prop_assert!(outcome.err().is_none_or(|error| error.to_string().starts_with("key ")));
        }
    }

    #[test]
    fn a_checkpoints_folder_leads_back_to_it(incarnation: u32, number: u32, sequence: u64, above in any_text()) {
        let id = CheckpointId { run: Run { incarnation, number }, sequence };
        let reference = CheckpointRef { trial: "tour-0".into(), id };
        prop_assert_eq!(CheckpointRef::from_folder(&reference.folder(&above)), Some(reference));
        let inside = format!("checkpoints/{id}/{above}");
        prop_assert_eq!(checkpoint::containing(&inside), Some((id, above.as_str())));
    }

    #[test]
    fn a_checkpoint_id_has_one_spelling(text in "[+ ]?[0-9]{2,4}-[+-]?[0-9]{3,11}-[0-9]{5,21}[/ ]?") {
        if let Ok(id) = text.parse::<CheckpointId>() {
            prop_assert_eq!(id.to_string(), text);
        }
    }

    #[test]
    fn a_glob_is_taken_or_refused_by_name(glob in any_text()) {
        let filter = ArtifactFilter { include: vec![glob], exclude: Vec::new(), max_bytes: 0 };
        if let Err(error) = Mirror::new(Store::new(Volume::new("unused".into())), "t", 0, "unused".into(), &filter) {
            prop_assert!(matches!(&error, Error::Refused(text) if text.starts_with("artifacts.include")), "{error}");
        }
    }
}
