//! Serves a rank's socket. Questions are answered here; reports go to the desk.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use cultivar_protocol::{
    Metrics,
    process::{Offer, Reply, Request},
};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::{mpsc, oneshot},
    time::sleep,
};

use crate::wire::{self, Reader, Writer};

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
    link: Link,
    give_back: oneshot::Sender<Link>,
}

type Link = (Reader<Request>, Writer<Reply>);

impl Caller {
    /// Has the process write its checkpoint into `dir`. Nothing if it hangs up first.
    pub async fn save_into(&mut self, dir: String) -> Option<Result<(), String>> {
        let (reader, writer) = &mut self.link;
        writer.send(&Reply::Save { dir }).await.ok()?;
        Some(match reader.next().await.ok()?? {
            Request::Saved => Ok(()),
            Request::SaveFailed { cause } => Err(cause),
            _ => Err("the process sent another request in the middle of its save".into()),
        })
    }

    pub async fn answer(mut self, reply: Reply) {
        // A process that has gone needs no answer, and its exit is reported apart.
        if self.link.1.send(&reply).await.is_ok() {
            let _ = self.give_back.send(self.link);
        }
    }
}

pub async fn serve(
    listener: &UnixListener,
    wants_checkpoint: &AtomicBool,
    calls: mpsc::UnboundedSender<Call>,
) -> Infallible {
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(_) = connections.next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => connections.push(converse(stream, wants_checkpoint, &calls)),
                Err(error) => {
                    // Out of file descriptors, most likely. Trying again at once would only spin.
                    tracing::warn!("cannot accept a connection from the rank: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
}

async fn converse(
    stream: UnixStream,
    wants_checkpoint: &AtomicBool,
    calls: &mpsc::UnboundedSender<Call>,
) -> Option<Infallible> {
    let mut link: Link = wire::split(stream);
    loop {
        let (purpose, offer) = match link.0.next().await.transpose()? {
            Ok(Request::Report { metrics, offer, last }) => (Purpose::Report { metrics, last }, offer),
            Ok(Request::SaveAndLeave { offer }) => (Purpose::Leave, Some(offer)),
            Ok(Request::WantsCheckpoint) => {
                link.1.send(&Reply::WantsCheckpoint(wants_checkpoint.load(Ordering::Relaxed))).await.ok()?;
                continue;
            }
            Ok(Request::Done) => {
                link.1.send(&Reply::Exit).await.ok()?;
                return None;
            }
            Ok(Request::Saved | Request::SaveFailed { .. }) => {
                link.1.send(&Reply::Refused("no save was asked for".into())).await.ok()?;
                continue;
            }
            Err(error) => {
                link.1.send(&Reply::Refused(format!("cannot read the request: {error}"))).await.ok()?;
                return None;
            }
        };
        let (give_back, returned) = oneshot::channel();
        calls.send(Call { purpose, offer, caller: Caller { link, give_back } }).ok()?;
        link = returned.await.ok()?;
    }
}
