//! The handle that everything else goes through.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use cultivar_protocol::pod::StoreLocation;

use crate::{
    Digest, Result, Version,
    backend::{Backend, s3::S3, volume::Volume},
    checkpoint::Manifest,
    key::normalize,
};

/// A volume or a bucket. Clones share their connections.
///
/// Its methods are those of [`Backend`], but take any spelling of a path and refuse one that leaves the store.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    scratch: Option<Arc<Path>>,
    /// The folder and manifest of the checkpoint that is about to be restored.
    read_ahead: Arc<Mutex<Option<(String, Manifest)>>>,
}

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
        Self { backend: Arc::new(backend), scratch: None, read_ahead: Arc::default() }
    }

    /// Where a file that is too large for memory is put together. The default is the system's temporary folder.
    #[must_use]
    pub fn with_scratch(self, folder: &Path) -> Self {
        Self { scratch: Some(folder.into()), ..self }
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.scratch.as_deref().map_or_else(std::env::temp_dir, Path::to_owned)
    }

    pub(crate) fn read_ahead(&self) -> MutexGuard<'_, Option<(String, Manifest)>> {
        self.read_ahead.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        self.backend.get(&normalize(key)?).await
    }

    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.backend.get_range(&normalize(key)?, range).await
    }

    pub async fn put(&self, key: &str, bytes: impl Into<Bytes>) -> Result<()> {
        self.backend.put(&normalize(key)?, bytes.into()).await
    }

    pub async fn get_versioned(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        self.backend.get_versioned(&normalize(key)?).await
    }

    pub async fn put_if(
        &self,
        key: &str,
        bytes: impl Into<Bytes>,
        expected: Option<&Version>,
    ) -> Result<Option<Version>> {
        self.backend.put_if(&normalize(key)?, bytes.into(), expected).await
    }

    /// The names are plain ones, with no `/`.
    pub(crate) async fn create_all(&self, folder: &str, files: Vec<(String, Bytes)>) -> Result<Vec<bool>> {
        self.backend.create_all(&normalize(folder)?, files).await
    }

    pub async fn honours_conditions(&self, folder: &str) -> Result<bool> {
        self.backend.honours_conditions(&normalize(folder)?).await
    }

    pub(crate) async fn can_write_in_place(&self, folder: &str) -> Result<bool> {
        self.backend.can_write_in_place(&normalize(folder)?).await
    }

    pub(crate) async fn write_at(&self, key: &str, offset: u64, bytes: impl Into<Bytes>) -> Result<()> {
        self.backend.write_at(&normalize(key)?, offset, bytes.into()).await
    }

    pub async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>> {
        self.backend.get_file(&normalize(key)?, destination).await
    }

    pub async fn put_file(&self, key: &str, source: &Path) -> Result<Digest> {
        self.backend.put_file(&normalize(key)?, source).await
    }

    pub(crate) async fn put_file_frugally(&self, key: &str, source: &Path) -> Result<Digest> {
        self.backend.put_file_frugally(&normalize(key)?, source).await
    }

    /// Sorted. Leaves out what a bucket can hold but a disk can't, such as the markers of empty folders.
    pub async fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        let mut paths = self.backend.list_files(&normalize(folder)?).await?;
        paths.retain(|path| crate::key::is_plain(path));
        paths.sort();
        Ok(paths)
    }

    /// The same, with sizes and versions.
    pub async fn describe_files(&self, folder: &str) -> Result<Vec<cultivar_protocol::reader::FileEntry>> {
        let mut files = self.backend.describe_files(&normalize(folder)?).await?;
        files.retain(|file| crate::key::is_plain(&file.path));
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    pub async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        self.backend.list_folders(&normalize(folder)?, after, limit).await
    }

    /// The first few at the root of the claim or bucket.
    pub async fn list_top_folders(&self, limit: usize) -> Result<Vec<String>> {
        self.backend.list_folders("", None, limit).await
    }

    pub async fn delete(&self, keys: &[String]) -> Result<()> {
        let keys: Vec<_> = keys.iter().map(|key| normalize(key)).collect::<Result<_>>()?;
        if keys.is_empty() { Ok(()) } else { self.backend.delete(&keys).await }
    }

    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.backend.delete_folder(&normalize(folder)?).await
    }

    pub async fn abort_uploads(
        &self,
        folder: &str,
        select: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.backend.abort_uploads(&normalize(folder)?, Arc::new(select)).await
    }

    pub(crate) async fn visibility_delay(&self) -> Result<Duration> {
        self.backend.visibility_delay().await
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
