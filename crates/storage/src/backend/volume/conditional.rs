//! Compare-and-swap on a file system, with no lock that a dead pod could leave behind.
//!
//! A new file is linked to its name, which fails if that is taken. To replace a file, a writer makes its draft, removes
//! every other writer's draft of that file, compares, and renames. Of two that cross, the one that made its draft later
//! either removes the other's, whose rename then fails, or finds that the file has changed.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
};

use bytes::Bytes;

use super::{disk::Disk, draft::Draft, failure::failed};
use crate::{
    Digest, Result, Version,
    key::{self, UNFINISHED_PREFIX},
    local::unless_missing,
    tasks::Caller,
};

pub fn write_if(
    disk: &Disk,
    key: &str,
    bytes: &[u8],
    expected: Option<&Version>,
    caller: &Caller,
) -> Result<Option<Version>> {
    let (draft, file) = draft_of(disk, key, bytes)?;
    draft.finish(file)?;
    caller.still_waiting()?;
    let is_placed = place_if(disk, &draft, expected).map_err(failed("write", key))?;
    draft.sync_name()?;
    Ok(is_placed.then(|| Version::of(bytes)))
}

/// The files are in one folder. All are written before any is synced, so the disk takes what they share only once.
pub fn create_all(disk: &Disk, files: &[(String, Bytes)], caller: &Caller) -> Result<Vec<bool>> {
    let begun: Vec<_> = files.iter().map(|(key, bytes)| draft_of(disk, key, bytes)).collect::<Result<_>>()?;
    let drafts: Vec<_> =
        begun.into_iter().map(|(draft, file)| draft.finish(file).map(|()| draft)).collect::<Result<_>>()?;
    caller.still_waiting()?;
    let place = |draft| place_if(disk, draft, None).map_err(failed("write", draft.key));
    let created = drafts.iter().map(place).collect::<Result<_>>()?;
    drafts.first().map_or(Ok(()), Draft::sync_name).map(|()| created)
}

fn draft_of<'a>(disk: &'a Disk, key: &'a str, bytes: &[u8]) -> Result<(Draft<'a>, File)> {
    let (draft, mut file) = Draft::begin(disk, key, &label(key))?;
    file.write_all(bytes).map_err(failed("write", key))?;
    Ok((draft, file))
}

/// What every writer's drafts of one file have in their names.
fn label(key: &str) -> String {
    format!("{:016x}-", Digest::of(key.rsplit('/').next().unwrap_or(key).as_bytes()).crc())
}

fn place_if(disk: &Disk, draft: &Draft, expected: Option<&Version>) -> io::Result<bool> {
    match expected.is_none().then(|| draft.link()) {
        Some(Ok(())) => Ok(true),
        Some(Err(error)) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => Ok(false),
        Some(Err(error)) if !lacks_links(&error) => Err(error),
        _ => {
            remove_rivals(draft)?;
            let found = version(disk, draft.key).map_err(io::Error::other)?;
            Ok(found.as_ref() == expected && unless_missing(draft.rename())?.is_some())
        }
    }
}

/// A mount without hard links is a bucket or a share in disguise, whose listings may also lag behind other nodes.
pub fn has_links(disk: &Disk, folder: &str, caller: &Caller) -> Result<bool> {
    let key = key::hidden_in(folder);
    let (draft, file) = Draft::begin(disk, &key, "")?;
    draft.finish(file)?;
    caller.still_waiting()?;
    let linked = fs::hard_link(&draft.path, &draft.destination);
    let refused = fs::hard_link(&draft.path, &draft.destination).is_err();
    fs::remove_file(&draft.destination).ok();
    match linked {
        Err(error) if lacks_links(&error) => Ok(false),
        linked => linked.map(|()| refused).map_err(failed("write", folder)),
    }
}

fn lacks_links(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied)
}

fn remove_rivals(draft: &Draft) -> io::Result<()> {
    let prefix = format!("{UNFINISHED_PREFIX}{}", label(draft.key));
    for entry in fs::read_dir(draft.folder.path())? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(&prefix)) && entry.path() != draft.path {
            unless_missing(fs::remove_file(entry.path()))?;
        }
    }
    Ok(())
}

fn version(disk: &Disk, key: &str) -> Result<Option<Version>> {
    let Some(mut file) = disk.open(key)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(failed("read", key))?;
    Ok(Some(Version::of(&bytes)))
}
