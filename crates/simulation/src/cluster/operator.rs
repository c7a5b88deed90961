//! The operator's process: the real caches, links and passes, with the world for their runtime.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, mpsc},
    task::Poll,
};

use cultivar_operator::{
    pass::{self, WriteError},
    plan,
    runtime::{
        cache::{Cache, ExperimentKey},
        links::Outbox,
        memory::Memory,
    },
    view::{Installation, PodExt, View},
};
use cultivar_protocol::control::{Down, LeadAddress, Report, VERSION};
use futures::future::LocalBoxFuture;

use super::{
    api::{Change, EXPERIMENT, Kind, NAMESPACE, Table},
    client::{Answer, Client, Request, Write},
};
use crate::{
    Bug, Fault, Moment,
    cost::metered,
    network::{ConnectionId, End, over_the_wire},
    worker::PodId,
    world::{Millis, World, poll},
};

const TICK: Range<Millis> = 1000..1001;

type Messages = Result<Vec<(String, Down)>, WriteError>;

pub struct Operator {
    /// Tells this process from its predecessors.
    id: u64,
    memory: Arc<Memory>,
    pass: Option<Pass>,
    /// Something has changed since the last pass began.
    woken: bool,
    passes: u64,
    /// When each watch delivers its last change.
    watches: [Millis; 3],
    agents: BTreeMap<ConnectionId, Outbox>,
}

struct Pass {
    future: LocalBoxFuture<'static, (View, Messages)>,
    requests: mpsc::Receiver<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Experiments,
    Trials,
    Pods,
}

fn key() -> ExperimentKey {
    (NAMESPACE.to_owned(), EXPERIMENT.to_owned())
}

fn list<K: Kind>(cache: &Cache<K>, table: &Table<K>) {
    cache.relisted(&cache.all(), table.all().map(|object| K::clone(object)).collect());
}

impl World {
    pub fn start_operator(&mut self) {
        if self.operator.is_some() {
            return;
        }
        self.note("operator", format_args!("starts"));
        let memory = Arc::new(Memory::new(Installation {
            id: format!("cluster-{}", self.api.cluster),
            address: "operator:7070".to_owned(),
            certificate: String::new(),
            agent_image: "agent".to_owned(),
            ..Installation::default()
        }));
        list(&memory.experiments, &self.api.experiments);
        list(&memory.trials, &self.api.trials);
        list(&memory.pods, &self.api.pods);
        let (id, agents) = (self.fresh_id(), BTreeMap::new());
        self.operator = Some(Operator { id, memory, pass: None, woken: false, passes: 0, watches: [0; 3], agents });
        self.wake_operator();
    }

    pub fn crash_operator(&mut self, away_for: Range<Millis>) {
        self.operator = None;
        for connection in self.open_connections(|connection| connection.server.is_none()) {
            self.sever(connection, 1..50);
        }
        self.after(away_for, Self::start_operator);
    }

    fn running(&mut self) -> &mut Operator {
        self.operator.as_mut().expect("only a running operator takes steps")
    }

    /// The step is taken only if the same process is still running by then.
    fn in_operator(&mut self, delay: Range<Millis>, step: impl FnOnce(&mut Self) + 'static) {
        let id = self.running().id;
        self.after(delay, move |world| {
            if world.operator.as_ref().is_some_and(|operator| operator.id == id) {
                step(world);
            }
        });
    }

    pub fn stall_watch(&mut self, watch: Watch, until: Millis) {
        if let Some(operator) = &mut self.operator {
            operator.watches[watch as usize] = until.max(operator.watches[watch as usize]);
        }
    }

