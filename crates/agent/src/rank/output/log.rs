//! Where the sink writes: the pod's log, and the two in a rank's output folder.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    path::Path,
};

use cultivar_protocol::reader::{CUT_MARK, Stream};

/// A log that has reached this size loses its older half.
const MAX_LOG_BYTES: u64 = 8 << 20;

/// Whether a path within the output folder is one of the logs written here.
pub fn is_log(path: &Path) -> bool {
    path.to_str().is_some_and(cultivar_storage::artifacts::is_log)
}

/// Under the stream's lock, so that no other seat's bytes come between.
pub fn echo(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    match stream {
        Stream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(bytes),
    }
}

pub fn store(stream: Stream, folder: &Path, bytes: &[u8]) -> io::Result<()> {
    append(&folder.join(stream.file_name()), bytes, MAX_LOG_BYTES)
}

/// Opens the log each time, because the folder is the rank's and it may delete the file.
fn append(log: &Path, chunk: &[u8], max_bytes: u64) -> io::Result<()> {
    if fs::metadata(log).is_ok_and(|metadata| metadata.len() >= max_bytes) {
        // Into a new file, since an upload may be reading the old one.
        let mut old = File::open(log)?;
        old.seek(SeekFrom::End(-(max_bytes / 2).cast_signed()))?;
        fs::remove_file(log)?;
        io::copy(&mut io::Read::chain(CUT_MARK, old), &mut File::create(log)?)?;
    }
    OpenOptions::new().create(true).append(true).open(log)?.write_all(chunk)
}

#[cfg(test)]
mod tests {
    use cultivar_storage::artifacts::STDOUT_LOG;

    use super::*;

    #[test]
    fn a_long_log_keeps_its_newest_output_and_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join(STDOUT_LOG);
        let lines: Vec<_> = (0..1000).map(|step| format!("step {step}\n")).collect();
        for line in &lines {
            append(&log, line.as_bytes(), 200).unwrap();
        }
        let content = fs::read(log).unwrap();
        let kept = content.strip_prefix(CUT_MARK).unwrap();
        assert!((100..200).contains(&kept.len()) && lines.concat().as_bytes().ends_with(kept));
    }
}
