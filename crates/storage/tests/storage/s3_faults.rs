//! S3 behind a proxy that misbehaves.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use cultivar_protocol::RestoreMode::Own;
use cultivar_storage::{Digest, Error, checkpoint, history::History, persist, records};
use tokio::sync::Notify;

use crate::rig::{
    MULTIPART_BYTES, Rig, TRIAL, Tree, assert_error, id, noise,
    proxy::{Action, proxied},
    run, tree,
};

const FILES: Tree = &[("a", "1"), ("b", "2"), ("c", "3")];

fn is_batch_delete(head: &str) -> bool {
    head.starts_with("post ") && head.contains("?delete")
}

/// Spoils the first `times` requests that `matches` picks, and counts them.
fn spoil(
    times: usize,
    matches: fn(&str) -> bool,
    action: impl Fn() -> Action + Send + 'static,
) -> (Arc<AtomicUsize>, impl FnMut(&str) -> Action + Send + 'static) {
    let count = Arc::new(AtomicUsize::new(0));
    let seen = count.clone();
    (
        count,
        move |head: &str| if matches(head) && seen.fetch_add(1, SeqCst) < times { action() } else { Action::Forward },
    )
}

async fn until_no_upload_is_open(rig: &Rig) {
    let wait = async {
        while !rig.bucket.as_ref().unwrap().uploads().await.is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), wait).await.expect("the upload is aborted");
}

#[tokio::test]
async fn a_store_that_refuses_batch_deletes_gets_single_ones() {
    let rig = Rig::s3().await;
    let (batches, decide) = spoil(usize::MAX, is_batch_delete, || Action::error(400, "MissingContentMD5"));
    let store = proxied(&rig, decide).await;
    for sequence in 1..=2 {
        checkpoint::delete(&store, &rig.save(id(1, sequence), &[FILES]).await).await.unwrap();
        rig.assert_empty().await;
    }
    assert_eq!(batches.load(SeqCst), 1, "the refusal is remembered");
}

#[tokio::test]
async fn minio_deletes_a_checkpoints_files_in_one_call() {
    let rig = Rig::s3().await;
    let (singles, decide) = spoil(0, |head| head.starts_with("delete "), || Action::HangUp);
    checkpoint::delete(&proxied(&rig, decide).await, &rig.save(id(1, 1), &[FILES]).await).await.unwrap();
    rig.assert_empty().await;
    assert_eq!(singles.load(SeqCst), 1, "only the manifest goes alone");
}

/// A batch delete that succeeds, but not for `f/b`. The test removes the other two itself.
fn one_key_fails() -> Action {
    let results = "<Deleted><Key>f/a</Key></Deleted><Deleted><Key>f/c</Key></Deleted>\
                   <Error><Key>f/b</Key><Code>InternalError</Code></Error>";
    Action::Answer(200, format!("<DeleteResult>{results}</DeleteResult>"))
}

