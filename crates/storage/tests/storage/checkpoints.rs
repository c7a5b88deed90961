use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
};

use cultivar_protocol::RestoreMode::{Merged, Own};
use cultivar_storage::{
    Error,
    checkpoint::{self, Listing, Manifest},
};
use serde_json::{Value, json};

use crate::rig::{Rig, TRIAL, Tree, assert_error, entries, faulty::Faulty, id, manifest, on_disk, run, tree};

on_both_stores!(
    each_rank_gets_its_own_files_or_everyones,
    a_manifest_comes_back_as_committed,
    a_listing_tells_committed_from_unreadable_and_unfinished,
    a_newer_format_is_refused_rather_than_taken_for_debris,
    a_truncated_changed_or_missing_file_is_damage,
    a_manifest_that_was_read_ahead_serves_one_restore_of_its_own_folder,
    a_manifest_cannot_lead_out_of_the_folder,
    links_inside_the_folder_become_copies_and_modes_survive,
    ranks_are_collected_one_by_one,
    an_initial_checkpoint_may_be_any_folder,
    an_initial_checkpoint_with_a_manifest_is_verified,
    stale_uploads_are_aborted_up_to_the_callers_run,
);

const RANKS: &[Tree] = &[
    &[("model", "weights"), ("rng", "zero"), ("empty", "")],
    &[("rng", "one"), ("shards/1", "first")],
    &[("shards/2", "second")],
    &[],
];

async fn each_rank_gets_its_own_files_or_everyones(rig: Rig) {
    let folder = rig.save(id(1, 1), RANKS).await;
    let merged = [("model", "weights"), ("rng", "zero"), ("empty", ""), ("shards/1", "first"), ("shards/2", "second")];
    assert_eq!(rig.restore(&folder, 1, Merged).await, Ok(tree(&merged)));
    let own = [("model", "weights"), ("rng", "one"), ("empty", ""), ("shards/1", "first")];
    assert_eq!(rig.restore(&folder, 1, Own).await, Ok(tree(&own)));
    for rank in [0, 3] {
        assert_eq!(rig.restore(&folder, rank, Own).await, Ok(tree(RANKS[0])));
    }
}

async fn a_manifest_comes_back_as_committed(rig: Rig) {
    let folder = rig.save(id(2, 3), &[&[("a/b", "123456789")]]).await;
    let stored: Value = serde_json::from_str(&rig.stored(&folder).await["manifest.json"]).unwrap();
    let file = json!({"rank": 0, "path": "a/b", "size": 9, "checksum": "crc64nvme:ae8b14860a799888"});
    let expected = json!({
        "formatVersion": 1, "id": "001-0002-000003", "iteration": 3, "metrics": {"loss": 0.1 + 0.2},
        "params": {"lr": 1.0}, "scored": true, "worldSize": 1, "files": [file],
    });
    assert_eq!(stored, expected);
    let files = vec![serde_json::from_value(file).unwrap()];
    assert_eq!(checkpoint::read_manifest(&rig.store, &folder).await, Ok(Manifest { files, ..manifest(id(2, 3)) }));
}

