//! A copy of `checkpoints.files` on the staging disk, from the moment it is made until it is saved or not wanted.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// Deletes its folder when it is dropped.
#[derive(Debug)]
pub struct Taken(pub PathBuf);

impl Taken {
    /// `target` is empty, and on the same disk.
    pub fn move_to(self, target: &Path) -> io::Result<()> {
        fs::rename(&self.0, target)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
