//! From the store to one plain folder on the pod's disk.

use std::{
    collections::HashSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::Duration,
};

use cultivar_protocol::{CheckpointRef, RestoreMode, StoredFile};
use tokio::time::Instant;

use super::{Manifest, manifest_key, rank_folder};
use crate::{
    Error, Result, Store, document, key, local,
    tasks::{PARALLEL_FILES, blocking, in_parallel},
};

/// Reads the manifest of a checkpoint that ought to exist. A missing one is [`Error::Damaged`].
pub async fn read_manifest(store: &Store, folder: &str) -> Result<Manifest> {
    let key = manifest_key(folder);
    let manifest = Patience::of(store).await?.find(|| document::read(store, &key)).await?;
    manifest.ok_or_else(|| Error::Damaged(format!("{key} is missing")))
}

/// As [`read_manifest`], and spares the next [`restore`] through this store that round trip. A checkpoint's list of
/// files never changes.
pub async fn read_ahead(store: &Store, folder: &str) -> Result<Manifest> {
    let manifest = read_manifest(store, folder).await?;
    *store.read_ahead() = Some((folder.to_owned(), manifest.clone()));
    Ok(manifest)
}

/// Replaces `destination` with the files that `rank` should see, each checked against the manifest.
///
/// After an error the folder is empty.
pub async fn restore(store: &Store, folder: &str, rank: u32, mode: RestoreMode, destination: &Path) -> Result<()> {
    let known = store.read_ahead().take_if(|(known, _)| known == folder);
    let fill = async {
        let manifest = match known {
            Some((_, manifest)) => manifest,
            None => read_manifest(store, folder).await?,
        };
        download(store, folder, &manifest, rank, mode, destination).await
    };
    replace(destination, fill).await
}

/// As [`restore`], but a folder that isn't one of our checkpoints is copied as it is, to every rank.
pub async fn restore_initial(
    store: &Store,
    folder: &str,
    rank: u32,
    mode: RestoreMode,
    destination: &Path,
) -> Result<()> {
    let folder = &key::normalize(folder)?;
    // Without its manifest, such a folder is half written or half deleted.
    if CheckpointRef::from_folder(folder).is_some() {
        return restore(store, folder, rank, mode, destination).await;
    }
    let fill = async {
        let key = manifest_key(folder);
        match store.get(&key).await? {
            Some(bytes) if !document::is_foreign(&bytes) => {
                download(store, folder, &document::parse(&key, &bytes)?, rank, mode, destination).await
            }
            _ => copy_plain(store, folder, destination).await,
        }
    };
    replace(destination, fill).await
}

async fn replace(destination: &Path, fill: impl Future<Output = Result<()>>) -> Result<()> {
    let empty = || {
        let destination = destination.to_owned();
        blocking(move |_| local::empty_folder(&destination))
    };
    empty().await?;
    let outcome = fill.await;
    if outcome.is_err()
        && let Err(error) = empty().await
    {
        tracing::warn!(%error, "a failed restore left files behind");
    }
    outcome
}

async fn copy_plain(store: &Store, folder: &str, destination: &Path) -> Result<()> {
    let paths = store.list_files(folder).await?;
    if paths.is_empty() {
        return Err(Error::Damaged(format!("the store has no folder {folder}, or it is empty")));
    }
    let copies = paths.iter().map(|path| async move {
        let key = format!("{folder}/{path}");
        store.get_file(&key, &destination.join(path)).await?.ok_or_else(|| Error::Damaged(format!("{key} is missing")))
    });
    in_parallel(PARALLEL_FILES, copies).await.map(drop)
}

async fn download(
    store: &Store,
    folder: &str,
    manifest: &Manifest,
    rank: u32,
    mode: RestoreMode,
    destination: &Path,
) -> Result<()> {
    if let Some(StoredFile { path, .. }) = manifest.files.iter().find(|file| !key::is_plain(&file.path)) {
        return Err(Error::Damaged(format!("{} lists {path:?}, which is not inside it", manifest_key(folder))));
    }
    let patience = Patience::of(store).await?;
    let downloads = overlay(&manifest.files, rank, mode).into_iter().map(|file| async move {
        let key = format!("{}/{}", rank_folder(folder, file.rank), file.path);
        let path = destination.join(&file.path);
        let damaged = |how| Err(Error::Damaged(format!("{key} {how}")));
        match patience.find(|| store.get_file(&key, &path)).await? {
            None => damaged("is missing".to_owned()),
            Some(found) if found.size != file.size => {
                damaged(format!("has {} bytes where {} were saved", found.size, file.size))
            }
            Some(found) if found.checksum() != file.checksum => damaged("doesn't match its checksum".to_owned()),
            Some(_) if file.executable => blocking(move |_| make_executable(&path)).await,
            Some(_) => Ok(()),
        }
    });
    in_parallel(PARALLEL_FILES, downloads).await.map(drop)
}

fn make_executable(path: &Path) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755)).map_err(Error::local("set the mode of", path))
}

/// The files that `rank` gets. Where two ranks use one path, be it for a file and a folder, the preferred rank wins.
pub fn overlay(files: &[StoredFile], rank: u32, mode: RestoreMode) -> Vec<&StoredFile> {
    let mut preferred: Vec<_> = files.iter().collect();
    match mode {
        RestoreMode::Own => {
            preferred.retain(|file| file.rank == rank || file.rank == 0);
            preferred.sort_by_key(|file| file.rank != rank);
        }
        RestoreMode::Merged => preferred.sort_by_key(|file| file.rank),
    }
    let (mut paths, mut folders) = (HashSet::new(), HashSet::new());
    preferred.retain(|file| {
        let path = file.path.as_str();
        let free = !paths.contains(path)
            && !folders.contains(path)
            && !key::ancestors(path).any(|ancestor| paths.contains(ancestor));
        if free {
            paths.insert(path);
            folders.extend(key::ancestors(path));
        }
        free
    });
    preferred
}

/// Until when a file that ought to exist is looked for again. That is no time at all, except on a network mount.
#[derive(Clone, Copy)]
struct Patience(Instant);

impl Patience {
    const INTERVAL: Duration = Duration::from_millis(500);

    async fn of(store: &Store) -> Result<Self> {
        Ok(Self(Instant::now() + store.visibility_delay().await?))
    }

    async fn find<T, F: Future<Output = Result<Option<T>>>>(self, look: impl Fn() -> F) -> Result<Option<T>> {
        loop {
            match look().await? {
                None if Instant::now() < self.0 => {}
                found => return Ok(found),
            }
            tokio::time::sleep(Self::INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(files: &[(u32, &str)], rank: u32, mode: RestoreMode) -> Vec<String> {
        let stored = |&(rank, path): &(u32, &str)| StoredFile {
            rank,
            path: path.into(),
            size: 0,
            checksum: String::new(),
            executable: false,
        };
        let files: Vec<_> = files.iter().map(stored).collect();
        overlay(&files, rank, mode).iter().map(|file| format!("{}:{}", file.rank, file.path)).collect()
    }

    #[test]
    fn a_rank_beyond_the_saved_world_gets_rank_zeros_files() {
        assert_eq!(chosen(&[(0, "model"), (1, "rng")], 5, RestoreMode::Own), ["0:model"]);
    }

    #[test]
    fn a_file_and_a_folder_of_one_name_go_to_the_preferred_rank() {
        let files = [(0, "state"), (1, "state/a"), (1, "state/b")];
        assert_eq!(chosen(&files, 1, RestoreMode::Own), ["1:state/a", "1:state/b"]);
        assert_eq!(chosen(&files, 1, RestoreMode::Merged), ["0:state"]);
    }
}
