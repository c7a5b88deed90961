//! Every pod but the first: finds its lead, and relays between it and the runners.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use cultivar_protocol::{
    control::{Down, LeadAddress},
    peer::{Command, Event, Join, Seat},
    pod::Setup,
};
use serde::Serialize;
use tokio::{
    net::TcpStream,
    sync::{mpsc, watch},
    time::{sleep, timeout},
};

use crate::{
    links::{
        operator,
        wire::{self, Reader, Writer},
    },
    rank::{Pod, StopReason, seats},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

#[derive(Serialize)]
#[serde(untagged)]
enum ToLead {
    Join(Join),
    Event(Seat, Event),
}

type ForSeat = (Seat, Command);

/// The latest address outlives the operator's connection, so a follower can join again without the operator.
type Addresses = watch::Receiver<Option<LeadAddress>>;

/// Returns when the pod may exit.
pub async fn run(pod: &Arc<Pod>) {
    let (latest, addresses) = watch::channel(None);
    tokio::select! {
        never = listen_to_operator(&pod.setup, latest) => match never {},
        () = follow(pod, addresses) => {}
    }
}

async fn listen_to_operator(setup: &Setup, latest: watch::Sender<Option<LeadAddress>>) -> Infallible {
    loop {
        let (mut reader, _writer) = operator::connect(setup, None).await;
        while let Ok(Some(message)) = reader.next().await {
            match message {
                Down::Lead(lead) => {
                    latest.send_if_modified(|known| known.replace(lead) != *known);
                }
                Down::Refused(reason) => tracing::warn!("the operator refused this pod: {reason}"),
                Down::Orders(_) | Down::Pulse { .. } => {}
            }
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn follow(pod: &Arc<Pod>, mut addresses: Addresses) {
    let mut pause = Duration::ZERO;
    loop {
        let (reader, writer) = tokio::select! {
            biased;
            () = pod.terminating.cancelled() => return,
            link = join(pod, &mut addresses, pause) => link,
        };
        let (commands, runner_commands) = mpsc::unbounded_channel();
        let (runner_events, events) = mpsc::unbounded_channel();
        let relay = async {
            tokio::select! {
                result = relay_commands(reader, commands) => result,
                result = relay_events(events, writer) => result,
                // A lead that died with its node closes nothing, so its successor is the first sign.
                _ = addresses.changed() => Err(io::Error::other("another lead has taken its place")),
            }
        };
        match tokio::join!(seats::run(pod, runner_commands, runner_events), relay) {
            (StopReason::Released, _) => return,
            (StopReason::LeadLost, Ok(())) => tracing::info!("the lead closed the connection"),
            (StopReason::LeadLost, Err(error)) => tracing::warn!("lost the lead: {error}"),
        }
        pause = RECONNECT_PAUSE;
    }
}

/// Tries the latest address until it answers. A new address cuts short both the pause and the try.
async fn join(pod: &Pod, addresses: &mut Addresses, mut pause: Duration) -> (Reader<ForSeat>, Writer<ToLead>) {
    let mut logged = false;
    loop {
        let lead = addresses.borrow_and_update().clone();
        let attempt = async {
            let Some(lead) = lead else { return std::future::pending().await };
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let connect = async { wire::secure(TcpStream::connect(lead.address).await?, &lead.certificate).await };
            let (reader, mut writer) = timeout(CONNECT_TIMEOUT, connect).await??;
            writer.send(&ToLead::Join(Join { key: lead.key, index: pod.setup.index, host: pod.host })).await?;
            io::Result::Ok((reader, writer))
        };
        pause = tokio::select! {
            _ = addresses.changed() => Duration::ZERO,
            result = attempt => match result {
                Ok(link) => return link,
                Err(error) => {
                    if !std::mem::replace(&mut logged, true) {
                        tracing::warn!("cannot reach the lead, still trying: {error}");
                    }
                    RECONNECT_PAUSE
                }
            },
        };
    }
}

async fn relay_commands(mut reader: Reader<ForSeat>, commands: mpsc::UnboundedSender<ForSeat>) -> io::Result<()> {
    while let Some(command) = reader.next().await? {
        // A runner that has returned also ends the relay of events.
        let _ = commands.send(command);
    }
    Ok(())
}

async fn relay_events(
    mut events: mpsc::UnboundedReceiver<(Seat, Event)>,
    mut writer: Writer<ToLead>,
) -> io::Result<()> {
    while let Some((seat, event)) = events.recv().await {
        writer.send(&ToLead::Event(seat, event)).await?;
    }
    Ok(())
}
