//! Reading a bucket while pods write to it.
//!
//! `rclone cat` won't do: it prints nothing for a missing key as for an empty one, and a second request to tell them
//! apart may find a key that has been written since.

use std::{env, sync::LazyLock};

use aws_sdk_s3::{
    Client, Config,
    config::{BehaviorVersion, Credentials, Region},
    error::DisplayErrorContext,
    operation::get_object::GetObjectError,
};
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

/// For the MinIO that `./dev exec` describes to rclone.
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let setting = |name| env::var(format!("RCLONE_CONFIG_MINIO_{name}")).expect("./dev exec names MinIO");
    let keys = Credentials::new(setting("ACCESS_KEY_ID"), setting("SECRET_ACCESS_KEY"), None, None, "test");
    let config = Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .endpoint_url(setting("ENDPOINT"))
        .force_path_style(true)
        .region(Region::new("us-east-1"))
        .credentials_provider(keys);
    Client::from_conf(config.build())
});

/// The keys under `folder`, relative to it.
pub(crate) fn list(bucket: &str, folder: &str) -> Vec<String> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let pages = CLIENT.list_objects_v2().bucket(bucket).prefix(&prefix).into_paginator().send();
    let pages = RUNTIME
        .block_on(pages.try_collect())
        .unwrap_or_else(|error| panic!("cannot list {bucket}/{prefix}: {}", DisplayErrorContext(error)));
    let keys = pages.iter().flat_map(|page| page.contents().iter().filter_map(|object| object.key()));
    keys.map(|key| key[prefix.len()..].to_owned()).collect()
}

/// `None` if there is no such key.
pub(crate) fn get(bucket: &str, key: &str) -> Option<Vec<u8>> {
    RUNTIME.block_on(async {
        match CLIENT.get_object().bucket(bucket).key(key).send().await {
            Ok(object) => Some(object.body.collect().await.expect("a whole object").to_vec()),
            Err(error) if error.as_service_error().is_some_and(GetObjectError::is_no_such_key) => None,
            Err(error) => panic!("cannot read {bucket}/{key}: {}", DisplayErrorContext(error)),
        }
    })
}
