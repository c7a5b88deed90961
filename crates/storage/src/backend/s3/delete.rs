//! Deleting in batches where the store allows it, and key by key where it doesn't.

use std::{collections::HashSet, sync::atomic::Ordering};

use aws_sdk_s3::{
    Client,
    error::ProvideErrorMetadata,
    types::{Delete, ObjectIdentifier},
};

use super::{S3, failure::status, names::LONGEST_KEY};
use crate::{
    Error, Result,
    tasks::{PARALLEL_FILES, in_parallel},
};

const BATCH_KEYS: usize = 1000;

impl S3 {
    pub(super) async fn delete_keys(&self, keys: &[String]) -> Result<()> {
        let client = &self.clients.current().await?;
        let keys = keys.iter().map(String::as_str).filter(|key| key.len() <= LONGEST_KEY);
        // XML can't carry control characters, and a parser may trim what it can carry.
        let (batchable, mut singles): (Vec<&str>, Vec<&str>) =
            keys.partition(|key| !key.contains(char::is_control) && key.trim() == *key);
        for batch in batchable.chunks(BATCH_KEYS) {
            if batch.len() == 1 || self.refuses_batch_deletes.load(Ordering::Relaxed) {
                singles.extend(batch);
            } else {
                singles.extend(self.delete_batch(client, batch).await?);
            }
        }
        in_parallel(PARALLEL_FILES, singles.into_iter().map(|key| self.delete_one(client, key))).await.map(drop)
    }

    /// A policy that allows no deletes must not keep trials from starting.
    pub(super) async fn delete_probe(&self, key: &str) {
        if let Err(error) = self.delete_keys(&[key.to_owned()]).await {
            tracing::warn!("the empty file {key} stays: {error}");
        }
    }

    /// Gives the keys that the store did not confirm. A call that succeeds can still fail for some.
    async fn delete_batch<'a>(&self, client: &Client, keys: &[&'a str]) -> Result<Vec<&'a str>> {
        let objects = keys.iter().map(|key| ObjectIdentifier::builder().key(*key).build().expect("the key is set"));
        let batch = Delete::builder().set_objects(Some(objects.collect())).build().expect("the objects are set");
        match client.delete_objects().bucket(&self.location.bucket).delete(batch).send().await {
            Ok(answer) => {
                let deleted: HashSet<_> = answer.deleted().iter().filter_map(|object| object.key()).collect();
                Ok(keys.iter().copied().filter(|key| !deleted.contains(key)).collect())
            }
            // Some stores have no such call, and some want a Content-MD5 that the SDK no longer sends.
            Err(error) if matches!(status(&error), Some(400 | 405 | 411 | 501)) => {
                tracing::info!(code = error.code(), "S3 refuses batch deletes, so keys go one at a time");
                self.refuses_batch_deletes.store(true, Ordering::Relaxed);
                Ok(keys.to_vec())
            }
            Err(error) => Err(self.failed("delete from")(error)),
        }
    }

    async fn delete_one(&self, client: &Client, key: &str) -> Result<()> {
        match client.delete_object().bucket(&self.location.bucket).key(key).send().await {
            Err(error) if error.code() != Some("NoSuchKey") => match self.failed("delete from")(error) {
                // A name that the store can't hold isn't there.
                Error::Local(_) => Ok(()),
                error => Err(error),
            },
            _ => Ok(()),
        }
    }
}