async fn a_listing_tells_committed_from_unreadable_and_unfinished(rig: Rig) {
    assert_eq!(checkpoint::list(&rig.store, TRIAL).await, Ok(Listing::default()));
    // As text, the second of these sorts first.
    let (older, newer) = (id(9999, 1), id(10_000, 1));
    rig.save(newer, &[&[]]).await;
    rig.save(older, &[&[]]).await;
    rig.put(&checkpoint::folder(TRIAL, id(1, 1)), &[("rank_0/model", "")]).await;
    rig.put(&checkpoint::folder(TRIAL, id(1, 2)), &[("manifest.json", r#"{"formatVersion": 1, "id"#)]).await;
    rig.put(TRIAL, &[("checkpoints/my-copy/manifest.json", "")]).await;

    let listing = checkpoint::list(&rig.store, TRIAL).await.unwrap();
    assert_eq!(listing.committed, [manifest(older), manifest(newer)]);
    assert_eq!(listing.uncommitted, [id(1, 1)]);
    assert!(matches!(&listing.unreadable[..], [(bad, why)] if *bad == id(1, 2) && why.contains("is damaged")));

    // A guess changes nothing, be it partial, wrong or of a checkpoint that isn't there.
    for likely in [vec![older, newer], vec![newer, id(1, 1), id(1, 2), id(5, 5)]] {
        let likely = likely.into_iter().collect();
        assert_eq!(checkpoint::list_expecting(&rig.store, TRIAL, &likely).await.as_ref(), Ok(&listing));
    }
}

async fn a_newer_format_is_refused_rather_than_taken_for_debris(rig: Rig) {
    let folder = checkpoint::folder(TRIAL, id(1, 1));
    rig.put(&folder, &[("manifest.json", r#"{"formatVersion": 2, "shape": "unknown"}"#)]).await;
    assert_error(checkpoint::list(&rig.store, TRIAL).await, Error::Refused, "format version 2");
    assert_error(rig.restore(&folder, 0, Own).await, Error::Refused, "format version 2");
}

async fn a_truncated_changed_or_missing_file_is_damage(rig: Rig) {
    let previous = rig.save(id(1, 1), &[&[("model", "older")]]).await;
    let folder = rig.save(id(1, 2), &[&[("model", "newer"), ("other", "fine")]]).await;
    let key = format!("{folder}/rank_0/model");
    for (text, words) in [("new", "has 3 bytes where 5"), ("", "has 0 bytes"), ("nawer", "doesn't match its checksum")]
    {
        rig.store.put(&key, text).await.unwrap();
        assert_error(rig.restore(&folder, 0, Own).await, Error::Damaged, &format!("{key} {words}"));
        assert_eq!(entries(&rig.path("restored")), [""; 0]);
    }
    rig.store.delete(std::slice::from_ref(&key)).await.unwrap();
    assert_error(rig.restore(&folder, 0, Own).await, Error::Damaged, &format!("{key} is missing"));
    checkpoint::uncommit(&rig.store, &folder).await.unwrap();
    assert_error(rig.restore(&folder, 0, Own).await, Error::Damaged, "manifest.json is missing");
    assert_eq!(rig.restore(&previous, 0, Own).await, Ok(tree(&[("model", "older")])));
}

async fn a_manifest_that_was_read_ahead_serves_one_restore_of_its_own_folder(rig: Rig) {
    let other = rig.save(id(1, 1), &[&[("model", "older")]]).await;
    let folder = rig.save(id(1, 2), &[&[("model", "newer")]]).await;
    checkpoint::read_ahead(&rig.store, &folder).await.unwrap();
    checkpoint::uncommit(&rig.store, &folder).await.unwrap();
    assert_eq!(rig.restore(&other, 0, Own).await, Ok(tree(&[("model", "older")])));
    assert_eq!(rig.restore(&folder, 0, Own).await, Ok(tree(&[("model", "newer")])));
    assert_error(rig.restore(&folder, 0, Own).await, Error::Damaged, "manifest.json is missing");
}

async fn a_manifest_cannot_lead_out_of_the_folder(rig: Rig) {
    let folder = rig.save(id(1, 1), &[&[("model", "x")]]).await;
    let mut manifest = checkpoint::read_manifest(&rig.store, &folder).await.unwrap();
    for path in ["../rank_0/model", rig.path("outside").to_str().unwrap()] {
        manifest.files[0].path = path.into();
        checkpoint::commit(&rig.store, &folder, &manifest).await.unwrap();
        assert_error(rig.restore(&folder, 0, Own).await, Error::Damaged, "not inside it");
    }
}

async fn links_inside_the_folder_become_copies_and_modes_survive(rig: Rig) {
    let staged = rig.folder(&format!("staged/{}/0", id(1, 1)), &[("step-9/model", "w"), ("run.sh", "#!")]);
    fs::set_permissions(staged.join("run.sh"), Permissions::from_mode(0o700)).unwrap();
    fs::create_dir(staged.join("empty")).unwrap();
    symlink("step-9", staged.join("latest")).unwrap();
    symlink(staged.join("step-9/model"), staged.join("best")).unwrap();
    nix::unistd::mkfifo(&staged.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();

    let folder = rig.save(id(1, 1), &[&[]]).await;
    let expected = [("best", "w"), ("latest/model", "w"), ("run.sh", "#!"), ("step-9/model", "w")];
    assert_eq!(rig.restore(&folder, 0, Own).await, Ok(tree(&expected)));
    let is_executable = |name| rig.path("restored").join(name).metadata().unwrap().permissions().mode() & 0o100 != 0;
    assert!(is_executable("run.sh") && !is_executable("best"));
}

#[tokio::test]
async fn one_file_past_the_limit_is_refused_before_anything_is_sent() {
    let rig = Rig::volume();
    let (staged, first) = (rig.path("staged"), rig.file("staged/0", ""));
    for name in 1..checkpoint::MAX_FILES {
        fs::hard_link(&first, staged.join(name.to_string())).unwrap();
    }
    assert_eq!(checkpoint::check_folder(&staged), Ok(()));
    rig.file("staged/one more", "");
    assert_error(checkpoint::upload_rank(&rig.store, "c", 0, &staged).await, Error::Local, "more than 10000 files");
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_tree_that_cannot_be_stored_whole_is_not_stored_at_all() {
    let rig = Rig::volume();
    rig.file("outside", "not part of the checkpoint");
    for (name, target) in [("escape", "../outside"), ("parent", ".."), ("dangling", "nothing"), ("circle", ".")] {
        let staged = rig.folder(name, &[("model", "w")]);
        symlink(target, staged.join("the-link")).unwrap();
        assert_error(checkpoint::upload_rank(&rig.store, "c", 0, &staged).await, Error::Local, "the-link");
    }
    let staged = rig.folder("bytes", &[]);
    fs::write(staged.join(OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    assert_error(checkpoint::upload_rank(&rig.store, "c", 0, &staged).await, Error::Local, "not UTF-8");
    assert_error(checkpoint::upload_rank(&rig.store, "c", 0, &rig.path("absent")).await, Error::Local, "absent");
    assert_error(checkpoint::upload_rank(&rig.store, "c", 0, &rig.path("outside")).await, Error::Local, "not a folder");
    rig.assert_empty().await;
}

async fn ranks_are_collected_one_by_one(rig: Rig) {
    let folder = rig.save(id(1, 1), RANKS).await;
    checkpoint::uncommit(&rig.store, &folder).await.unwrap();
    checkpoint::delete_rank(&rig.store, &folder, 0).await.unwrap();
    checkpoint::delete_rank(&rig.store, &folder, 1).await.unwrap();
    assert_eq!(rig.stored(&folder).await, tree(&[("rank_2/shards/2", "second")]));
    for rank in 0..4 {
        checkpoint::delete_rank(&rig.store, &folder, rank).await.unwrap();
    }
    rig.assert_empty().await;
    assert_eq!(checkpoint::delete(&rig.store, &folder).await, Ok(()));
}

async fn an_initial_checkpoint_may_be_any_folder(rig: Rig) {
    let files = [("model.pt", "w"), ("tokenizer/vocab", "v"), ("manifest.json", r#"{"name": "another tool's"}"#)];
    rig.put("models/base", &files).await;
    let restored = rig.folder("restored", &[("left-over", "")]);
    checkpoint::restore_initial(&rig.store, "models/base/./", 1, Own, &restored).await.unwrap();
    assert_eq!(on_disk(&restored), tree(&files));
    assert_eq!(rig.stored("models/base").await, tree(&files));
    let misspelt = checkpoint::restore_initial(&rig.store, "models/bas", 0, Own, &restored).await;
    assert_error(misspelt, Error::Damaged, "no folder models/bas");
}

async fn an_initial_checkpoint_with_a_manifest_is_verified(rig: Rig) {
    let original = rig.save(id(1, 1), &[&[("model", "w")]]).await;
    for (path, text) in rig.stored(&original).await {
        rig.put("copy", &[(&path, &text)]).await;
    }
    let restored = rig.path("restored");
    let restore = |folder| checkpoint::restore_initial(&rig.store, folder, 0, Own, &restored);
    for folder in [original.as_str(), "copy"] {
        restore(folder).await.unwrap();
        assert_eq!(on_disk(&restored), tree(&[("model", "w")]));
    }
    rig.put("copy", &[("rank_0/model", "x")]).await;
    assert_error(restore("copy").await, Error::Damaged, "checksum");
    checkpoint::uncommit(&rig.store, &original).await.unwrap();
    assert_error(restore(&original).await, Error::Damaged, "manifest.json is missing");
}

async fn stale_uploads_are_aborted_up_to_the_callers_run(rig: Rig) {
    let name = if rig.bucket.is_some() { "a +%file" } else { ".cultivar-unfinished-1" };
    let in_run = |number| format!("{}/rank_0/{name}", checkpoint::folder(TRIAL, id(number, 7)));
    let others = [in_run(3), format!("{TRIAL}0/worker_0/{name}")];
    for key in [in_run(1), in_run(2), format!("{TRIAL}/worker_0/{name}")].iter().chain(&others) {
        match &rig.bucket {
            Some(bucket) => bucket.begin_upload(key).await,
            None => drop(rig.file(&format!("volume/{key}"), "half")),
        }
    }
    assert_eq!(rig.store.list_files("team").await, Ok(vec![]));
    let folder = rig.save(id(1, 1), &[&[("model", "w")]]).await;

    checkpoint::abort_uploads(&rig.store, TRIAL, run(2)).await.unwrap();
    let left = match &rig.bucket {
        Some(bucket) => bucket.uploads().await,
        None => entries(&rig.path("volume")).into_iter().filter(|path| path.ends_with(name)).collect(),
    };
    assert_eq!(left, others);
    assert_eq!(rig.restore(&folder, 0, Own).await, Ok(tree(&[("model", "w")])));
}

#[tokio::test]
async fn a_restore_outwaits_a_mount_that_is_slow_to_see_new_files() {
    let rig = Rig::volume();
    let folder = rig.save(id(1, 1), RANKS).await;
    let (store, restored) = (Faulty::slow_to_see(&rig.store), rig.path("restored"));
    // Spawned, as the agent does, which also proves the future `Send`.
    let restore = tokio::spawn(async move { checkpoint::restore(&store, &folder, 0, Own, &restored).await });
    restore.await.unwrap().unwrap();
    assert_eq!(on_disk(&rig.path("restored")), tree(RANKS[0]));
}
