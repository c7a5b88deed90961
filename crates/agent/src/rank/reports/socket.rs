//! Serves a rank's socket. Questions are answered here; reports go to the relay.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use cultivar_model::Metrics;
use cultivar_protocol::process::{Offer, Reply, Request};
use futures::{StreamExt, stream::FuturesUnordered};
use nix::errno::Errno;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::{mpsc, oneshot},
    time::sleep,
};

use super::limits::{self, MAX_REQUEST_BYTES};

/// A request that waits for a verdict.
pub struct Call {
    pub purpose: Purpose,
    pub offer: Option<Offer>,
    pub caller: Caller,
}

pub enum Purpose {
    Report { metrics: Metrics, last: bool },
    Leave,
}

/// A connection, lent out until its call is answered.
pub struct Caller {
    connection: Connection,
    give_back: oneshot::Sender<Connection>,
}

pub struct Connection(BufReader<UnixStream>);

impl Connection {
    /// The next request or why it is refused, or nothing once the process has hung up.
    async fn next(&mut self) -> Option<Result<Request, String>> {
        let (mut line, mut length) = (Vec::new(), 0);
        // A line that is too long is read to its end, or its writer would get a broken pipe in place of the refusal.
        while line.last() != Some(&b'\n') {
            line.clear();
            let read = (&mut self.0).take(MAX_REQUEST_BYTES as u64).read_until(b'\n', &mut line).await;
            length += read.ok().filter(|bytes| *bytes > 0)?;
        }
        if length > MAX_REQUEST_BYTES {
            return Some(Err(format!("a request may have {MAX_REQUEST_BYTES} bytes, and this one has {length}")));
        }
        Some(serde_json::from_slice(&line).map_err(|error| format!("cannot read the request: {error}")))
    }

    /// Tells whether the process was still there.
    pub async fn send(&mut self, reply: &Reply) -> bool {
        let mut line = serde_json::to_vec(reply).expect("a reply has only string keys");
        line.push(b'\n');
        self.0.write_all(&line).await.is_ok()
    }

    /// Whether the process has neither hung up nor spoken out of turn. Asks the kernel, which knows before the runtime.
    pub fn is_waiting(&self) -> bool {
        nix::unistd::read(self.0.get_ref(), &mut [0]) == Err(Errno::EAGAIN)
    }
}

impl Caller {
    /// Has the process write its checkpoint into `dir`. Nothing if it hangs up first.
    pub async fn save_into(&mut self, dir: String) -> Option<Result<(), String>> {
        self.connection.send(&Reply::Save { dir }).await.then_some(())?;
        Some(match self.connection.next().await? {
            Ok(Request::Saved) => Ok(()),
            Ok(Request::SaveFailed { cause }) | Err(cause) => Err(limits::shorten(cause)),
            Ok(_) => Err("the process sent another request in the middle of its save".into()),
        })
    }

    pub async fn answer(mut self, reply: Reply) {
        // A process that has gone needs no answer, and its exit is reported apart.
        if self.connection.send(&reply).await {
            let _ = self.give_back.send(self.connection);
        }
    }
}

/// Where the requests of a run's connections go.
pub struct SocketServer<'a> {
    pub wants_checkpoint: &'a AtomicBool,
    pub calls: mpsc::UnboundedSender<Call>,
    /// Takes the connection that has said `Done`, if processes are kept.
    pub done: Option<mpsc::UnboundedSender<Connection>>,
}

impl SocketServer<'_> {
    pub async fn serve(&self, listener: &UnixListener) -> Infallible {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(_) = connections.next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => connections.push(self.serve_connection(Connection(BufReader::new(stream)))),
                    Err(error) => {
                        // Out of file descriptors, most likely. Trying again at once would only spin.
                        tracing::warn!("cannot accept a connection from the rank: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
    }

    async fn serve_connection(&self, mut connection: Connection) -> Option<Infallible> {
        loop {
            let reply = match connection.next().await? {
                Ok(Request::Report { metrics, offer, last }) => match limits::check(&metrics) {
                    Ok(()) => {
                        connection = self.call(connection, Purpose::Report { metrics, last }, offer).await?;
                        continue;
                    }
                    Err(cause) => Reply::Refused(cause),
                },
                Ok(Request::SaveAndLeave { offer }) => {
                    connection = self.call(connection, Purpose::Leave, Some(offer)).await?;
                    continue;
                }
                Ok(Request::WantsCheckpoint) => Reply::WantsCheckpoint(self.wants_checkpoint.load(Ordering::Relaxed)),
                Ok(Request::Done) => {
                    match &self.done {
                        Some(done) => drop(done.send(connection)),
                        None => _ = connection.send(&Reply::Exit).await,
                    }
                    return None;
                }
                Ok(Request::Saved | Request::SaveFailed { .. }) => Reply::Refused("no save was asked for".into()),
                Err(cause) => Reply::Refused(limits::shorten(cause)),
            };
            connection.send(&reply).await.then_some(())?;
        }
    }

    /// Lends the connection to the relay.
    async fn call(&self, connection: Connection, purpose: Purpose, offer: Option<Offer>) -> Option<Connection> {
        let (give_back, returned) = oneshot::channel();
        self.calls.send(Call { purpose, offer, caller: Caller { connection, give_back } }).ok()?;
        returned.await.ok()
    }
}
