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

/// A link in a checkpoint that can't be stored as a copy of what it leads to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} in the checkpoint is a link that {fault}", path.display())]
pub struct BadLink {
    /// Relative to the checkpoint.
    pub path: PathBuf,
    fault: &'static str,
}

/// Fails as [`check_folder`] would without them, and also if they are all that there is. It blocks.
pub fn bad_links(local_dir: &Path) -> Result<Vec<BadLink>> {
    match walk(local_dir)? {
        (files, links) if files.is_empty() && !links.is_empty() => Err(Error::Local(links[0].to_string())),
        (_, links) => Ok(links),
    }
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
    let (files, links) = walk(folder)?;
    links.first().map_or(Ok(files), |link| Err(Error::Local(link.to_string())))
}

fn walk(folder: &Path) -> Result<(Vec<Found>, Vec<BadLink>)> {
    let root = folder.canonicalize().map_err(Error::local("read", folder))?;
    if !root.is_dir() {
        return Err(Error::Local(format!("the checkpoint {} is not a folder", folder.display())));
    }
    let unreadable = |error| Error::Local(format!("can't read the checkpoint: {error}"));
    let (mut files, mut links) = (Vec::new(), Vec::new());
    let bad = |path: &Path, fault| BadLink { path: path.strip_prefix(&root).unwrap_or(path).to_owned(), fault };
    let mut entries = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
    for count in 0.. {
        let Some(entry) = entries.next() else { break };
        if count > MAX_FILES {
            return Err(Error::Local(format!(
                "the checkpoint has more than {MAX_FILES} files and folders; pack them into an archive"
            )));
        }
        if let Some(path) = entry.as_ref().err().and_then(walkdir::Error::path).filter(|path| path.is_symlink()) {
            links.push(bad(path, "leads nowhere or in a circle"));
            continue;
        }
        let entry = entry.map_err(unreadable)?;
        let relative = entry.path().strip_prefix(&root).expect("the walk starts at the root");
        let unfit = |why| Error::Local(format!("{} in the checkpoint {why}", relative.display()));
        if entry.path_is_symlink()
            && !entry.path().canonicalize().map_err(Error::local("follow", entry.path()))?.starts_with(&root)
        {
            links.push(bad(entry.path(), "leads out of its folder"));
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            continue;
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
    Ok((files, links))
}
