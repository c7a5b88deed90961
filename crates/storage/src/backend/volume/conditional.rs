//! Compare-and-swap on a file system, with no lock that a dead pod could leave behind.
//!
//! A new file is linked to its name, which fails if that is taken. To replace a file, a writer makes its draft, removes
//! every other writer's draft of that file, compares, and renames. Of two that cross, the one that made its draft later
//! either removes the other's, whose rename then fails, or finds that the file has changed.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
};

use super::{
    disk::{Disk, Draft},
    failure::failed,
};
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
    let failed = failed("write", key);
    let name = key.rsplit('/').next().unwrap_or(key);
    let label = format!("{:016x}-", Digest::of(name.as_bytes()).crc());
    let replace = |draft: &Draft| -> Result<bool> {
        remove_rivals(draft, &label).map_err(&failed)?;
        Ok(version(disk, key)?.as_ref() == expected && unless_missing(draft.rename()).map_err(&failed)?.is_some())
    };
    let place = |draft: &Draft| {
        let placed = match expected.is_none().then(|| fs::hard_link(&draft.path, &draft.destination)) {
            Some(Ok(())) => true,
            Some(Err(error)) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => false,
            Some(Err(error)) if !lacks_links(&error) => return Err(failed(error)),
            _ => replace(draft)?,
        };
        fs::remove_file(&draft.path).ok();
        Ok(placed)
    };
    let fill = |file: &mut File| file.write_all(bytes).map_err(&failed);
    let ((), placed) = disk.write_draft(key, &label, caller, fill, place)?;
    if !placed {
        disk.prune(key);
    }
    Ok(placed.then(|| Version::of(bytes)))
}

/// A mount without hard links is a bucket or a share in disguise, whose listings may also lag behind other nodes.
pub fn has_links(disk: &Disk, folder: &str, caller: &Caller) -> Result<bool> {
    let key = key::hidden_in(folder);
    let try_link = |draft: &Draft| {
        let linked = fs::hard_link(&draft.path, &draft.destination);
        let refused = fs::hard_link(&draft.path, &draft.destination).is_err();
        for path in [&draft.path, &draft.destination] {
            fs::remove_file(path).ok();
        }
        match linked {
            Err(error) if lacks_links(&error) => Ok(false),
            linked => linked.map(|()| refused).map_err(failed("write", folder)),
        }
    };
    let ((), honoured) = disk.write_draft(&key, "", caller, |_| Ok(()), try_link)?;
    disk.prune(&key);
    Ok(honoured)
}

fn lacks_links(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied)
}

fn remove_rivals(draft: &Draft, label: &str) -> io::Result<()> {
    let prefix = format!("{UNFINISHED_PREFIX}{label}");
    for entry in fs::read_dir(&draft.folder)? {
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
