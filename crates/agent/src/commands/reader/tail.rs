//! The reader's replies that come from logs, which are read while they are written, cut and deleted.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use cultivar_protocol::reader::{Cursor, Reply};
use nix::fcntl::OFlag;

use super::answer::Answer;

/// More than a log holds, unless the program itself has written to the file.
const MAX_READ_BYTES: u64 = 16 << 20;

/// Keeps each log open, because a run's folder is deleted right after its last words.
#[derive(Default)]
pub struct Tails(HashMap<PathBuf, Log>);

struct Log {
    file: File,
    id: String,
}

impl Tails {
    /// What follows the cursor in its file, or once that has been read to its end, the file that is now at `path`.
    pub fn read(&mut self, path: &Path, cursor: Option<&Cursor>) -> io::Result<Answer> {
        // Opened first: once a file is seen to be replaced, nothing more is added to it.
        let present = Log::open(path)?;
        if let Some(held) = self.0.get(path).filter(|held| cursor.is_some_and(|cursor| cursor.file == held.id)) {
            let rest = held.read(cursor)?;
            if !rest.1.is_empty() {
                return Ok(rest);
            }
        }
        self.0.remove(path);
        match present {
            Some(log) => self.0.entry(path.to_owned()).or_insert(log).read(cursor),
            None => Ok((Reply::Missing, Vec::new())),
        }
    }
}

impl Log {
    fn open(path: &Path) -> io::Result<Option<Self>> {
        // The folder is the program's, and opening a named pipe would wait for ever.
        let file = match File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let metadata = file.metadata()?;
        // An inode's number alone is soon given to another file.
        let born = metadata.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let id = format!("{}-{}", metadata.ino(), born.unwrap_or_default().as_nanos());
        Ok(metadata.is_file().then_some(Self { file, id }))
    }

    fn read(&self, cursor: Option<&Cursor>) -> io::Result<Answer> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        let size = file.metadata()?.len();
        let offset = cursor.filter(|at| at.file == self.id && at.offset <= size).map_or(0, |at| at.offset);
        file.seek(SeekFrom::Start(offset))?;
        file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
        // A log that is being restored has its full size before it has its content.
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok((Reply::Log { from: Cursor { file: self.id.clone(), offset }, length: bytes.len() as u64 }, bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use super::*;

    /// Follows one log as the plugin does.
    #[derive(Default)]
    struct Follower(Tails, Option<Cursor>);

    impl Follower {
        fn next(&mut self, path: &Path) -> Option<(u64, String)> {
            let (Reply::Log { from, length }, bytes) = self.0.read(path, self.1.as_ref()).unwrap() else { return None };
            self.1 = Some(Cursor { offset: from.offset + length, file: from.file });
            Some((from.offset, String::from_utf8(bytes).unwrap()))
        }
    }

    #[test]
    fn a_deleted_logs_last_words_come_before_its_successor() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut follower) = (folder.path().join("stdout.log"), Follower::default());
        assert_eq!(follower.next(&path), None);
        let mut log = File::create(&path).unwrap();
        log.write_all(b"one\n").unwrap();
        assert_eq!(follower.next(&path), Some((0, "one\n".into())));
        assert_eq!(follower.next(&path), Some((4, String::new())));

        log.write_all(b"bye\n").unwrap();
        fs::remove_file(&path).unwrap();
        fs::write(&path, "a longer successor\n").unwrap();
        assert_eq!(follower.next(&path), Some((4, "bye\n".into())));
        assert_eq!(follower.next(&path), Some((0, "a longer successor\n".into())));
        fs::remove_file(&path).unwrap();
        assert_eq!(follower.next(&path), None);
    }

    #[test]
    fn the_part_of_a_log_that_is_yet_to_be_restored_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut follower) = (folder.path().join("stdout.log"), Follower::default());
        let mut log = File::create(&path).unwrap();
        log.set_len(8).unwrap();
        log.write_all(b"one\n").unwrap();
        assert_eq!(follower.next(&path), Some((0, "one\n".into())));
        log.write_all(b"two\n").unwrap();
        assert_eq!(follower.next(&path), Some((4, "two\n".into())));
    }
}
