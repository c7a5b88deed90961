//! Writes on a condition, and stores that don't honour it.

use std::sync::Arc;

use cultivar_storage::Store;
use tokio::task::JoinSet;

use crate::rig::{
    Rig, lacks,
    proxy::{Action, proxied},
    tree,
};

on_both_stores!(
    a_write_needs_the_version_that_is_there,
    of_many_that_create_one_file_one_wins,
    no_update_is_lost_among_writers_that_cross,
    the_probe_finds_conditions_honoured_and_leaves_nothing,
);

async fn check_conditions(store: &Store) {
    let first = store.put_if("a/file", "1", None).await.unwrap().unwrap();
    assert_eq!(store.put_if("a/file", "x", None).await, Ok(None));
    assert_eq!(store.get_versioned("a/file").await, Ok(Some(("1".into(), first.clone()))));
    let second = store.put_if("a/file", "2", Some(&first)).await.unwrap().unwrap();
    assert_eq!(store.put_if("a/file", "x", Some(&first)).await, Ok(None));
    assert_eq!(store.get_versioned("a/file").await, Ok(Some(("2".into(), second))));
}

async fn a_write_needs_the_version_that_is_there(rig: Rig) {
    check_conditions(&rig.store).await;
    assert_eq!(rig.stored("a").await, tree(&[("file", "2")]));
}

#[tokio::test]
async fn a_volume_does_not_bring_back_a_file_that_was_deleted() {
    let rig = Rig::volume();
    let version = rig.store.put_if("a/file", "1", None).await.unwrap();
    rig.store.delete(&["a/file".into()]).await.unwrap();
    assert_eq!(rig.store.put_if("a/file", "x", version.as_ref()).await, Ok(None));
    rig.assert_empty().await;
}

async fn of_many_that_create_one_file_one_wins(rig: Rig) {
    let mut writers = JoinSet::new();
    for writer in 0..16 {
        let store = rig.store.clone();
        writers.spawn(async move { store.put_if("a/file", writer.to_string(), None).await.unwrap().map(|_| writer) });
    }
    let winners: Vec<_> = writers.join_all().await.into_iter().flatten().map(|writer| writer.to_string()).collect();
    assert_eq!(winners, [rig.stored("a").await["file"].as_str()]);
}

async fn no_update_is_lost_among_writers_that_cross(rig: Rig) {
    rig.store.put("a/marks", "").await.unwrap();
    let (store, mut writers) = (Arc::new(rig.store.clone()), JoinSet::new());
    for _ in 0..6 {
        let store = store.clone();
        writers.spawn(async move {
            let mut added = 0;
            while added < 10 {
                let (marks, version) = store.get_versioned("a/marks").await.unwrap().unwrap();
                let written = store.put_if("a/marks", [&marks[..], b"x"].concat(), Some(&version)).await.unwrap();
                added += usize::from(written.is_some());
            }
        });
    }
    writers.join_all().await;
    assert_eq!(rig.stored("a").await, tree(&[("marks", &"x".repeat(60))]));
}

async fn the_probe_finds_conditions_honoured_and_leaves_nothing(rig: Rig) {
    assert_eq!(rig.store.honours_conditions("a/b").await, Ok(!lacks("conditions")));
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_store_that_refuses_or_ignores_either_condition_is_found_out_and_gets_a_read_first() {
    for header in ["\r\nif-match:", "\r\nif-none-match:"] {
        let answers: [fn() -> Action; 2] = [|| Action::error(501, "NotImplemented"), || Action::Accept];
        for answer in answers {
            let rig = Rig::s3().await;
            let store = proxied(&rig, move |head| if head.contains(header) { answer() } else { Action::Forward }).await;
            assert_eq!(store.honours_conditions("a").await, Ok(false));
            rig.assert_empty().await;
            check_conditions(&store).await;
        }
    }
}
