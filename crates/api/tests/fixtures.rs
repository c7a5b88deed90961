//! The objects that each release has written, kept in `e2e/fixtures`, are read whole.

use std::fs;

use cultivar_api::{Experiment, Trial, TrialSpec, TrialStatus};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// A later release may add fields, and the API server writes `1.0` as `1`.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (name, old) in fields {
                assert_kept(old, &new[name], &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{path}");
            for (index, old) in items.iter().enumerate() {
                assert_kept(old, &new[index], &format!("{path}[{index}]"));
            }
        }
        Value::Number(number) => assert_eq!(number.as_f64(), new.as_f64(), "{path}"),
        _ => assert_eq!(old, new, "{path}"),
    }
}

fn read_whole<T: Serialize + DeserializeOwned>(old: &Value, name: &str) -> T {
    let read = T::deserialize(old).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_kept(old, &json!(read), name);
    read
}

#[test]
fn no_field_of_an_earlier_release_is_lost_or_refused() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/fixtures")).unwrap();
    let releases: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let json = |path: &str| serde_json::from_slice::<Value>(&fs::read(release.join(path)).unwrap()).unwrap();
        let objects = json("objects.json");
        read_whole::<Experiment>(&objects["items"][0], "tour").spec.search().unwrap();
        for index in 0..3 {
            let name = format!("tour-{index}");
            read_whole::<Trial>(&objects["items"][index + 1], &name);
            let record = &json(&format!("store/tour/{name}/trial.json"))["record"];
            read_whole::<TrialSpec>(&record["spec"], &name);
            read_whole::<TrialStatus>(&record["status"], &name);
        }
    }
}
