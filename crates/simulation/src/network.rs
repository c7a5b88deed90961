//! Connections: ordered and reliable until they break, which each end finds out in its own time.

use std::ops::Range;

use crate::{
    worker::PodId,
    world::{Millis, World},
};

pub type ConnectionId = usize;

pub struct Connection {
    pub client: PodId,
    /// A lead, or else the operator.
    pub server: Option<PodId>,
    state: State,
    /// When the last message arrives, by the end that it goes to.
    last_arrival: [Millis; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// What is under way still arrives.
    Closed,
    Severed,
}

#[derive(Clone, Copy)]
pub enum End {
    Client,
    Server,
}

impl World {
    pub fn connect(&mut self, client: PodId, server: Option<PodId>) -> ConnectionId {
        self.connections.push(Connection { client, server, state: State::Open, last_arrival: [0; 2] });
        self.connections.len() - 1
    }

    pub fn open_connections(&self, select: impl Fn(&Connection) -> bool) -> Vec<ConnectionId> {
        let open = |id: &usize| self.connections[*id].state == State::Open && select(&self.connections[*id]);
        (0..self.connections.len()).filter(open).collect()
    }

    pub fn connections_of(&self, pod: PodId) -> Vec<ConnectionId> {
        self.open_connections(|connection| connection.client == pod || connection.server == Some(pod))
    }

    pub fn send(&mut self, id: ConnectionId, to: End, arrive: impl FnOnce(&mut Self) + 'static) {
        if self.connections[id].state == State::Open {
            let time = self.next_arrival(id, to);
            self.at(time, move |world| {
                if world.connections[id].state != State::Severed {
                    arrive(world);
                }
            });
        }
    }

    pub fn close(&mut self, id: ConnectionId) {
        if self.connections[id].state == State::Open {
            self.connections[id].state = State::Closed;
            for end in [End::Client, End::Server] {
                let time = self.next_arrival(id, end);
                self.at(time, move |world| world.find_closed(id, end));
            }
        }
    }

    /// Loses whatever is under way.
    pub fn sever(&mut self, id: ConnectionId, unnoticed_for: Range<Millis>) {
        self.connections[id].state = State::Severed;
        for end in [End::Client, End::Server] {
            self.after(unnoticed_for.clone(), move |world| world.find_closed(id, end));
        }
    }

    fn next_arrival(&mut self, id: ConnectionId, to: End) -> Millis {
        let earliest = self.now + self.roll(1..8);
        let last = &mut self.connections[id].last_arrival[to as usize];
        *last = earliest.max(*last);
        *last
    }

    fn find_closed(&mut self, id: ConnectionId, end: End) {
        let Connection { client, server, .. } = self.connections[id];
        match (end, server) {
            (End::Client, None) => self.lose_operator(client, id),
            (End::Client, Some(_)) => self.lose_lead(client, id),
            (End::Server, None) => self.lose_agent(id),
            (End::Server, Some(lead)) => self.lose_follower(lead, id),
        }
    }
}

/// A message as the other end reads it.
pub fn over_the_wire<T: serde::Serialize + serde::de::DeserializeOwned>(message: &T) -> T {
    let line = serde_json::to_string(message).expect("a message can be written");
    serde_json::from_str(&line).expect("a message can be read back")
}
