//! Symbolic links, which anybody who shares the volume can plant, and swap at any moment.
//!
//! A read may follow one, as model caches are made of them, but only to a place on the volume: a link to the pod's
//! Secrets would get them restored, and then stored. A change follows none. Both rules are applied to what has been
//! opened, so there is no gap between the check and the use.

use std::{
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use crate::{Error, key};

/// Opens a file or folder for reading, through links that stay on the volume.
pub fn open_within(root: &Path, key: &str) -> io::Result<File> {
    // Opening a named pipe would wait for ever.
    let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(root.join(key))?;
    let place = fs::read_link(path_of(&file)).map_err(|error| io::Error::other(format!("/proc: {error}")))?;
    if place.starts_with(root) || place.starts_with(root.canonicalize()?) {
        Ok(file)
    } else {
        Err(io::Error::other(Error::Damaged(format!("{key} is reached by a link that leads off the storage volume"))))
    }
}

/// A folder that was reached without a link. Its paths lead into it whatever becomes of its name.
pub struct Folder(File);

impl Folder {
    /// The folder that holds `key`, and the key's name in it.
    pub fn around<'k>(root: &Path, key: &'k str) -> io::Result<(Self, &'k str)> {
        Self::around_with(root, key, |_, _| Err(io::ErrorKind::NotFound.into()))
    }

    /// As [`Self::around`], but has `make` make each missing folder, given its parent and its name.
    pub fn around_with<'k>(
        root: &Path,
        key: &'k str,
        make: impl Fn(&Self, &str) -> io::Result<()>,
    ) -> io::Result<(Self, &'k str)> {
        let mut folder = Self::open(&root.join("."))?;
        if let Some((found, name)) = key.rsplit_once('/').and_then(|(path, name)| Some((folder.reach(path)?, name))) {
            return Ok((found, name));
        }
        for path in key::ancestors(key) {
            let name = last_part(path);
            folder = match folder.enter(name) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    make(&folder, name)?;
                    folder.enter(name)?
                }
                Err(_) if folder.join(name).is_symlink() => {
                    let cause = format!("{path} on the storage volume is a link, and nothing is changed through one");
                    return Err(io::Error::other(Error::Trouble(cause)));
                }
                entered => entered?,
            };
        }
        Ok((folder, last_part(key)))
    }

    /// A folder further down in one call, if it is there, no link is on the way, and the kernel has `openat2`.
    fn reach(&self, path: &str) -> Option<Self> {
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC);
        let how = how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS | ResolveFlag::RESOLVE_BENEATH);
        openat2(&self.0, path, how).ok().map(|folder| Self(folder.into()))
    }

    pub fn enter(&self, name: &str) -> io::Result<Self> {
        Self::open(&self.join(name))
    }

    /// Needs no right to list the folder.
    fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
        File::options().read(true).custom_flags(flags.bits()).open(path).map(Self)
    }

    pub fn path(&self) -> PathBuf {
        path_of(&self.0)
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}

/// A path to an open file, for as long as it is open.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
