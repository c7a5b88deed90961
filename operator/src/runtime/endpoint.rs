//! Where agents connect.
//!
//! An agent proves which pod it is with a token bound to that pod, and can then speak for that pod alone.

use std::{sync::Arc, time::Duration};

use cultivar_protocol::{
    MAX_LINE_BYTES,
    control::{Down, Hello, Up},
    pod::TOKEN_AUDIENCE,
};
use futures::{SinkExt, StreamExt};
use k8s_openapi::{
    api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    jiff::Timestamp,
};
use kube::{Api, api::PostParams};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_util::codec::{Framed, LinesCodec, LinesCodecError};

use super::{Operator, cache::Family, links::Outbox};
use crate::view::PodExt;

const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// A stranger gets no more memory than a token needs.
const GREETING_BYTES: usize = 16 << 10;
/// With three probes, a silent peer is dropped after about twenty seconds.
const KEEPALIVE: Duration = Duration::from_secs(5);
const UNACKNOWLEDGED_DATA_TIMEOUT: Duration = Duration::from_secs(20);

type Lines = Framed<TcpStream, LinesCodec>;

#[derive(Debug, thiserror::Error)]
enum LinkError {
    #[error("the connection failed: {0}")]
    Io(#[from] LinesCodecError),
    #[error("a message was not understood: {0}")]
    Parse(#[from] serde_json::Error),
    #[error("the first message must be a greeting, and the only one")]
    OutOfTurn,
    #[error("the token could not be checked: {0}")]
    Review(#[from] Box<kube::Error>),
    #[error("the token is not that of a worker pod")]
    Stranger,
}

pub async fn serve(operator: Arc<Operator>, listener: TcpListener) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let operator = operator.clone();
                tokio::spawn(async move {
                    if let Err(error) = converse(&operator, stream).await {
                        tracing::info!(%peer, %error, "closed an agent's connection");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                // Out of descriptors, most likely: a tight loop would not help.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn converse(operator: &Operator, stream: TcpStream) -> Result<(), LinkError> {
    tune(&stream).map_err(LinesCodecError::Io)?;
    let mut lines = Framed::new(stream, LinesCodec::new_with_max_length(GREETING_BYTES));
    let hello = match timeout(GREETING_TIMEOUT, receive(&mut lines)).await.unwrap_or(Ok(None))? {
        Some(Up::Hello(hello)) => hello,
        Some(Up::Report(_)) => return Err(LinkError::OutOfTurn),
        // The kubelet's probe.
        None => return Ok(()),
    };
    let (family, pod) = match identify(operator, &hello).await {
        Ok(identity) => identity,
        Err(error) => {
            send(&mut lines, &Down::Refused(error.to_string())).await?;
            return Err(error);
        }
    };
    *lines.codec_mut() = LinesCodec::new_with_max_length(MAX_LINE_BYTES);
    let mut outbox = operator.memory.links.connect(&family, &pod, hello.lead, Timestamp::now());
    operator.wake(&family);
    let outcome = relay(operator, &family, &pod, &mut lines, &mut outbox).await;
    operator.memory.links.disconnect(&family, &pod, &outbox, Timestamp::now());
    operator.wake(&family);
    outcome
}

fn tune(stream: &TcpStream) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let socket = SockRef::from(stream);
    socket.set_tcp_user_timeout(Some(UNACKNOWLEDGED_DATA_TIMEOUT))?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE).with_retries(3))
}

async fn relay(
    operator: &Operator,
    family: &Family,
    pod: &str,
    lines: &mut Lines,
    outbox: &mut Outbox,
) -> Result<(), LinkError> {
    loop {
        tokio::select! {
            message = receive(lines) => match message? {
                Some(Up::Report(report)) => {
                    operator.memory.links.receive(family, pod, outbox, *report, Timestamp::now());
                    operator.wake(family);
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
        }
    }
}

async fn receive(lines: &mut Lines) -> Result<Option<Up>, LinkError> {
    let Some(line) = lines.next().await else { return Ok(None) };
    Ok(Some(serde_json::from_str(&line?)?))
}

async fn send(lines: &mut Lines, message: &Down) -> Result<(), LinkError> {
    Ok(lines.send(serde_json::to_string(message)?).await?)
}

/// The family and UID of the worker pod that the token is bound to.
async fn identify(operator: &Operator, hello: &Hello) -> Result<(Family, String), LinkError> {
    let spec = TokenReviewSpec { audiences: Some(vec![TOKEN_AUDIENCE.to_owned()]), token: hello.token.clone() };
    let review = TokenReview { spec, ..TokenReview::default() };
    let review = Api::all(operator.client.clone()).create(&PostParams::default(), &review).await.map_err(Box::new)?;
    let user = review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
    user.and_then(|user| worker_pod_of(operator, &user)).ok_or(LinkError::Stranger)
}

fn worker_pod_of(operator: &Operator, user: &UserInfo) -> Option<(Family, String)> {
    let (namespace, _) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let claim = |name: &str| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{name}"))?.first();
    let uid = claim("pod-uid")?;
    let pod = operator.memory.pods.get(namespace, claim("pod-name")?).filter(|pod| pod.id() == uid)?;
    Some((operator.memory.pods.family_of(&pod)?, uid.clone()))
}
