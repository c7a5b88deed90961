//! Credentials, buckets, certificates and memory.

use std::{fs, path::Path};

use cultivar_protocol::pod::{S3Location, StoreLocation};
use cultivar_storage::{Digest, Error, Result, Store, persist};

use crate::rig::{
    MULTIPART_BYTES, Rig, assert_error, child,
    minio::{ACCESS_KEY, Bucket, READY_BUCKET, SECRET_KEY, WITH_TLS},
    noise,
    proxy::{Action, proxied},
    tree,
};

async fn round_trip(store: &Store) -> Result<()> {
    store.put("probe", "x").await?;
    assert_eq!(store.get("probe").await?.unwrap(), "x");
    Ok(())
}

fn open(location: S3Location, fallback_roots: Option<&Path>) -> Store {
    Store::open(&StoreLocation::S3(location), fallback_roots)
}

/// A bucket behind TLS, whose location doesn't name the authority.
async fn secure_bucket() -> Bucket {
    let bucket = Bucket::at(WITH_TLS.address, "https", READY_BUCKET);
    let store = bucket.store_with(|location| location.ca_bundle = Some(WITH_TLS.authority.clone()));
    let started = persist(|| round_trip(&store), |cause| eprintln!("{cause:?}"));
    tokio::time::timeout(std::time::Duration::from_mins(2), started).await.unwrap().unwrap();
    bucket
}

