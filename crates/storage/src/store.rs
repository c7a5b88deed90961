//! The handle that everything else goes through.

use std::{ops::Range, path::Path, sync::Arc, time::Duration};

use bytes::Bytes;
use cultivar_protocol::pod::StoreLocation;

use crate::{
    Digest, Result,
    backend::{Backend, s3::S3, volume::Volume},
    key::normalize,
};

/// A volume or a bucket. Clones share their connections.
///
/// Its methods are those of [`Backend`], but take any spelling of a path and refuse one that leaves the store.
#[derive(Clone)]
pub struct Store(Arc<dyn Backend>);

impl Store {
    /// Touches nothing yet, so a wrong setting shows as trouble at first use, where the user gets to see it.
    ///
    /// `fallback_roots` is a PEM bundle to trust when the image has no CA certificates of its own.
    pub fn open(location: &StoreLocation, fallback_roots: Option<&Path>) -> Self {
        match location {
            StoreLocation::Volume { root } => Self::new(Volume::new(root.into())),
            StoreLocation::S3(location) => Self::new(S3::new(location.clone(), fallback_roots.map(Path::to_owned))),
        }
    }

    pub fn new(backend: impl Backend) -> Self {
        Self(Arc::new(backend))
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        self.0.get(&normalize(key)?).await
    }

    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.0.get_range(&normalize(key)?, range).await
    }

    pub async fn put(&self, key: &str, bytes: impl Into<Bytes>) -> Result<()> {
        self.0.put(&normalize(key)?, bytes.into()).await
    }

    pub async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>> {
        self.0.get_file(&normalize(key)?, destination).await
    }

    pub async fn put_file(&self, key: &str, source: &Path) -> Result<Digest> {
        self.0.put_file(&normalize(key)?, source).await
    }

    /// Sorted. Leaves out what a bucket can hold but a disk can't, such as the markers of empty folders.
    pub async fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        let mut paths = self.0.list_files(&normalize(folder)?).await?;
        paths.retain(|path| crate::key::is_plain(path));
        paths.sort();
        Ok(paths)
    }

    pub async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        self.0.list_folders(&normalize(folder)?, after, limit).await
    }

    pub async fn delete(&self, keys: &[String]) -> Result<()> {
        let keys: Vec<_> = keys.iter().map(|key| normalize(key)).collect::<Result<_>>()?;
        if keys.is_empty() { Ok(()) } else { self.0.delete(&keys).await }
    }

    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.0.delete_folder(&normalize(folder)?).await
    }

    pub async fn abort_uploads(
        &self,
        folder: &str,
        select: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.0.abort_uploads(&normalize(folder)?, Arc::new(select)).await
    }

    pub(crate) async fn visibility_delay(&self) -> Result<Duration> {
        self.0.visibility_delay().await
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
