//! A bucket on AWS, or in any store that speaks its protocol.

mod checksum;
mod client;
mod conditional;
mod delete;
mod download;
mod failure;
mod list;
mod names;
mod trust;
mod upload;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use async_trait::async_trait;
use bytes::Bytes;
use cultivar_protocol::pod::S3Location;
use cultivar_protocol::reader::FileEntry;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use self::client::Clients;
pub use self::failure::endpoint_host;
use super::{Backend, Select, Version};
use crate::{Digest, Result};

/// Larger files move in parts of this size. Parts are streamed, so it has no bearing on memory.
const PART_BYTES: u64 = 16 << 20;
const PARALLEL_PARTS: usize = 8;
/// Bounds memory and connections over all files together. Manifests and records don't queue behind these.
const PARALLEL_TRANSFERS: usize = 16;

pub struct S3 {
    location: S3Location,
    clients: Clients,
    transfers: Semaphore,
    refuses_batch_deletes: AtomicBool,
    demands_md5: AtomicBool,
    honours_conditions: OnceCell<bool>,
    keeps_backslashes: OnceCell<bool>,
}

impl S3 {
    pub fn new(location: S3Location, fallback_roots: Option<PathBuf>) -> Self {
        Self {
            clients: Clients::new(location.clone(), fallback_roots),
            location,
            transfers: Semaphore::new(PARALLEL_TRANSFERS),
            refuses_batch_deletes: AtomicBool::new(false),
            demands_md5: AtomicBool::new(false),
            honours_conditions: OnceCell::new(),
            keeps_backslashes: OnceCell::new(),
        }
    }

    async fn transfer_slot(&self) -> SemaphorePermit<'_> {
        self.transfers.acquire().await.expect("the semaphore is never closed")
    }
}

#[async_trait]
impl Backend for S3 {
    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.download_bytes(key).await?.map(|(bytes, _)| bytes))
    }

    async fn get_versioned(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        self.download_bytes(key).await
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<Option<Version>> {
        self.upload_if(key, bytes, expected).await
    }

    async fn honours_conditions(&self, folder: &str) -> Result<bool> {
        self.honours_conditions.get_or_try_init(|| self.try_conditions(folder)).await.copied()
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.download_range(key, range).await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.upload_bytes(key, bytes).await.map(drop)
    }

    async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>> {
        self.download_file(key, destination).await
    }

    async fn put_file(&self, key: &str, source: &Path) -> Result<Digest> {
        self.upload_file(key, source, PARALLEL_PARTS).await
    }

    async fn put_file_frugally(&self, key: &str, source: &Path) -> Result<Digest> {
        self.upload_file(key, source, 1).await
    }

    async fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        let keys = self.keys_below(folder).await?;
        Ok(keys.iter().filter_map(|key| crate::key::below(folder, key)).map(str::to_owned).collect())
    }

    async fn describe_files(&self, folder: &str) -> Result<Vec<FileEntry>> {
        let relative =
            |object: FileEntry| Some(FileEntry { path: crate::key::below(folder, &object.path)?.to_owned(), ..object });
        Ok(self.objects_below(folder).await?.into_iter().filter_map(relative).collect())
    }

    async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        self.folders_in(folder, after, limit).await
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.delete_keys(keys).await
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.delete_keys(&self.keys_below(folder).await?).await
    }

    async fn abort_uploads(&self, folder: &str, select: Select) -> Result<()> {
        let mut uploads = self.uploads_below(folder).await?;
        uploads.retain(|upload| select(&upload.key));
        self.abort_all(&uploads).await
    }
}
