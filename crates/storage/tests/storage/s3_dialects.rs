//! What some S3 servers demand or refuse. The proxy plays those parts, in front of a server that checks the rest.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use cultivar_protocol::RestoreMode::Own;
use cultivar_storage::{Digest, Store, checkpoint};

use crate::rig::{
    Rig, Tree, id,
    minio::Bucket,
    noise,
    proxy::{Action, proxied},
    tree,
};

const FILES: Tree = &[("a", "1"), ("b", "2")];
const TWO_PARTS: usize = (16 << 20) + 1;

fn lacks_checksum(head: &str) -> bool {
    head.starts_with("put ") && !head.contains("\r\ncontent-md5:") && !head.contains("\r\nx-amz-checksum-")
}

/// As AWS has it. MinIO keeps to a retention period, but asks for no checksum.
fn demand_checksum() -> Action {
    let message =
        "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock parameters";
    Action::Answer(400, format!("<Error><Code>InvalidRequest</Code><Message>{message}</Message></Error>"))
}

async fn locked(rig: &Rig, refuse: fn() -> Action) -> Store {
    proxied(rig, move |head| if lacks_checksum(head) { refuse() } else { Action::Forward }).await
}

async fn round_trip(rig: &Rig, store: &Store, size: usize) {
    let bytes = noise(size);
    assert_eq!(store.put_file("file", &rig.file("in", &bytes)).await, Ok(Digest::of(&bytes)));
    assert_eq!(store.get_file("file", &rig.path("out")).await, Ok(Some(Digest::of(&bytes))));
    assert!(fs::read(rig.path("out")).unwrap() == bytes, "{size} bytes");
}

#[tokio::test]
async fn any_kind_of_write_can_be_the_first_to_meet_object_lock() {
    let rig = Rig::on(Bucket::locked().await);
    for size in [0, 1, 1 << 20, TWO_PARTS] {
        round_trip(&rig, &locked(&rig, demand_checksum).await, size).await;
    }
    let store = locked(&rig, demand_checksum).await;
    assert_eq!(store.honours_conditions("a").await, Ok(true));
    assert!(store.put_if("a/file", "1", None).await.unwrap().is_some());
    assert_eq!(store.put_if("a/file", "2", None).await, Ok(None));
}

#[tokio::test]
async fn a_refusal_that_is_lost_with_its_connection_gets_a_checksum_too() {
    let rig = Rig::s3().await;
    round_trip(&rig, &locked(&rig, || Action::HangUp).await, 1 << 20).await;
}

#[tokio::test]
async fn under_object_lock_a_deleted_checkpoint_is_hidden_and_its_versions_stay() {
    let rig = Rig::on(Bucket::locked().await);
    let refusals = Arc::new(Mutex::new(0));
    let count = refusals.clone();
    let store = proxied(&rig, move |head| {
        *count.lock().unwrap() += usize::from(lacks_checksum(head));
        if lacks_checksum(head) { demand_checksum() } else { Action::Forward }
    })
    .await;
    store.put("first", "").await.unwrap();
    let folder = rig.save_through(&store, id(1, 1), &[FILES]).await.unwrap();
    assert_eq!(*refusals.lock().unwrap(), 1, "the demand is remembered");
    assert_eq!(rig.restore(&folder, 0, Own).await, Ok(tree(FILES)));

    checkpoint::delete(&store, &folder).await.unwrap();
    assert_eq!(rig.committed().await, []);
    let Bucket { client, location, .. } = rig.bucket.as_ref().unwrap();
    assert_eq!(rig.bucket.as_ref().unwrap().keys().await, ["first"]);
    let kept = client.list_object_versions().bucket(&location.bucket).prefix(folder).send().await.unwrap();
    assert_eq!(kept.versions().len(), FILES.len() + 1);
}

/// SeaweedFS sorts folders without their `/`, and takes `start-after` accordingly.
#[tokio::test]
async fn pages_of_folders_do_not_depend_on_the_servers_order() {
    let rig = Rig::s3().await;
    let store = proxied(&rig, |head| {
        assert!(!head.contains("start-after="));
        let folders =
            ["t", "t-1", "t-10"].map(|name| format!("<CommonPrefixes><Prefix>e/{name}/</Prefix></CommonPrefixes>"));
        let listing = format!("<IsTruncated>false</IsTruncated>{}", folders.concat());
        Action::Answer(200, format!("<ListBucketResult>{listing}</ListBucketResult>"))
    })
    .await;
    assert_eq!(store.list_folders("e", None, 1).await.unwrap(), ["t-1"]);
    assert_eq!(store.list_folders("e", Some("t-1"), 9).await.unwrap(), ["t-10", "t"]);
}

/// Google Cloud Storage is said to refuse `x-id`, and many older servers refuse checksum trailers.
#[tokio::test]
async fn a_server_that_knows_only_the_first_s3_is_sent_nothing_newer() {
    let rig = Rig::s3().await;
    let store = proxied(&rig, |head| {
        let is_new = ["x-id=", "x-amz-checksum-", "x-amz-trailer", "aws-chunked"].iter().any(|it| head.contains(it));
        if is_new { Action::error(400, "InvalidArgument") } else { Action::Forward }
    })
    .await;
    round_trip(&rig, &store, TWO_PARTS).await;
    store.delete(&["file".into()]).await.unwrap();
    let folder = rig.save_through(&store, id(1, 1), &[FILES]).await.unwrap();
    checkpoint::delete(&store, &folder).await.unwrap();
    rig.bucket.as_ref().unwrap().begin_upload("a/left").await;
    store.abort_uploads("a", |_| true).await.unwrap();
    rig.assert_empty().await;
}
