//! The lead's end of the connections to the group's other pods: their events in, the machine's commands out.

use std::{collections::HashMap, io, net::IpAddr, time::Duration};

use cultivar_lead::effects::Input;
use cultivar_protocol::{
    control::LeadAddress,
    peer::{Command, Event, Join, Seat},
    pod::Shape,
};
use cultivar_tls::Credentials;
use subtle::ConstantTimeEq;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::task::AbortOnDropHandle;

use crate::links::wire;

/// What a caller may cost before it has shown the key.
const JOIN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_JOIN_BYTES: u64 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type Commands = mpsc::UnboundedSender<(Seat, Command)>;

pub struct Followers {
    shape: Shape,
    messages: mpsc::UnboundedReceiver<Message>,
    /// By pod. Dropping a sender closes its connection.
    links: HashMap<u32, (ConnectionId, Commands)>,
    _listener: AbortOnDropHandle<()>,
}

type ConnectionId = u64;

struct Message {
    connection: ConnectionId,
    pod: u32,
    body: Body,
}

enum Body {
    Joined(IpAddr, Commands),
    Event(Seat, Event),
    Closed,
}

/// Admits the followers that call, and serves each in a task of its own.
#[derive(Clone)]
struct Acceptor {
    tls: TlsAcceptor,
    key: String,
    shape: Shape,
    messages: mpsc::UnboundedSender<Message>,
}

