//! What only a file system can do wrong.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use cultivar_protocol::RestoreMode::Own;
use cultivar_storage::{Error, checkpoint};

use crate::rig::{Rig, TRIAL, assert_error, child, entries, id, open_volume, tree};

#[tokio::test]
async fn a_volume_that_is_not_there_is_trouble_and_is_not_made() {
    let rig = Rig::volume();
    for root in [rig.path("absent"), rig.file("file", "")] {
        let (store, words) = (open_volume(&root), "the storage volume is not available");
        assert_error(store.get("a/b").await, Error::Trouble, words);
        assert_error(store.put("a/b", "").await, Error::Trouble, words);
        assert_error(store.list_files("a").await, Error::Trouble, words);
        assert_error(checkpoint::list(&store, TRIAL).await, Error::Trouble, words);
        assert_error(checkpoint::delete(&store, "a").await, Error::Trouble, words);
    }
    assert!(!rig.path("absent").exists());
}

#[tokio::test]
async fn a_full_disk_is_named_and_leaves_the_last_commit_whole() {
    let Some(small_disk) = child::input() else {
        let folder = tempfile::tempdir().unwrap();
        let (path, mount) = (folder.path().to_str().unwrap(), r#"mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@""#);
        return child::rerun(&["unshare", "--map-root-user", "--mount", "sh", "-c", mount, path], &[], path);
    };
    let (mut rig, small_disk) = (Rig::volume(), Path::new(&small_disk));
    let roomy = std::mem::replace(&mut rig.store, open_volume(small_disk));
    let weights = "w".repeat(600 << 10);
    let files = [("model", weights.as_str())];
    let first = rig.save(id(1, 1), &[&files]).await;
    let before = entries(small_disk);

    assert_error(rig.save_through(&rig.store, id(1, 2), &[&files]).await, Error::Trouble, "the storage volume is full");
    assert_error(rig.store.put(&format!("{first}/manifest.json"), weights.clone()).await, Error::Trouble, "is full");
    assert_eq!(entries(small_disk), before);
    assert!(rig.restore(&first, 0, Own).await == Ok(tree(&files)));

    // The pod's own disk filling up is neither the store's trouble nor the checkpoint's damage.
    let elsewhere = rig.save_through(&roomy, id(1, 1), &[&files]).await.unwrap();
    let restored = checkpoint::restore(&roomy, &elsewhere, 0, Own, &small_disk.join("restored")).await;
    assert_error(restored, Error::Local, "No space left");

    checkpoint::delete(&rig.store, &first).await.unwrap();
    rig.save(id(1, 2), &[&files]).await;
    assert_eq!(rig.committed().await, [id(1, 2)]);
}

#[tokio::test]
async fn pods_with_other_uids_can_use_what_is_written_whatever_the_umask() {
    if child::input().is_none() {
        return child::rerun(&["sh", "-c", r#"umask 077 && exec "$@""#, "sh"], &[], "");
    }
    let rig = Rig::volume();
    fs::set_permissions(rig.path("volume"), fs::Permissions::from_mode(0o2770)).unwrap();
    rig.store.put("a/b/c", "").await.unwrap();
    let mode = |path| rig.path("volume").join(path).metadata().unwrap().permissions().mode() & 0o7777;
    assert_eq!(["", "a", "a/b", "a/b/c"].map(mode), [0o2770, 0o2777, 0o2777, 0o644]);
}

#[tokio::test]
async fn pods_may_race_to_make_and_remove_the_same_folders() {
    let rig = Rig::volume();
    let pod = |rank| {
        let store = open_volume(&rig.path("volume"));
        async move {
            for _ in 0..50 {
                store.put(&format!("a/b/c/rank_{rank}/file"), "x").await.unwrap();
                assert!(store.list_files("a").await.unwrap().contains(&format!("b/c/rank_{rank}/file")));
                checkpoint::delete_rank(&store, "a/b/c", rank).await.unwrap();
            }
        }
    };
    futures::future::join_all((0..4).map(pod)).await;
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_reader_sees_the_old_file_or_the_new_one() {
    let rig = Rig::volume();
    let versions = ["a".repeat(1 << 20), "b".repeat(100)];
    rig.store.put("file", versions[0].clone()).await.unwrap();
    for version in versions.iter().cycle().take(30) {
        let (written, read) = tokio::join!(rig.store.put("file", version.clone()), rig.store.get("file"));
        written.unwrap();
        assert!(versions.contains(&String::from_utf8(read.unwrap().unwrap().into()).unwrap()));
    }
}

#[tokio::test]
async fn a_path_too_long_to_be_read_is_not_written() {
    let rig = Rig::volume();
    assert_error(rig.store.put(&vec!["x".repeat(200); 21].join("/"), "").await, Error::Local, "can't hold");
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_file_that_lives_on_only_for_its_reader_is_not_listed() {
    let rig = Rig::volume();
    rig.put("a", &[("deleted", "old"), ("replaced", "old"), (".nfs-notes", "mine")]).await;
    let _readers = ["deleted", "replaced"].map(|name| fs::File::open(rig.path("volume/a").join(name)).unwrap());
    rig.store.delete(&["a/deleted".into()]).await.unwrap();
    rig.store.put("a/replaced", "new").await.unwrap();
    // s3fs makes such files of those two. This is Linux's name for one on NFS.
    rig.file("volume/a/.nfs000000000a1b2c3d00000001", "old");
    assert_eq!(rig.stored("a").await, tree(&[("replaced", "new"), (".nfs-notes", "mine")]));
    assert_eq!(rig.store.describe_files("a").await.unwrap().len(), 2);
}
