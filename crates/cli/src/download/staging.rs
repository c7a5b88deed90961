//! The hidden folder that a download grows in. It gets its name when every file has been checked, or else is deleted.
//!
//! Only new, regular files and folders are made in it, so no path can pass through a link.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    ops::Range,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use crc_fast::{CrcAlgorithm::Crc64Nvme, Digest};
use cultivar_protocol::StoredFile;
use tempfile::TempDir;

const ALGORITHM: &str = "crc64nvme";

pub struct Staging {
    folder: TempDir,
    destination: PathBuf,
    /// The destination is an empty folder already. It may be a mount point or a shell's, so it isn't replaced.
    is_inside: bool,
    /// The file being written.
    open: Option<(File, Digest)>,
}

pub fn stays_inside(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

impl Staging {
    pub fn beside(destination: &Path) -> anyhow::Result<Self> {
        let cannot = || format!("cannot download to {}", destination.display());
        let destination: PathBuf = std::path::absolute(destination).with_context(cannot)?.components().collect();
        let is_inside = match fs::read_dir(&destination).map(|mut entries| entries.next().is_none()) {
            Ok(true) => true,
            Ok(false) => bail!("{}: it is not empty", cannot()),
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            Err(error) => return Err(error).with_context(cannot),
        };
        let parent = if is_inside { &destination } else { destination.parent().with_context(cannot)? };
        fs::create_dir_all(parent).with_context(cannot)?;
        let folder =
            tempfile::Builder::new().prefix(".cultivar-unfinished-").tempdir_in(parent).with_context(cannot)?;
        Ok(Self { folder, destination, is_inside, open: None })
    }

    /// Takes a file's parts in order. The last one's range reaches beyond the file.
    pub fn write(&mut self, listed: &StoredFile, range: &Range<u64>, bytes: &[u8]) -> anyhow::Result<()> {
        let (mut file, mut digest) = match self.open.take() {
            Some(open) => open,
            None => (self.create(listed)?, Digest::new(Crc64Nvme)),
        };
        let is_complete = range.start + bytes.len() as u64 == range.end.min(listed.size);
        ensure!(is_complete, "it no longer has the {} bytes that were saved", listed.size);
        digest.update(bytes);
        file.write_all(bytes)?;
        if range.end <= listed.size {
            self.open = Some((file, digest));
            return Ok(());
        }
        ensure!(listed.checksum.starts_with(ALGORITHM), "its checksum is of a kind that needs a newer plugin");
        ensure!(listed.checksum == format!("{ALGORITHM}:{:016x}", digest.finalize()), "it doesn't match its checksum");
        Ok(())
    }

    fn create(&self, listed: &StoredFile) -> anyhow::Result<File> {
        ensure!(stays_inside(&listed.path), "its path leads out of the folder");
        let path = self.folder.path().join(&listed.path);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if listed.executable { 0o777 } else { 0o666 });
        // Never over another file, as when two names differ in case alone on a disk that ignores it.
        Ok(options.write(true).create_new(true).open(path)?)
    }

    pub fn commit(mut self) -> anyhow::Result<()> {
        let cannot = || format!("cannot move the download to {}", self.destination.display());
        if self.is_inside {
            for entry in fs::read_dir(self.folder.path())?.collect::<Result<Vec<_>, _>>()? {
                fs::rename(entry.path(), self.destination.join(entry.file_name())).with_context(cannot)?;
            }
        } else {
            fs::rename(self.folder.path(), &self.destination).with_context(cannot)?;
            self.folder.disable_cleanup(true);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(path: &str) -> StoredFile {
        StoredFile {
            rank: 0,
            path: path.into(),
            size: 9,
            checksum: "crc64nvme:ae8b14860a799888".into(),
            executable: false,
        }
    }

    fn entries(folder: &Path) -> Vec<String> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[test]
    fn a_folder_new_or_empty_gets_its_files_only_at_the_end() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("empty")).unwrap();
        for name in ["empty", "new/", "deep/er"] {
            let destination = root.path().join(name);
            let mut staging = Staging::beside(&destination).unwrap();
            staging.write(&listed("a/b"), &(0..4), b"1234").unwrap();
            staging.write(&listed("a/b"), &(4..10), b"56789").unwrap();
            assert!(!destination.join("a").exists());
            staging.commit().unwrap();
            assert_eq!(entries(&destination), ["a"]);
            assert_eq!(fs::read(destination.join("a/b")).unwrap(), b"123456789");
            let again = Staging::beside(&destination).err().unwrap().to_string();
            assert!(again.ends_with("it is not empty"), "{again}");
        }
    }

    #[test]
    fn a_wrong_file_or_path_leaves_nothing_behind() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        for (path, content, cause) in [
            ("a", "123456780", "checksum"),
            ("a", "12345678", "9 bytes"),
            ("a", "1234567890", "9 bytes"),
            ("../outside", "123456789", "leads out"),
            ("a/../../outside", "123456789", "leads out"),
            (outside.to_str().unwrap(), "123456789", "leads out"),
            ("", "123456789", "leads out"),
        ] {
            let mut staging = Staging::beside(&root.path().join("model")).unwrap();
            let error = staging.write(&listed(path), &(0..10), content.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{path}: {error}");
            drop(staging);
            assert_eq!(entries(root.path()), [""; 0]);
        }
    }
}