impl Followers {
    pub async fn listen(host: IpAddr, shape: Shape) -> io::Result<(Self, LeadAddress)> {
        let listener = TcpListener::bind((host, 0)).await?;
        let (credentials, key) = (Credentials::generate(), hex::encode(rand::random::<[u8; 24]>()));
        let tls = credentials.server().map_err(io::Error::other)?.into();
        let address = LeadAddress { address: listener.local_addr()?, key, certificate: credentials.certificate };
        let (sender, messages) = mpsc::unbounded_channel();
        let acceptor = Acceptor { tls, key: address.key.clone(), shape, messages: sender };
        let listener = AbortOnDropHandle::new(tokio::spawn(acceptor.accept_all(listener)));
        Ok((Self { shape, messages, links: HashMap::new(), _listener: listener }, address))
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Input {
        loop {
            let Message { connection, pod, body } = self.messages.recv().await.expect("the listener keeps a sender");
            let current = self.links.get(&pod).is_some_and(|(current, _)| *current == connection);
            match body {
                Body::Joined(host, commands) => {
                    self.links.insert(pod, (connection, commands));
                    return Input::Joined { pod, host };
                }
                Body::Event(seat, event) if current => return Input::Event { seat, event },
                Body::Closed if current => {
                    self.links.remove(&pod);
                    return Input::Lost { pod };
                }
                // From a pod whose place another has taken.
                Body::Event(..) | Body::Closed => {}
            }
        }
    }

    /// A command for a pod that has gone is dropped, and the news of its loss is on its way.
    pub fn send(&self, seat: Seat, command: Command) {
        if let Some((_, commands)) = self.links.get(&self.shape.pod_of(seat.rank)) {
            let _ = commands.send((seat, command));
        }
    }
}

impl Acceptor {
    async fn accept_all(self, listener: TcpListener) {
        for connection in 0.. {
            match listener.accept().await {
                Ok((stream, caller)) => {
                    let acceptor = self.clone();
                    tokio::spawn(async move {
                        if let Err(error) = acceptor.serve(connection, stream).await {
                            tracing::warn!("dropped the connection from {caller}: {error}");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a follower: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn serve(&self, connection: ConnectionId, stream: TcpStream) -> io::Result<()> {
        wire::tune(&stream);
        let (stream, join) = timeout(JOIN_TIMEOUT, self.admit(stream)).await??;
        let tell = |body| drop(self.messages.send(Message { connection, pod: join.index, body }));
        let (mut reader, mut writer) = wire::split::<(Seat, Event), (Seat, Command)>(stream);
        let (sender, mut commands) = mpsc::unbounded_channel();
        tell(Body::Joined(join.host, sender));
        let receive = async {
            while let Some((seat, event)) = reader.next().await? {
                if seat.slot >= self.shape.slots || self.shape.pod_of(seat.rank) != join.index {
                    return Err(io::Error::other(format!("pod {} has no {seat:?}", join.index)));
                }
                tell(Body::Event(seat, event));
            }
            Ok(())
        };
        let transmit = async {
            while let Some(command) = commands.recv().await {
                writer.send(&command).await?;
            }
            Ok(())
        };
        let result = tokio::select! {
            // What the pod said before it went counts, even if a command for it has already failed.
            biased;
            result = receive => result,
            result = transmit => result,
        };
        tell(Body::Closed);
        result
    }

    async fn admit(&self, stream: TcpStream) -> io::Result<(BufReader<TlsStream<TcpStream>>, Join)> {
        let (mut stream, mut line) = (BufReader::new(self.tls.accept(stream).await?), Vec::new());
        (&mut stream).take(MAX_JOIN_BYTES).read_until(b'\n', &mut line).await?;
        let join: Join = serde_json::from_slice(&line)?;
        if !bool::from(join.key.as_bytes().ct_eq(self.key.as_bytes())) {
            return Err(io::Error::other("it has the wrong key"));
        }
        let replicas = self.shape.replicas;
        if !(1..replicas).contains(&join.index) {
            return Err(io::Error::other(format!("a group of {replicas} has no follower {}", join.index)));
        }
        Ok((stream, join))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const HOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    async fn join(lead: &LeadAddress, key: &str, index: u32) -> (wire::Reader<(Seat, Command)>, wire::Writer<Join>) {
        let stream = TcpStream::connect(lead.address).await.unwrap();
        let (reader, mut writer) = wire::secure(stream, &lead.certificate).await.unwrap();
        writer.send(&Join { key: key.to_owned(), index, host: HOST }).await.unwrap();
        (reader, writer)
    }

    #[tokio::test]
    async fn only_a_follower_with_tls_the_key_and_a_place_in_the_group_joins() {
        let (mut followers, lead) = Followers::listen(HOST, Shape { replicas: 3, ..Shape::SINGLE }).await.unwrap();
        for (key, index) in [("wrong", 1), ("", 1), (lead.key.as_str(), 0), (lead.key.as_str(), 3)] {
            let (mut reader, _writer) = join(&lead, key, index).await;
            assert_eq!(reader.next().await.unwrap(), None);
        }
        let (mut reader, mut clear) = wire::split::<(), Join>(TcpStream::connect(lead.address).await.unwrap());
        clear.send(&Join { key: lead.key.clone(), index: 1, host: HOST }).await.unwrap();
        assert!(reader.next().await.is_err(), "the answer is a TLS alert");
        let _link = join(&lead, &lead.key, 2).await;
        assert!(matches!(followers.next().await, Input::Joined { pod: 2, .. }));
    }

    #[tokio::test]
    async fn a_pod_that_joins_again_shuts_out_its_old_connection() {
        let (mut followers, lead) = Followers::listen(HOST, Shape { replicas: 2, ..Shape::SINGLE }).await.unwrap();
        let (mut old, _old_writer) = join(&lead, &lead.key, 1).await;
        followers.next().await;
        let (mut new, new_writer) = join(&lead, &lead.key, 1).await;
        assert!(matches!(followers.next().await, Input::Joined { pod: 1, .. }));
        assert_eq!(old.next().await.unwrap(), None);

        let seat = Seat { slot: 0, rank: 1 };
        followers.send(seat, Command::Kill);
        assert_eq!(new.next().await.unwrap(), Some((seat, Command::Kill)));
        drop((new, new_writer));
        assert!(matches!(followers.next().await, Input::Lost { pod: 1 }));
    }
}
