//! Files on the pod's own disk. Every failure here is [`Error::Local`].

use std::{
    fs::{self, File},
    io::{self, ErrorKind, IoSlice, Seek, SeekFrom, Write},
    ops::Range,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use nix::fcntl::{FallocateFlags, OFlag, fallocate};

use crate::{Digest, Error, Result, tasks::Caller};

/// How much of a file is in memory at a time, for each transfer.
pub const CHUNK_BYTES: u64 = 512 << 10;

/// Cuts a range into consecutive pieces of at most `length` bytes.
pub fn pieces(range: Range<u64>, length: u64) -> impl Iterator<Item = Range<u64>> {
    let count = (range.end - range.start).div_ceil(length);
    (0..count).map(move |index| range.start + index * length).map(move |start| start..range.end.min(start + length))
}

/// A file to upload. Its size is fixed when it is opened, so one that keeps growing is sent as far as it had got.
pub struct Source {
    file: File,
    path: PathBuf,
    pub size: u64,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = Error::local("read", path);
        // Opening would wait for ever if a named pipe had just taken the file's place.
        let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).map_err(&failed)?;
        let metadata = file.metadata().map_err(&failed)?;
        if !metadata.is_file() {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        Ok(Self { file, path: path.to_owned(), size: metadata.len() })
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(range.end - range.start).expect("a chunk fits in memory")];
        match self.file.read_exact_at(&mut bytes, range.start) {
            Ok(()) => Ok(bytes),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(Error::Local(format!("{} shrank while it was being read", self.path.display())))
            }
            Err(error) => Err(Error::local("read", &self.path)(error)),
        }
    }

    /// Hands the whole file to `consume`, a chunk at a time.
    pub fn read_all(&self, caller: &Caller, mut consume: impl FnMut(&[u8]) -> Result<()>) -> Result<Digest> {
        let mut digest = Digest::default();
        for range in pieces(0..self.size, CHUNK_BYTES) {
            caller.still_waiting()?;
            let chunk = self.read(range)?;
            digest.update(&chunk);
            consume(&chunk)?;
        }
        Ok(digest)
    }
}

/// A file being downloaded, in any order.
pub struct Sink {
    /// The kernel lets one write in at a time too, but has the others spin on cores that the download needs.
    file: Mutex<File>,
    path: PathBuf,
}

impl Sink {
    pub fn create(path: &Path, size: u64) -> Result<Self> {
        let failed = Error::local("write", path);
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent).map_err(&failed)?;
        }
        // A new file rather than a truncated one, which a cancelled download might still be writing to.
        unless_missing(fs::remove_file(path)).map_err(&failed)?;
        let file = File::create_new(path).map_err(&failed)?;
        // Only to make the writes cheaper. Not every file system can, and a full disk shows when they are made.
        let _ = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, size.cast_signed());
        Ok(Self { file: Mutex::new(file), path: path.to_owned() })
    }

    /// Writes the chunks one after the other, from `offset` on.
    pub fn write(&self, offset: u64, chunks: &[impl AsRef<[u8]>]) -> Result<()> {
        let chunks = chunks.iter().map(AsRef::as_ref).filter(|chunk| !chunk.is_empty());
        let mut slices: Vec<_> = chunks.map(IoSlice::new).collect();
        let mut rest = slices.as_mut_slice();
        let failed = Error::local("write", &self.path);
        let mut file = self.file.lock().expect("nothing panics while holding the file");
        file.seek(SeekFrom::Start(offset)).map_err(&failed)?;
        while !rest.is_empty() {
            match file.write_vectored(rest) {
                Ok(0) => return Err(failed(ErrorKind::WriteZero.into())),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(failed(error)),
            }
        }
        Ok(())
    }
}

/// Leaves an empty folder at `path`.
pub fn empty_folder(path: &Path) -> Result<()> {
    unless_missing(fs::remove_dir_all(path))
        .and_then(|_| fs::create_dir_all(path))
        .map_err(Error::local("make an empty folder at", path))
}

/// Turns "there is no such file" into `None`.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