#[tokio::test]
async fn a_wrong_key_is_named_and_a_corrected_secret_heals_the_store() {
    let rig = Rig::s3().await;
    let bucket = rig.bucket.as_ref().unwrap();
    rig.put("f", &[("a", "kept")]).await;
    for (name, wrong, right) in [
        ("AWS_ACCESS_KEY_ID", "wrong-value", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", "wrong-value", SECRET_KEY),
        ("AWS_SECRET_ACCESS_KEY", "", SECRET_KEY),
        ("AWS_ACCESS_KEY_ID", "wrong-value\nand more", ACCESS_KEY),
        ("AWS_SESSION_TOKEN", "wrong-value", ""),
    ] {
        bucket.set_secret(name, wrong);
        let text = assert_error(rig.store.get("f/a").await, Error::Trouble, name);
        assert!(["wrong-value", ACCESS_KEY, SECRET_KEY].iter().all(|secret| !text.contains(secret)), "{text}");
        assert_error(rig.store.put("f/a", "lost").await, Error::Trouble, &text);
        bucket.set_secret(name, &format!("{right}\n"));
        assert_eq!(rig.stored("f").await, tree(&[("a", "kept")]));
    }
}

#[tokio::test]
async fn credentials_in_the_endpoint_are_in_no_error() {
    let bucket = Bucket::new().await;
    for suffix in ["", "/?token=hunter2", "[/hunter2"] {
        let store = bucket.store_with(|location| {
            location.bucket = "absent".into();
            location.endpoint = location.endpoint.take().map(|url| url.replace("://", "://me:hunter2@") + suffix);
        });
        let text = store.put("a", "x").await.unwrap_err().to_string();
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn a_wrong_key_is_named_though_the_store_stops_reading_a_large_upload() {
    let rig = Rig::s3().await;
    rig.bucket.as_ref().unwrap().set_secret("AWS_SECRET_ACCESS_KEY", "wrong");
    let sent = rig.store.put_file("big", &rig.file("in", noise(15 << 20))).await;
    assert_error(sent, Error::Trouble, "AWS_SECRET_ACCESS_KEY");
}

#[tokio::test]
async fn a_missing_bucket_is_trouble_until_it_is_made() {
    let bucket = Bucket::new().await;
    let store = bucket.store_with(|location| location.bucket = "made-later".into());
    let words = "has no bucket made-later";
    assert_error(store.get("a").await, Error::Trouble, words);
    assert_error(store.put("a", "").await, Error::Trouble, words);
    assert_error(store.list_files("a").await, Error::Trouble, words);
    assert_error(store.delete(&["a".into()]).await, Error::Trouble, words);
    assert_error(store.delete(&["a".into(), "b".into()]).await, Error::Trouble, words);
    bucket.client.create_bucket().bucket("made-later").send().await.unwrap();
    round_trip(&store).await.unwrap();
}

#[tokio::test]
async fn an_upload_to_the_same_key_in_another_bucket_is_left_alone() {
    let (ours, theirs) = (Bucket::new().await, Bucket::new().await);
    theirs.begin_upload("folder/file").await;
    ours.store().abort_uploads("folder", |_| true).await.unwrap();
    assert_eq!(theirs.uploads().await, ["folder/file"]);
}

#[tokio::test]
async fn an_endpoint_that_is_no_url_is_named() {
    let bucket = Bucket::new().await;
    let store = bucket.store_with(|location| location.endpoint = Some("not a url".into()));
    assert_error(store.get("a").await, Error::Trouble, "valid URL");
}

#[tokio::test]
async fn https_works_with_a_custom_authority_and_not_without() {
    let (rig, bucket) = (Rig::volume(), secure_bucket().await);
    assert_error(bucket.store().get("a").await, Error::Trouble, "certificate that isn't trusted");

    let bundle = format!("# Our own\n{0}\n{0}", WITH_TLS.authority);
    let store = bucket.store_with(|location| location.ca_bundle = Some(bundle));
    let bytes = noise(MULTIPART_BYTES);
    assert_eq!(store.put_file("big", &rig.file("in", &bytes)).await, Ok(Digest::of(&bytes)));
    assert_eq!(store.get_file("big", &rig.path("out")).await, Ok(Some(Digest::of(&bytes))));
}

#[tokio::test]
async fn a_bad_ca_bundle_is_named() {
    let bucket = Bucket::new().await;
    let (begin, end) = ("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----");
    for bundle in ["text".into(), format!("{begin}\nAAAA\n{end}"), format!("{begin}\n!\n{end}"), format!("{begin}\nAA")]
    {
        let store = bucket.store_with(|location| location.ca_bundle = Some(bundle));
        assert_error(store.get("a").await, Error::Trouble, "not a list of valid PEM certificates");
    }
}

#[tokio::test]
async fn an_image_without_certificates_uses_the_fallback_roots() {
    let Some(input) = child::input() else {
        let (rig, plain, secure) = (Rig::volume(), Bucket::new().await, secure_bucket().await);
        let junk = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let roots = rig.file("roots.pem", format!("{junk}{}", WITH_TLS.authority));
        let (file, folder) = (rig.file("none.pem", ""), rig.folder("none", &[]));
        let no_roots = [("SSL_CERT_FILE", file.to_str().unwrap()), ("SSL_CERT_DIR", folder.to_str().unwrap())];
        return child::rerun(&[], &no_roots, &serde_json::json!([plain.location, secure.location, roots]).to_string());
    };
    let (plain, secure, roots): (S3Location, S3Location, String) = serde_json::from_str(&input).unwrap();
    round_trip(&open(plain.clone(), None)).await.unwrap();
    round_trip(&open(plain, Some(Path::new("/nonexistent")))).await.unwrap();
    assert_error(round_trip(&open(secure.clone(), None)).await, Error::Trouble, "isn't trusted");
    round_trip(&open(secure, Some(Path::new(&roots)))).await.unwrap();
}

#[tokio::test]
async fn without_a_secret_the_pods_own_identity_is_used() {
    let Some(input) = child::input() else {
        let location = S3Location { credentials_dir: None, region: None, ..Bucket::new().await.location };
        let input = |has_identity| serde_json::json!([location, has_identity]).to_string();
        child::rerun(&[], &[("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)], &input(true));
        return child::rerun(&[], &[], &input(false));
    };
    assert_eq!(std::env::var("AWS_EC2_METADATA_DISABLED").unwrap(), "true");
    let (location, has_identity) = serde_json::from_str(&input).unwrap();
    let outcome = round_trip(&open(location, None)).await;
    if has_identity {
        outcome.unwrap();
    } else {
        assert_error(outcome, Error::Trouble, "no S3 credentials");
    }
}

#[tokio::test]
async fn a_large_file_goes_up_and_down_in_bounded_memory() {
    let Some(input) = child::input() else {
        let bucket = Bucket::new().await;
        return child::rerun(&[], &[], &serde_json::to_string(&bucket.location).unwrap());
    };
    let (rig, store) = (Rig::volume(), open(serde_json::from_str(&input).unwrap(), None));
    fs::File::create(rig.path("in")).unwrap().set_len(384 << 20).unwrap();
    let sent = store.put_file("big", &rig.path("in")).await.unwrap();
    assert_eq!(store.get_file("big", &rig.path("out")).await, Ok(Some(sent)));
    store.delete(&["big".into()]).await.unwrap();

    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 128 << 10, "the peak was {peak}");
}

#[tokio::test]
async fn a_refusal_by_kms_is_not_blamed_on_the_buckets_policy() {
    let words = "User: arn:aws:sts::1:assumed-role/a is not authorized to perform: kms:GenerateDataKey on resource: k";
    let refuse = move |_: &str| {
        Action::Answer(403, format!("<Error><Code>AccessDenied</Code><Message>{words}</Message></Error>"))
    };
    let rig = Rig::s3().await;
    assert_error(round_trip(&proxied(&rig, refuse).await).await, Error::Trouble, "can't use the KMS key of bucket");
}

#[tokio::test]
async fn an_identity_that_sts_refuses_is_not_taken_for_none() {
    let Some(input) = child::input() else {
        let (rig, location) = (Rig::volume(), S3Location { credentials_dir: None, ..Bucket::new().await.location });
        let token = rig.file("token", "a.b.c");
        for (code, expected) in
            [("AccessDenied", "trust policy"), ("InvalidIdentityToken", "OIDC provider"), ("", "can't be reached")]
        {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let sts = format!("http://{}", listener.local_addr().unwrap());
            std::thread::spawn(move || listener.incoming().flatten().for_each(|client| refuse_as_sts(client, code)));
            let role = ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/train");
            let variables =
                [role, ("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_str().unwrap()), ("AWS_ENDPOINT_URL_STS", &sts)];
            child::rerun(&[], &variables, &serde_json::json!([location, expected]).to_string());
        }
        return;
    };
    assert_eq!(std::env::var("AWS_EC2_METADATA_DISABLED").unwrap(), "true");
    let (location, expected): (_, String) = serde_json::from_str(&input).unwrap();
    assert_error(round_trip(&open(location, None)).await, Error::Trouble, &expected);
}

/// With no code it hangs up.
fn refuse_as_sts(mut client: std::net::TcpStream, code: &str) {
    use std::io::{Read, Write};

    let mut request = Vec::new();
    while !request.ends_with(b"a.b.c") {
        let mut byte = [0];
        if client.read_exact(&mut byte).is_err() || code.is_empty() {
            return;
        }
        request.push(byte[0]);
    }
    let body = format!("<ErrorResponse><Error><Code>{code}</Code><Message>No.</Message></Error></ErrorResponse>");
    let _ = write!(client, "HTTP/1.1 403 No\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len());
    let _ = client.read_to_end(&mut request);
}