#[tokio::test]
async fn a_key_that_fails_within_a_batch_is_tried_again() {
    let rig = Rig::s3().await;
    rig.put("f", &[("b", "")]).await;
    let (batches, decide) = spoil(1, is_batch_delete, one_key_fails);
    proxied(&rig, decide).await.delete(&["f/a", "f/b", "f/c"].map(String::from)).await.unwrap();
    assert_eq!(batches.load(SeqCst), 1);
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_key_that_can_never_be_deleted_is_trouble_and_not_success() {
    let rig = Rig::s3().await;
    let decide = |head: &str| if is_batch_delete(head) { one_key_fails() } else { Action::error(403, "AccessDenied") };
    let deleted = proxied(&rig, decide).await.delete(&["f/a", "f/b", "f/c"].map(String::from)).await;
    assert_error(deleted, Error::Trouble, "denies permission to delete from bucket");
}

#[tokio::test]
async fn no_kind_of_outage_passes_for_missing_or_damaged_data() {
    let rig = Rig::s3().await;
    let folder = rig.save(id(1, 1), &[FILES]).await;
    let outages: [(fn() -> Action, _); 7] = [
        (|| Action::HangUp, "can't be reached"),
        (|| Action::Answer(404, "default backend - 404".into()), "answers HTTP 404"),
        (|| Action::Answer(404, String::new()), "answers HTTP 404"),
        (|| Action::Answer(502, "<html><body>Bad Gateway</body></html>".into()), "answers HTTP 502"),
        (|| Action::Answer(200, "<html><body>Down for maintenance</body></html>".into()), "not S3's"),
        (|| Action::Answer(200, String::new()), "not S3's"),
        (|| Action::error(507, "XMinioStorageFull"), "no space left"),
    ];
    for (outage, words) in outages {
        let store = proxied(&rig, move |_| outage()).await;
        let restored = checkpoint::restore(&store, &folder, 0, Own, &rig.path("restored")).await;
        assert_error(restored, Error::Trouble, words);
        assert_error(store.get_file(&format!("{folder}/rank_0/a"), &rig.path("a")).await, Error::Trouble, words);
        assert_error(checkpoint::list(&store, TRIAL).await, Error::Trouble, words);
        assert_error(History::load(&store, TRIAL).await, Error::Trouble, words);
        assert_error(records::read_trial(&store, TRIAL).await, Error::Trouble, words);
        assert_error(rig.save_through(&store, id(1, 2), &[FILES]).await, Error::Trouble, words);
        assert_error(checkpoint::delete(&store, &folder).await, Error::Trouble, words);
    }
}

#[tokio::test]
async fn a_save_outlasts_an_outage() {
    let rig = Rig::s3().await;
    let away = Arc::new(AtomicBool::new(true));
    let is_away = away.clone();
    let store = proxied(&rig, move |_| if is_away.load(SeqCst) { Action::HangUp } else { Action::Forward }).await;
    let mut heard = Vec::new();
    let on_trouble = |cause: Option<String>| {
        away.store(false, SeqCst);
        heard.push(cause.is_some());
    };
    let folder = persist(|| rig.save_through(&store, id(1, 1), &[FILES]), on_trouble).await.unwrap();
    assert_eq!(heard, [true, false]);
    assert_eq!(rig.restore(&folder, 0, Own).await, Ok(tree(FILES)));
}

#[tokio::test]
async fn a_broken_connection_costs_one_part_and_not_the_file() {
    let rig = Rig::s3().await;
    let bytes = noise(MULTIPART_BYTES);
    let (parts, decide) = spoil(1, |head| head.contains("partnumber="), || Action::error(500, "InternalError"));
    assert_eq!(proxied(&rig, decide).await.put_file("big", &rig.file("in", &bytes)).await, Ok(Digest::of(&bytes)));
    assert_eq!(parts.load(SeqCst), 3 + 1);

    let is_full_part = |head: &str| head.contains("range: bytes=0-") || head.contains("range: bytes=16777216-");
    let (ranges, decide) = spoil(2, is_full_part, || Action::CutAfter(3 << 20));
    assert_eq!(proxied(&rig, decide).await.get_file("big", &rig.path("out")).await, Ok(Some(Digest::of(&bytes))));
    assert!(fs::read(rig.path("out")).unwrap() == bytes);
    assert_eq!(ranges.load(SeqCst), 2 + 2);
}

#[tokio::test]
async fn a_range_that_breaks_midway_is_asked_for_again() {
    let rig = Rig::s3().await;
    let bytes = noise(1 << 20);
    rig.store.put("file", bytes.clone()).await.unwrap();
    let (ranges, decide) = spoil(1, |head| head.contains("range: bytes="), || Action::CutAfter(100_000));
    let read = proxied(&rig, decide).await.get_range("file", 0..2_000_000).await.unwrap().unwrap();
    assert_eq!(Digest::of(&read), Digest::of(&bytes));
    assert_eq!(ranges.load(SeqCst), 2);
}

#[tokio::test]
async fn a_download_that_keeps_breaking_is_trouble_and_not_a_short_file() {
    let rig = Rig::s3().await;
    rig.store.put("file", noise(1 << 20)).await.unwrap();
    let store = proxied(&rig, |_| Action::CutAfter(100_000)).await;
    assert_error(store.get_file("file", &rig.path("out")).await, Error::Trouble, "can't be reached");
    assert_error(store.get("file").await, Error::Trouble, "can't be reached");
}

#[tokio::test]
async fn a_cancelled_upload_is_aborted() {
    let rig = Rig::s3().await;
    let stuck = Arc::new(Notify::new());
    let notify = stuck.clone();
    let stall = move || {
        notify.notify_one();
        Action::NeverAnswer
    };
    let store = proxied(&rig, spoil(usize::MAX, |head| head.contains("partnumber=2"), stall).1).await;
    let source = rig.file("in", noise(MULTIPART_BYTES));
    let upload = tokio::spawn(async move { store.put_file("big", &source).await });
    stuck.notified().await;
    assert_eq!(rig.bucket.as_ref().unwrap().uploads().await, ["big"]);
    upload.abort();
    until_no_upload_is_open(&rig).await;
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_file_that_shrinks_during_its_upload_is_a_local_failure() {
    let rig = Rig::s3().await;
    let source = rig.file("in", noise(MULTIPART_BYTES));
    let path = source.clone();
    let truncate = move || {
        fs::File::options().write(true).open(&path).unwrap().set_len(20 << 20).unwrap();
        Action::Forward
    };
    let store = proxied(&rig, spoil(1, |head| head.contains("?uploads"), truncate).1).await;
    assert_error(store.put_file("big", &source).await, Error::Local, "shrank");
    until_no_upload_is_open(&rig).await;
    rig.assert_empty().await;
}

#[tokio::test]
async fn a_policy_that_hides_unfinished_uploads_holds_nothing_up() {
    let rig = Rig::s3().await;
    let (asked, decide) = spoil(usize::MAX, |head| head.contains("?uploads"), || Action::error(403, "AccessDenied"));
    assert_eq!(checkpoint::abort_uploads(&proxied(&rig, decide).await, TRIAL, run(1)).await, Ok(()));
    assert_ne!(asked.load(SeqCst), 0);
}
