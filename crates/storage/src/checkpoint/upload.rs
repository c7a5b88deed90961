//! From a rank's staged folder to the store.

use std::path::{Path, PathBuf};

use cultivar_protocol::StoredFile;
use walkdir::{WalkDir, os::unix::PermissionsExt};

use super::rank_folder;
use crate::{
    Error, Result, Store, key,
    tasks::{PARALLEL_FILES, blocking, in_parallel},
};

/// What one rank may save at once, folders included. Each file is a request to the store and an entry in the manifest.
pub const MAX_FILES: usize = 10_000;

/// Fails where [`upload_rank`] would before it sends anything. It blocks.
pub fn check_folder(local_dir: &Path) -> Result<()> {
    find_files(local_dir).map(drop)
}

/// Uploads the tree in `local_dir` as one rank's share of a checkpoint, and gives its entries for the manifest.
///
/// A symbolic link is stored as a copy of what it leads to. One that leads nowhere, in a circle or out of the folder
/// is [`Error::Local`], because the checkpoint would not be whole. Empty folders, sockets and pipes are left out.
pub async fn upload_rank(store: &Store, folder: &str, rank: u32, local_dir: &Path) -> Result<Vec<StoredFile>> {
    let root = local_dir.to_owned();
    let files = blocking(move |_| find_files(&root)).await?;
    let folder = &rank_folder(folder, rank);
    let uploads = files.into_iter().map(|Found { path, source, executable }| async move {
        let digest = store.put_file(&format!("{folder}/{path}"), &source).await?;
        Ok(StoredFile { rank, path, size: digest.size, checksum: digest.checksum(), executable })
    });
    in_parallel(PARALLEL_FILES, uploads).await
}

struct Found {
    path: String,
    source: PathBuf,
    executable: bool,
}

fn find_files(folder: &Path) -> Result<Vec<Found>> {
    let root = folder.canonicalize().map_err(Error::local("read", folder))?;
    if !root.is_dir() {
        return Err(Error::Local(format!("the checkpoint {} is not a folder", folder.display())));
    }
    let unreadable = |error| Error::Local(format!("can't read the checkpoint: {error}"));
    let mut files = Vec::new();
    for (count, entry) in WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter().enumerate() {
        if count > MAX_FILES {
            return Err(Error::Local(format!(
                "the checkpoint has more than {MAX_FILES} files and folders; pack them into an archive"
            )));
        }
        let entry = entry.map_err(unreadable)?;
        let relative = entry.path().strip_prefix(&root).expect("the walk starts at the root");
        let unfit = |why| Error::Local(format!("{} in the checkpoint {why}", relative.display()));
        if entry.path_is_symlink()
            && !entry.path().canonicalize().map_err(Error::local("follow", entry.path()))?.starts_with(&root)
        {
            return Err(unfit("is a link that leads out of its folder"));
        }
        if entry.file_type().is_file() {
            let path = relative.to_str().ok_or_else(|| unfit("has a name that is not UTF-8"))?;
            if !key::is_plain(path) {
                return Err(unfit("has a reserved name"));
            }
            let executable = entry.metadata().map_err(unreadable)?.permissions().mode() & 0o100 != 0;
            files.push(Found { path: path.to_owned(), source: entry.path().to_owned(), executable });
        }
    }
    Ok(files)
}
