//! Where agents connect, over TLS.
//!
//! Whatever a caller sends ends at most its own connection. The operator holds one connection and one report for each
//! pod, and little for a caller that hasn't said who it is.

use std::{io, sync::Arc, time::Duration};

use cultivar_protocol::control::{Down, Hello, MAX_REPORT_BYTES, Up};
use futures::{SinkExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::codec::{Framed, LinesCodec, LinesCodecError};

pub use super::admission::Refusal;
use super::{
    cache::ExperimentKey,
    links::{Links, Outbox},
};
use crate::text::clip;

const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// A stranger gets no more memory than a token and a certificate need.
const GREETING_BYTES: usize = 16 << 10;
/// Further callers wait in the kernel's queue.
const GREETINGS_AT_ONCE: usize = 256;
/// With three probes, a silent peer is dropped after about twenty seconds.
const KEEPALIVE: Duration = Duration::from_secs(5);
const SEND_TIMEOUT: Duration = Duration::from_secs(20);
const PULSE_INTERVAL: Duration = Duration::from_secs(5);
/// As long as a Lease, so that agents leave a frozen leader when another can take over.
const PULSE: Down = Down::Pulse { next_within_ms: 15_000 };
/// A parser's complaint quotes what it was given.
const COMPLAINT_BYTES: usize = 256;

type Lines = Framed<TlsStream<TcpStream>, LinesCodec>;

#[derive(Debug, thiserror::Error)]
enum LinkError {
    #[error("the connection failed: {0}")]
    Io(#[from] io::Error),
    #[error("a message is longer than {0} bytes")]
    TooLong(usize),
    #[error("a message was not understood: {0}")]
    Parse(#[from] serde_json::Error),
    #[error("the first message must be a greeting, and the only one")]
    OutOfTurn,
    #[error("the caller was too slow")]
    Slow(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Whom the agents call: the operator, or a local run.
pub trait Host: Send + Sync + 'static {
    fn links(&self) -> &Links;
    /// The caller's Experiment, and its pod's UID.
    fn identify(&self, hello: &Hello) -> impl Future<Output = Result<(ExperimentKey, String), Refusal>> + Send;
    /// Asks for a pass.
    fn wake(&self, key: &ExperimentKey);
    fn count_refusal(&self) {}
    /// What it gives is kept for as long as the caller stays.
    fn count_caller(&self) -> impl Send {}
}

struct Caller {
    key: ExperimentKey,
    pod: String,
    lines: Lines,
    outbox: Outbox,
}

/// Dropping it closes every connection.
pub async fn serve(operator: Arc<impl Host>, listener: TcpListener, tls: TlsAcceptor) {
    let (mut conversations, lobby) = (JoinSet::new(), Arc::new(Semaphore::new(GREETINGS_AT_ONCE)));
    loop {
        let place = lobby.clone().acquire_owned().await.expect("the semaphore is never closed");
        match listener.accept().await {
            Ok((stream, peer)) => {
                let (operator, tls) = (operator.clone(), tls.clone());
                conversations.spawn(async move {
                    if let Err(error) = converse(&*operator, &tls, stream, place).await {
                        let error = error.to_string();
                        tracing::info!(%peer, error = &*clip(&error, COMPLAINT_BYTES), "closed an agent's connection");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                // Out of descriptors, most likely: a tight loop would not help.
                sleep(Duration::from_secs(1)).await;
            }
        }
        while conversations.try_join_next().is_some() {}
    }
}

async fn converse(
    operator: &impl Host,
    tls: &TlsAcceptor,
    stream: TcpStream,
    place: OwnedSemaphorePermit,
) -> Result<(), LinkError> {
    let greeted = timeout(GREETING_TIMEOUT, greet(operator, tls, stream)).await;
    drop(place);
    let mut caller = greeted.unwrap_or_else(|slow| Err(slow.into())).inspect_err(|_| operator.count_refusal())?;
    let _connected = operator.count_caller();
    operator.wake(&caller.key);
    let outcome = relay(operator, &mut caller).await;
    operator.links().disconnect(&caller.key, &caller.pod, &caller.outbox, Timestamp::now());
    operator.wake(&caller.key);
    if let Err(error @ (LinkError::TooLong(_) | LinkError::Parse(_))) = &outcome {
        // The pod's own log is where its owner will look.
        send(&mut caller.lines, &Down::Refused(clip(&error.to_string(), COMPLAINT_BYTES).into_owned())).await?;
    }
    outcome
}

async fn greet(operator: &impl Host, tls: &TlsAcceptor, stream: TcpStream) -> Result<Caller, LinkError> {
    tune(&stream)?;
    let mut lines = Framed::new(tls.accept(stream).await?, LinesCodec::new_with_max_length(GREETING_BYTES));
    let hello = match receive(&mut lines).await {
        Ok(Some(Up::Hello(hello))) => hello,
        // Not the parser's complaint, which might quote a token.
        Ok(_) | Err(LinkError::Parse(_)) => return Err(LinkError::OutOfTurn),
        Err(error) => return Err(error),
    };
    match operator.identify(&hello).await {
        Ok((key, pod)) => {
            *lines.codec_mut() = LinesCodec::new_with_max_length(MAX_REPORT_BYTES);
            let outbox = operator.links().connect(&key, &pod, hello.version, hello.lead, Timestamp::now());
            Ok(Caller { key, pod, lines, outbox })
        }
        Err(refusal) => {
            send(&mut lines, &Down::Refused(refusal.to_string())).await?;
            Err(refusal.into())
        }
    }
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let socket = SockRef::from(stream);
    socket.set_tcp_user_timeout(Some(SEND_TIMEOUT))?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE).with_retries(3))
}

async fn relay(operator: &impl Host, Caller { key, pod, lines, outbox }: &mut Caller) -> Result<(), LinkError> {
    let mut pulses = interval(PULSE_INTERVAL);
    pulses.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            // What the agent said before it went counts, even if a message for it would fail.
            biased;
            message = receive(lines) => match message? {
                Some(Up::Report(report)) => {
                    operator.links().receive(key, pod, outbox, *report, Timestamp::now());
                    operator.wake(key);
                }
                Some(Up::Hello(_)) => return Err(LinkError::OutOfTurn),
                None => return Ok(()),
            },
            changed = outbox.changed() => {
                if changed.is_err() {
                    return Ok(());
                }
                let message = outbox.borrow_and_update().clone();
                if let Some(message) = message {
                    send(lines, &message).await?;
                }
            }
            _ = pulses.tick() => send(lines, &PULSE).await?,
        }
    }
}

async fn receive(lines: &mut Lines) -> Result<Option<Up>, LinkError> {
    match lines.next().await {
        Some(Ok(line)) => Ok(Some(serde_json::from_str(&line)?)),
        Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Err(LinkError::TooLong(lines.codec().max_length())),
        // An agent just exits, without TLS's farewell.
        Some(Err(LinesCodecError::Io(error))) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error.into()),
        _ => Ok(None),
    }
}

async fn send(lines: &mut Lines, message: &Down) -> Result<(), LinkError> {
    let sent = timeout(SEND_TIMEOUT, lines.send(serde_json::to_string(message)?)).await?;
    Ok(sent.map_err(io::Error::other)?)
}
