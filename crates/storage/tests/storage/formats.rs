//! The store that each release has written, kept in `e2e/fixtures`, and what a later release may write.

use std::{fs, path::PathBuf};

use cultivar_protocol::RestoreMode::Own;
use cultivar_storage::{Error, Result, Store, checkpoint, history::History, lineage, records};
use serde_json::{Value, json};

use crate::rig::{Rig, assert_error, open_volume, tree};

on_both_stores!(each_releases_store_is_read_whole, a_newer_version_of_any_document_is_refused_by_name);

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/fixtures")).unwrap();
    let releases: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

/// Gives the keys.
async fn load(rig: &Rig, release: PathBuf) -> Vec<String> {
    let fixture = open_volume(&release.join("store"));
    let keys: Vec<_> = fixture.list_files("tour").await.unwrap().iter().map(|path| format!("tour/{path}")).collect();
    rig.store.delete_folder("tour").await.unwrap();
    let copy = async |key: &String| rig.store.put(key, fixture.get(key).await.unwrap().unwrap()).await.unwrap();
    futures::future::join_all(keys.iter().map(copy)).await;
    keys
}

async fn read_every_document(store: &Store) -> Result<()> {
    assert!(records::read_experiment(store, "tour").await?.is_some());
    assert!(records::read_warnings(store, "tour").await?.iter().all(|it| it.reason == "SchedulerIdle"));
    let trials = records::read_trials(store, "tour", None, 9).await?.trials;
    assert_eq!(trials.len(), 3);
    for folder in trials.iter().map(|stored| format!("tour/{}", stored.trial)) {
        let listing = checkpoint::list(store, &folder).await?;
        assert_eq!((listing.unreadable, listing.uncommitted), (vec![], vec![]));
        lineage::clones(store, &folder).await?;
    }
    Ok(())
}

async fn each_releases_store_is_read_whole(rig: Rig) {
    for release in releases() {
        load(&rig, release).await;
        read_every_document(&rig.store).await.unwrap();
        let history = History::load(&rig.store, "tour/tour-0").await.unwrap();
        let scores: Vec<_> = history.rows().map(|row| row.metrics["score"].as_f64().unwrap()).collect();
        assert_eq!(scores, [10.0, 20.0, 30.0]);

        let latest = checkpoint::list(&rig.store, "tour/tour-0").await.unwrap().committed.pop().unwrap();
        let folder = checkpoint::folder("tour/tour-0", latest.id);
        let steps = "1 tour-1 rank 1\n2 tour-1 rank 1\n3 tour-0 rank 1\n";
        assert_eq!(rig.restore(&folder, 1, Own).await, Ok(tree(&[("steps", steps)])));
        let schedule = lineage::schedule(&rig.store, &folder).await.unwrap();
        let stretches: Vec<_> = schedule.iter().map(|stretch| (stretch.trial.as_str(), stretch.after)).collect();
        assert_eq!(stretches, [("tour-1", 0), ("tour-0", 2)]);

        records::delete_experiment(&rig.store, "tour", None).await.unwrap();
        rig.assert_empty().await;
    }
}

async fn a_newer_version_of_any_document_is_refused_by_name(rig: Rig) {
    for release in releases() {
        let mut keys = load(&rig, release).await;
        // The result files have the forms that other tools expect, which leave no room for a version.
        keys.retain(|key| {
            key.rsplit_once('.').is_some_and(|(stem, extension)| {
                extension == "json" && !stem.ends_with("/params") && !stem.ends_with("/result")
            })
        });
        assert!(keys.len() >= 8, "{keys:?}");
        for key in keys {
            let original = rig.store.get(&key).await.unwrap().unwrap();
            assert!(serde_json::from_slice::<Value>(&original).unwrap()["formatVersion"].is_u64(), "{key}");
            rig.store.put(&key, json!({"formatVersion": 99}).to_string()).await.unwrap();
            assert_error(
                read_every_document(&rig.store).await,
                Error::Refused,
                &format!("{key} has format version 99"),
            );
            rig.store.put(&key, original).await.unwrap();
        }
    }
}
