//! Copies a process's stdout and stderr to the pod's log and to its trial's output folder, remembers how they ended, and
//! picks out the reports that are printed.

pub mod printed;
pub mod secrets;

mod destination;
mod lines;
mod log;
mod sink;

use std::{io, os::fd::OwnedFd};

use cultivar_protocol::reader::Stream;
use tokio::{
    net::unix::pipe,
    sync::{mpsc, oneshot},
};

pub use self::{
    destination::{Destination, Heard, Printed},
    log::is_log,
};
use self::{secrets::Mask, sink::Sink};

const TAIL_BYTES: usize = 2048;
const CHUNK_BYTES: usize = 32 << 10;
/// The most that a pipe can be made to hold without privileges.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// Never waits for the pipes to close, because a process that the rank left behind may hold them for ever.
pub struct Output {
    tees: [mpsc::UnboundedSender<(Request, oneshot::Sender<String>)>; 2],
}

/// Each is carried out once everything written so far has been passed on, and is answered with the tail.
#[derive(Clone)]
enum Request {
    Tail,
    Redirect(Option<Destination>),
    Close,
}

impl Output {
    pub fn start(stdout: OwnedFd, stderr: OwnedFd, destination: Destination) -> io::Result<Self> {
        let tee = |pipe, stream, destination| -> io::Result<_> {
            let (sender, requests) = mpsc::unbounded_channel();
            tokio::spawn(copy(pipe::Receiver::from_owned_fd(pipe)?, Sink::new(stream, destination), requests));
            Ok(sender)
        };
        Ok(Self {
            tees: [tee(stdout, Stream::Stdout, destination.clone())?, tee(stderr, Stream::Stderr, destination)?],
        })
    }

    /// The end of what this trial has written. No later line is a report.
    pub async fn tails(&self) -> Tails {
        self.ask(Request::Tail).await
    }

    /// Completes the present trial's logs. Between trials, output goes to the pod's log alone.
    pub async fn redirect(&self, destination: Option<Destination>) {
        self.ask(Request::Redirect(destination)).await;
    }

    /// Returns once the logs hold everything written so far, and will change no more.
    pub async fn close(&self) {
        self.ask(Request::Close).await;
    }

    async fn ask(&self, request: Request) -> Tails {
        let [stdout, stderr] = self.tees.each_ref().map(|tee| {
            let (answer, tail) = oneshot::channel();
            let _ = tee.send((request.clone(), answer));
            tail
        });
        Tails { stdout: stdout.await.unwrap_or_default(), stderr: stderr.await.unwrap_or_default() }
    }
}

pub struct Tails {
    pub stdout: String,
    pub stderr: String,
}

impl Tails {
    /// Stderr comes last and gets most of the room: a buffered stdout is flushed at exit, after the error that matters.
    pub fn join(&self) -> String {
        let end =
            |text: &'_ str, bytes: usize| text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned();
        let (stdout, stderr) = (self.stdout.trim_end(), self.stderr.trim_end());
        let stderr = end(stderr, TAIL_BYTES - 1 - stdout.len().min(TAIL_BYTES / 4));
        let stdout = end(stdout, TAIL_BYTES - 1 - stderr.len());
        format!("{stdout}\n{stderr}").trim_matches('\n').to_owned()
    }
}

/// Text from a process, or about one, without the values of the pod's Secrets.
pub fn masked(text: &str) -> String {
    Mask::default().text(text)
}

async fn copy(
    pipe: pipe::Receiver,
    mut sink: Sink,
    mut requests: mpsc::UnboundedReceiver<(Request, oneshot::Sender<String>)>,
) {
    let mut open = true;
    loop {
        tokio::select! {
            _ = pipe.readable(), if open => match read_chunk(|buffer| pipe.try_read(buffer)) {
                Ok(chunk) if !chunk.is_empty() => sink.write(&chunk).await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => open = false,
            },
            request = requests.recv() => {
                // Straight from the kernel, since the runtime may not have noticed the last bytes yet. Bounded,
                // since a process may still be writing.
                let mut drained = 0;
                while open
                    && drained < MAX_PIPE_BYTES
                    && let Ok(chunk) = read_chunk(|buffer| Ok(nix::unistd::read(&pipe, buffer)?))
                    && !chunk.is_empty()
                {
                    sink.write(&chunk).await;
                    drained += chunk.len();
                }
                sink.flush().await;
                let Some((request, answer)) = request else { return };
                let _ = answer.send(sink.tail());
                match request {
                    Request::Tail => {}
                    Request::Redirect(destination) => sink.redirect(destination),
                    Request::Close => return,
                }
            }
        }
    }
}

/// One buffer serves every pipe, so that a quiet process costs no memory.
fn read_chunk(read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<Vec<u8>> {
    thread_local!(static BUFFER: std::cell::RefCell<Vec<u8>> = vec![0; CHUNK_BYTES].into());
    BUFFER.with_borrow_mut(|buffer| read(buffer).map(|length| buffer[..length].to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join(stdout: &str, stderr: &str) -> String {
        Tails { stdout: stdout.into(), stderr: stderr.into() }.join()
    }

    #[test]
    fn neither_stream_pushes_the_other_out_of_the_tail() {
        let noise = "é".repeat(TAIL_BYTES);
        let tail = join(&format!("{noise}last step\n"), &format!("{noise}KeyError\n"));
        assert!(tail.len() <= TAIL_BYTES && tail.contains("last step\n") && tail.ends_with("KeyError"), "{tail}");
    }

    #[test]
    fn one_stream_alone_gets_the_whole_tail() {
        assert_eq!(join("", "error\n"), "error");
        assert_eq!(join(&"x".repeat(5000), "").len(), TAIL_BYTES - 1);
    }
}
