//! Copies a rank's stdout and stderr to the pod's log and to its output folder, and remembers how they ended.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use cultivar_storage::artifacts::{STDERR_LOG, STDOUT_LOG};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    sync::{mpsc, oneshot},
    task::{JoinHandle, spawn_blocking},
};

/// A log that has reached this size loses its older half.
const MAX_LOG_BYTES: u64 = 8 << 20;
const CUT_MARK: &[u8] = b"[cultivar: earlier output was cut]\n";
const TAIL_BYTES: usize = 2048;
const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can be made to hold without privileges.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// Whether a path within the output folder is one of the logs written here.
pub fn is_log(path: &Path) -> bool {
    matches!(path.to_str(), Some(STDOUT_LOG | STDERR_LOG))
}

/// Never waits for the pipes to close, because a process that the rank left behind may hold them for ever.
pub struct Output {
    stdout: Tee,
    stderr: Tee,
}

impl Output {
    pub fn start(stdout: OwnedFd, stderr: OwnedFd, folder: &Path) -> io::Result<Self> {
        Ok(Self {
            stdout: Tee::start(stdout, folder.join(STDOUT_LOG), |chunk| {
                io::stdout().write_all(chunk).and_then(|()| io::stdout().flush())
            })?,
            stderr: Tee::start(stderr, folder.join(STDERR_LOG), |chunk| io::stderr().write_all(chunk))?,
        })
    }

    /// The end of everything written so far.
    pub async fn tail(&self) -> String {
        let (stdout, stderr) = tokio::join!(self.stdout.tail(), self.stderr.tail());
        join_tails(&String::from_utf8_lossy(&stdout), &String::from_utf8_lossy(&stderr))
    }

    /// Returns once the logs hold everything written so far, and will change no more.
    pub async fn close(self) {
        tokio::join!(self.stdout.close(), self.stderr.close());
    }
}

/// Stderr comes last and gets most of the room: a buffered stdout is flushed at exit, after the error that matters.
fn join_tails(stdout: &str, stderr: &str) -> String {
    let end =
        |text: &'_ str, bytes: usize| text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned();
    let (stdout, stderr) = (stdout.trim_end(), stderr.trim_end());
    let stderr = end(stderr, TAIL_BYTES - 1 - stdout.len().min(TAIL_BYTES / 4));
    let stdout = end(stdout, TAIL_BYTES - 1 - stderr.len());
    format!("{stdout}\n{stderr}").trim_matches('\n').to_owned()
}

type Echo = fn(&[u8]) -> io::Result<()>;

struct Tee {
    tail_requests: mpsc::UnboundedSender<oneshot::Sender<Vec<u8>>>,
    task: JoinHandle<()>,
}

impl Tee {
    fn start(pipe: OwnedFd, log: PathBuf, echo: Echo) -> io::Result<Self> {
        let (tail_requests, requests) = mpsc::unbounded_channel();
        let sink = Sink { log, echo, tail: Vec::new(), warned: false };
        Ok(Self { tail_requests, task: tokio::spawn(copy(pipe::Receiver::from_owned_fd(pipe)?, sink, requests)) })
    }

    async fn tail(&self) -> Vec<u8> {
        let (request, tail) = oneshot::channel();
        let _ = self.tail_requests.send(request);
        tail.await.unwrap_or_default()
    }

    async fn close(self) {
        drop(self.tail_requests);
        let _ = self.task.await;
    }
}

async fn copy(
    mut pipe: pipe::Receiver,
    mut sink: Sink,
    mut tail_requests: mpsc::UnboundedReceiver<oneshot::Sender<Vec<u8>>>,
) {
    let mut buffer = vec![0; CHUNK_BYTES];
    let mut open = true;
    loop {
        tokio::select! {
            read = pipe.read(&mut buffer), if open => match read {
                Ok(length @ 1..) => sink.write(&buffer[..length]).await,
                _ => open = false,
            },
            request = tail_requests.recv() => {
                // Straight from the kernel, since the runtime may not have noticed the last bytes yet. Bounded,
                // since a process may still be writing.
                let mut drained = 0;
                while drained < MAX_PIPE_BYTES && let Ok(length @ 1..) = nix::unistd::read(&pipe, &mut buffer) {
                    sink.write(&buffer[..length]).await;
                    drained += length;
                }
                let Some(request) = request else { return };
                let _ = request.send(sink.tail.clone());
            }
        }
    }
}

struct Sink {
    log: PathBuf,
    echo: Echo,
    tail: Vec<u8>,
    warned: bool,
}

impl Sink {
    async fn write(&mut self, chunk: &[u8]) {
        self.tail.extend_from_slice(&chunk[chunk.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        let (log, echo, chunk) = (self.log.clone(), self.echo, chunk.to_vec());
        let written = spawn_blocking(move || echo(&chunk).and(append(&log, &chunk, MAX_LOG_BYTES))).await;
        if let Ok(Err(error)) = written
            && !std::mem::replace(&mut self.warned, true)
        {
            tracing::warn!("some of the output for {} is lost: {error}", self.log.display());
        }
    }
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

    #[test]
    fn neither_stream_pushes_the_other_out_of_the_tail() {
        let noise = "é".repeat(TAIL_BYTES);
        let tail = join_tails(&format!("{noise}last step\n"), &format!("{noise}KeyError\n"));
        assert!(tail.len() <= TAIL_BYTES && tail.contains("last step\n") && tail.ends_with("KeyError"), "{tail}");
    }

    #[test]
    fn one_stream_alone_gets_the_whole_tail() {
        assert_eq!(join_tails("", "error\n"), "error");
        assert_eq!(join_tails(&"x".repeat(5000), "").len(), TAIL_BYTES - 1);
    }
}