    pub(super) fn feed<K: Kind + 'static>(&mut self, watch: Watch, cache: fn(&Memory) -> &Cache<K>, change: Change<K>) {
        let earliest = self.now + self.roll(1..30);
        self.stall_watch(watch, earliest);
        let Some(operator) = &self.operator else { return };
        let (memory, delay) = (operator.memory.clone(), operator.watches[watch as usize] - self.now);
        self.in_operator(delay..delay + 1, move |world| {
            if change.deleted {
                cache(&memory).deleted(&*change.object);
            } else {
                metered(|| cache(&memory).watched(K::clone(&change.object)));
            }
            world.wake_operator();
        });
    }

    fn wake_operator(&mut self) {
        let operator = self.running();
        if !std::mem::replace(&mut operator.woken, true) && operator.pass.is_none() {
            self.in_operator(1..40, Self::begin_pass);
        }
    }

    fn begin_pass(&mut self) {
        let (now, sends_versions) = (self.timestamp(), self.bug != Some(Bug::VersionsDropped));
        let operator = self.running();
        operator.woken = false;
        operator.passes += 1;
        let memory = operator.memory.clone();
        let Some(mut view) = metered(|| memory.observe(&key(), now, None)) else {
            memory.forget_departed(&key());
            return self.relay();
        };
        self.counts.widest_view = self.counts.widest_view.max(view.trials.len());
        let (sender, requests) = mpsc::channel();
        let client = Client { memory, requests: sender, sends_versions };
        let future = Box::pin(async move {
            let messages = pass::run(&client, &mut view).await;
            (view, messages)
        });
        self.running().pass = Some(Pass { future, requests });
        self.continue_pass();
    }

    fn continue_pass(&mut self) {
        let Some(pass) = &mut self.running().pass else { return };
        let progress = metered(|| poll(pass.future.as_mut()));
        for request in pass.requests.try_iter().collect::<Vec<_>>() {
            match request {
                Request::Write(write, answer) => self.send_write(write, answer),
                Request::Announce(event) => self.in_operator(1..30, move |world| world.check_event(&event)),
            }
        }
        if let Poll::Ready((view, messages)) = progress {
            self.end_pass(&view, messages);
        }
    }

    /// A write that is under way lands even if its operator has died.
    fn send_write(&mut self, write: Write, answer: Answer) {
        let (id, cluster) = (self.running().id, self.api.cluster);
        self.after(1..8, move |world| {
            if world.api.cluster != cluster {
                return;
            }
            world.counts.writes += 1;
            let (now, fault) = (world.timestamp(), world.take_fault(Moment::Write(world.counts.writes)));
            let reply = if fault == Some(Fault::LateWrite) {
                world.until(200..4000, move |world| {
                    let now = world.timestamp();
                    if world.api.cluster == cluster {
                        write(&mut world.api, now);
                    }
                });
                None
            } else {
                Some(write(&mut world.api, now)).filter(|_| fault != Some(Fault::LostReply))
            };
            if let Some(fault) = fault {
                world.spread_api_changes();
                world.strike(fault);
            }
            if world.operator.as_ref().is_some_and(|operator| operator.id == id) {
                world.in_operator(1..8, |world| {
                    // The pass stops waiting if the answer is dropped.
                    drop(reply.map(|reply| answer.send(reply)));
                    world.continue_pass();
                });
            }
        });
    }

    fn end_pass(&mut self, view: &View, messages: Messages) {
        let at_rest = messages.is_ok() && plan::is_at_rest(view);
        match messages {
            Ok(messages) => metered(|| self.running().memory.deliver(&key(), view, messages)),
            Err(error) => self.note("operator", format_args!("gives up a pass: {error}")),
        }
        self.relay();
        let operator = self.running();
        operator.pass = None;
        let passes = operator.passes;
        if operator.woken {
            self.in_operator(1..40, Self::begin_pass);
        } else if !at_rest {
            self.in_operator(TICK, move |world| {
                if world.running().passes == passes {
                    world.wake_operator();
                }
            });
        }
    }

    /// Sends what has changed in the agents' outboxes.
    fn relay(&mut self) {
        let mut news = Vec::new();
        for (connection, outbox) in &mut self.running().agents {
            match outbox.has_changed() {
                Ok(true) => news.push((*connection, outbox.borrow_and_update().as_ref().map(over_the_wire))),
                Ok(false) => {}
                Err(_) => news.push((*connection, None)),
            }
        }
        for (connection, message) in news {
            match message {
                Some(message) => self.send(connection, End::Client, move |world| world.hear(connection, message)),
                None => self.close(connection),
            }
        }
    }

    /// A pod's token is good while the API server has the pod, and the operator must know the pod too.
    pub fn admit(&mut self, pod: PodId, lead: Option<LeadAddress>) -> Option<ConnectionId> {
        let (memory, uid) = (self.operator.as_ref()?.memory.clone(), self.object_of(pod)?.id().to_owned());
        memory.pods.get(NAMESPACE, &self.pods[pod].name).filter(|cached| cached.id() == uid)?;
        let (connection, outbox) =
            (self.connect(pod, None), memory.links.connect(&key(), &uid, VERSION, lead, self.timestamp()));
        self.running().agents.insert(connection, outbox);
        self.relay();
        self.wake_operator();
        Some(connection)
    }

    pub fn receive_report(&mut self, connection: ConnectionId, report: Report) {
        let Some(Operator { memory, agents, .. }) = &self.operator else { return };
        let Some(outbox) = agents.get(&connection) else { return };
        let uid = &self.pods[self.connections[connection].client].uid;
        memory.links.receive(&key(), uid, outbox, report, self.timestamp());
        self.wake_operator();
    }

    pub fn lose_agent(&mut self, connection: ConnectionId) {
        let now = self.timestamp();
        let Some(Operator { memory, agents, .. }) = &mut self.operator else { return };
        let Some(outbox) = agents.remove(&connection) else { return };
        memory.links.disconnect(&key(), &self.pods[self.connections[connection].client].uid, &outbox, now);
        self.wake_operator();
    }
}
