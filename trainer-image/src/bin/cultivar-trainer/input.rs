//! Which version of a file a trial has read.

use std::{
    io,
    path::{Path, PathBuf},
};

use crc_fast::CrcAlgorithm;

#[derive(Clone)]
pub struct Input {
    pub path: PathBuf,
    pub checksum: String,
}

impl Input {
    pub fn of(path: &Path) -> io::Result<Self> {
        let checksum = crc_fast::checksum_file(CrcAlgorithm::Crc64Nvme, &path.to_string_lossy(), None)?;
        Ok(Self { path: path.to_owned(), checksum: format!("{checksum:016x}") })
    }
}
