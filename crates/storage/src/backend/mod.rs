//! The little that Cultivar needs from a place to keep files.

pub(crate) mod s3;
pub(crate) mod volume;

use std::{ops::Range, path::Path, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use cultivar_protocol::reader::FileEntry;

pub use self::s3::endpoint_host;
use crate::{
    Digest, Error, Result,
    tasks::{PARALLEL_FILES, in_parallel},
};

/// Picks keys.
pub type Select = std::sync::Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Tells one content of a file from another, for [`Backend::put_if`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

impl Version {
    /// For a store that has no versions of its own.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Digest::of(bytes).checksum())
    }
}

/// Whole files under keys in normal form. A folder exists while it holds a file.
///
/// A write is atomic, and durable when it returns. `None` and an empty listing mean that a working store said so:
/// any doubt is [`Error::Trouble`].
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    async fn get(&self, key: &str) -> Result<Option<Bytes>>;

    /// As much of the range as the file has.
    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let within = |bytes: &Bytes, offset: u64| usize::try_from(offset).unwrap_or(usize::MAX).min(bytes.len());
        let part = |bytes: Bytes| bytes.slice(within(&bytes, range.start)..within(&bytes, range.end.max(range.start)));
        Ok(self.get(key).await?.map(part))
    }

    async fn get_versioned(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        Ok(self.get(key).await?.map(|bytes| (bytes.clone(), Version::of(&bytes))))
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()>;

    /// Writes only if the file has the `expected` version or, with none, doesn't exist. Gives the new version if so.
    ///
    /// After a refusal, read the file and decide again: it may hold this very write, whose first answer was lost.
    /// Some servers, MinIO among them, take a file that was deleted for one of any version.
    async fn put_if(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<Option<Version>> {
        if self.get_versioned(key).await?.map(|(_, version)| version).as_ref() != expected {
            return Ok(None);
        }
        let version = Version::of(&bytes);
        self.put(key, bytes).await.map(|()| Some(version))
    }

    /// Writes each of a few files directly in `folder`, in any order, unless it exists. Tells for each if it did.
    async fn create_all(&self, folder: &str, files: Vec<(String, Bytes)>) -> Result<Vec<bool>> {
        let create =
            |(name, bytes)| async move { Ok(self.put_if(&format!("{folder}/{name}"), bytes, None).await?.is_some()) };
        in_parallel(PARALLEL_FILES, files.into_iter().map(create)).await
    }

    /// Whether [`Self::put_if`] compares and writes in one step. It may try that on a hidden file in `folder`.
    async fn honours_conditions(&self, _folder: &str) -> Result<bool> {
        Ok(false)
    }

    /// Whether there is [`Self::write_at`]. It may try something on a hidden file in `folder`.
    async fn can_write_in_place(&self, _folder: &str) -> Result<bool> {
        Ok(false)
    }

    /// Writes into a file, for readers that keep it open. Neither atomic nor durable. A file that is shorter than
    /// `offset` is [`Error::Damaged`].
    async fn write_at(&self, key: &str, _offset: u64, _bytes: Bytes) -> Result<()> {
        Err(Error::Refused(format!("this store can't add to {key}")))
    }

    /// Streams a file to `destination`, making its folders, and gives the digest of what arrived.
    async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>>;

    /// Streams as much of `source` as it holds when opened, and gives the digest of what was sent.
    async fn put_file(&self, key: &str, source: &Path) -> Result<Digest>;

    /// The same, in as little memory as it can, for a file that no restore waits for.
    async fn put_file_frugally(&self, key: &str, source: &Path) -> Result<Digest> {
        self.put_file(key, source).await
    }

    /// Every file below a folder, relative to it, in any order.
    async fn list_files(&self, folder: &str) -> Result<Vec<String>>;

    /// The same, with sizes and versions.
    async fn describe_files(&self, folder: &str) -> Result<Vec<FileEntry>> {
        let mut files = Vec::new();
        for path in self.list_files(folder).await? {
            let found = self.get_versioned(&format!("{folder}/{path}")).await?;
            files.extend(found.map(|(bytes, version)| FileEntry {
                path,
                size: bytes.len() as u64,
                version: version.0,
            }));
        }
        Ok(files)
    }

    /// The names of up to `limit` folders directly in `folder`, that follow `after`.
    ///
    /// Names are ordered as S3 does it: bytewise, each with a `/` at its end.
    async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>>;

    /// Deletes files in any order. A missing one counts as deleted.
    async fn delete(&self, keys: &[String]) -> Result<()>;

    /// Deletes everything below a folder, in any order.
    async fn delete_folder(&self, folder: &str) -> Result<()>;

    /// Frees what unfinished writes below a folder hold. `select` sees the write's key, or another beside it.
    async fn abort_uploads(&self, folder: &str, select: Select) -> Result<()>;

    /// How long a file that another node wrote may still look missing here.
    async fn visibility_delay(&self) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}

/// What [`Backend::list_folders`] gives, out of names in any order.
fn page_of_folders(mut names: Vec<String>, after: Option<&str>, limit: usize) -> Vec<String> {
    let in_order = |name: &str| format!("{name}/");
    if let Some(after) = after.map(in_order) {
        names.retain(|name| in_order(name) > after);
    }
    names.sort_by_cached_key(|name| in_order(name));
    names.truncate(limit);
    names
}
