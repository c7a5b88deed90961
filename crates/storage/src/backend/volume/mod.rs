//! A mounted volume, which pods on other nodes and with other UIDs may be using at the same time.

mod conditional;
mod disk;
mod draft;
mod failure;
mod links;

use std::{
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use cultivar_protocol::reader::FileEntry;
use tokio::sync::OnceCell;

use self::{disk::Disk, failure::failed};
use super::{Backend, Select, Version, page_of_folders};
use crate::{
    Digest, Result,
    local::{CHUNK_BYTES, Sink, Source},
    tasks::{Caller, blocking},
};

/// NFS remembers for up to 60 seconds that a name wasn't there.
const NETWORK_VISIBILITY_DELAY: Duration = Duration::from_secs(65);

pub struct Volume {
    disk: Arc<Disk>,
    writes_in_place: OnceCell<bool>,
}

impl Volume {
    pub fn new(root: PathBuf) -> Self {
        Self { disk: Arc::new(Disk::new(root)), writes_in_place: OnceCell::new() }
    }

    async fn with_disk<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Disk, &str, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (disk, key) = (self.disk.clone(), key.to_owned());
        blocking(move |caller| work(&disk, &key, caller)).await
    }
}

#[async_trait]
impl Backend for Volume {
    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        self.get_range(key, 0..u64::MAX).await
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.with_disk(key, move |disk, key, _| {
            let Some(mut file) = disk.open(key)? else { return Ok(None) };
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(range.start)).map_err(failed("read", key))?;
            file.take(range.end.saturating_sub(range.start)).read_to_end(&mut bytes).map_err(failed("read", key))?;
            Ok(Some(bytes.into()))
        })
        .await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.with_disk(key, move |disk, key, caller| {
            disk.write(key, caller, |file| file.write_all(&bytes).map_err(failed("write", key)))
        })
        .await
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<Option<Version>> {
        let expected = expected.cloned();
        self.with_disk(key, move |disk, key, caller| {
            conditional::write_if(disk, key, &bytes, expected.as_ref(), caller)
        })
        .await
    }

    async fn create_all(&self, folder: &str, files: Vec<(String, Bytes)>) -> Result<Vec<bool>> {
        let files: Vec<_> = files.into_iter().map(|(name, bytes)| (format!("{folder}/{name}"), bytes)).collect();
        self.with_disk(folder, move |disk, _, caller| conditional::create_all(disk, &files, caller)).await
    }

    async fn honours_conditions(&self, folder: &str) -> Result<bool> {
        self.with_disk(folder, conditional::has_links).await
    }

    /// A mounted bucket refuses such a write, or sends the whole file again for each.
    async fn can_write_in_place(&self, folder: &str) -> Result<bool> {
        let look = |disk: &Disk, folder: &str, caller: &Caller| {
            Ok(!disk.is_fuse()? || conditional::has_links(disk, folder, caller)?)
        };
        self.writes_in_place.get_or_try_init(|| self.with_disk(folder, look)).await.copied()
    }

    async fn write_at(&self, key: &str, offset: u64, bytes: Bytes) -> Result<()> {
        self.with_disk(key, move |disk, key, _| disk.write_at(key, offset, &bytes)).await
    }

    async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>> {
        let destination = destination.to_owned();
        self.with_disk(key, move |disk, key, caller| {
            let Some(file) = disk.open(key)? else { return Ok(None) };
            caller.still_waiting()?;
            let sink = Sink::create(&destination, file.metadata().map_err(failed("read", key))?.len())?;
            let (mut digest, mut chunk) = (Digest::default(), Vec::new());
            while (&file).take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(failed("read", key))? > 0 {
                caller.still_waiting()?;
                sink.write(digest.size, &[&chunk])?;
                digest.update(&chunk);
                chunk.clear();
            }
            Ok(Some(digest))
        })
        .await
    }

    async fn put_file(&self, key: &str, source: &Path) -> Result<Digest> {
        let source = source.to_owned();
        self.with_disk(key, move |disk, key, caller| {
            let source = Source::open(&source)?;
            disk.write(key, caller, |file| {
                source.read_all(caller, |chunk| file.write_all(chunk).map_err(failed("write", key)))
            })
        })
        .await
    }

    async fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        self.with_disk(folder, |disk, folder, _| disk.list_files(folder)).await
    }

    async fn describe_files(&self, folder: &str) -> Result<Vec<FileEntry>> {
        self.with_disk(folder, |disk, folder, _| disk.describe_files(folder)).await
    }

    async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        let names = self.with_disk(folder, |disk, folder, _| disk.list_folders(folder)).await?;
        Ok(page_of_folders(names, after, limit))
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let (disk, keys) = (self.disk.clone(), keys.to_vec());
        blocking(move |caller| disk.delete(&keys, caller)).await
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.with_disk(folder, |disk, folder, _| disk.delete_folder(folder)).await
    }

    async fn abort_uploads(&self, folder: &str, select: Select) -> Result<()> {
        self.with_disk(folder, move |disk, folder, caller| disk.delete_unfinished(folder, &*select, caller)).await
    }

    async fn visibility_delay(&self) -> Result<Duration> {
        let disk = self.disk.clone();
        Ok(if blocking(move |_| disk.is_network()).await? { NETWORK_VISIBILITY_DELAY } else { Duration::ZERO })
    }
}
