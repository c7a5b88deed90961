//! The little that Cultivar needs from a place to keep files.

pub(crate) mod s3;
pub(crate) mod volume;

use std::{ops::Range, path::Path, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;

pub use self::s3::endpoint_host;
use crate::{Digest, Result};

/// Picks keys.
pub type Select = std::sync::Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Whole files under keys in normal form. A folder exists while it holds a file.
///
/// A write is atomic, and durable when it returns. `None` and an empty listing mean that a working store said so:
/// any doubt is [`Error::Trouble`](crate::Error::Trouble).
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    async fn get(&self, key: &str) -> Result<Option<Bytes>>;

    /// As much of the range as the file has.
    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let within = |bytes: &Bytes, offset: u64| usize::try_from(offset).unwrap_or(usize::MAX).min(bytes.len());
        let part = |bytes: Bytes| bytes.slice(within(&bytes, range.start)..within(&bytes, range.end.max(range.start)));
        Ok(self.get(key).await?.map(part))
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()>;

    /// Streams a file to `destination`, making its folders, and gives the digest of what arrived.
    async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>>;

    /// Streams as much of `source` as it holds when opened, and gives the digest of what was sent.
    async fn put_file(&self, key: &str, source: &Path) -> Result<Digest>;

    /// Every file below a folder, relative to it, in any order.
    async fn list_files(&self, folder: &str) -> Result<Vec<String>>;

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
