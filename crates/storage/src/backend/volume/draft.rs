//! A file that is written under a hidden name, and gets its own once it is whole and durable.

use std::{
    cell::Cell,
    fs::{self, File},
    io,
    path::PathBuf,
};

use super::{
    disk::{self, Disk},
    failure::{failed, not_renamed},
    links::Folder,
};
use crate::{Result, key::UNFINISHED_PREFIX};

/// Dropping it removes the hidden file, and any folder that was made for it alone.
pub struct Draft<'a> {
    disk: &'a Disk,
    pub key: &'a str,
    pub folder: Folder,
    pub path: PathBuf,
    pub destination: PathBuf,
    is_placed: Cell<bool>,
}

impl<'a> Draft<'a> {
    /// `label` goes into the hidden name.
    pub fn begin(disk: &'a Disk, key: &'a str, label: &str) -> Result<(Self, File)> {
        let hidden = format!("{UNFINISHED_PREFIX}{label}{:016x}", rand::random::<u64>());
        let (file, folder, name) = disk.create(key, |folder, _| File::create_new(folder.join(&hidden)))?;
        let (path, destination) = (folder.join(&hidden), folder.join(name));
        Ok((Self { disk, key, folder, path, destination, is_placed: false.into() }, file))
    }

    /// Makes the content durable.
    pub fn finish(&self, file: File) -> Result<()> {
        let failed = failed("write", self.key);
        // On NFS a full disk may show only here.
        file.sync_all().map_err(&failed)?;
        // A mounted bucket may send the file only now, and dropping it would hide a failure.
        nix::unistd::close(file).map_err(|errno| failed(errno.into()))
    }

    pub fn rename(&self) -> io::Result<()> {
        fs::rename(&self.path, &self.destination).map_err(not_renamed)?;
        self.is_placed.set(true);
        Ok(())
    }

    /// As [`Self::rename`], but fails if the name is taken.
    pub fn link(&self) -> io::Result<()> {
        fs::hard_link(&self.path, &self.destination)?;
        fs::remove_file(&self.path).ok();
        self.is_placed.set(true);
        Ok(())
    }

    /// Makes every name in its folder durable.
    pub fn sync_name(&self) -> Result<()> {
        disk::sync(&self.folder).map_err(failed("write", self.key))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_placed.get() {
            // Whatever stays is found by `delete_unfinished`.
            fs::remove_file(&self.path).ok();
            self.disk.prune(self.key);
        }
    }
}
