//! A worker pod's agent: its life, and its connections to the operator and the lead.

pub mod lead;
pub mod rank;
pub mod runner;
pub mod weights;

mod brief;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::{IpAddr, Ipv4Addr},
    ops::Range,
};

use cultivar_operator::view::PodExt;
use cultivar_protocol::{
    control::{Down, LeadAddress},
    peer::{Event, Seat},
    pod::{SETUP_VAR, Setup, Shape},
};
use k8s_openapi::api::core::v1 as core;

use self::{lead::Leader, runner::Runner};
use crate::{
    Bug,
    cluster::kubelet::Node,
    network::{ConnectionId, End},
    world::{Millis, World},
};

/// A place in [`World::pods`].
pub type PodId = usize;

/// One seat of one pod.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RunnerId {
    pub pod: PodId,
    pub seat: Seat,
}

pub struct Pod {
    pub name: String,
    pub uid: String,
    pub index: u32,
    pub shape: Shape,
    pub image: String,
    /// Of the image, as it was when the pod started.
    pub digest: String,
    reuses_processes: bool,
    pub grace: Millis,
    pub is_helper: bool,
    pub node: Node,
    pub life: Life,
    /// It has had SIGTERM.
    pub terminating: bool,
    pub leader: Option<Leader>,
    /// The trials that it has started.
    pub trials: BTreeSet<String>,
    pub runners: BTreeMap<Seat, Runner>,
    to_operator: Option<ConnectionId>,
    /// A follower's lead, as the operator last named it.
    pub lead: Option<PodId>,
    to_lead: Option<ConnectionId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Unscheduled,
    Starting,
    Rejected,
    Running,
    Exited { code: i32, reason: &'static str },
}

impl Pod {
    pub fn new(object: &core::Pod) -> Self {
        let container = &object.spec.as_ref().expect("a pod has a spec").containers[0];
        let variable = container.env.iter().flatten().find(|variable| variable.name == SETUP_VAR);
        let setup = variable.and_then(|variable| serde_json::from_str::<Setup>(variable.value.as_ref()?).ok());
        let setup = setup.expect("a worker pod tells its agent the setup");
        Self {
            name: object.name().to_owned(),
            uid: object.id().to_owned(),
            index: setup.index,
            shape: setup.shape,
            image: container.image.clone().unwrap_or_default(),
            digest: String::new(),
            reuses_processes: setup.reuse_processes,
            grace: setup.grace_seconds * 1000,
            is_helper: container.command.iter().flatten().next_back().is_some_and(|last| last == "--"),
            node: Node::Up,
            life: Life::Unscheduled,
            terminating: false,
            leader: None,
            trials: BTreeSet::new(),
            runners: setup.shape.seats_in(setup.index).map(|seat| (seat, Runner::default())).collect(),
            to_operator: None,
            lead: None,
            to_lead: None,
        }
    }
}

fn host(pod: PodId) -> IpAddr {
    Ipv4Addr::from_bits(u32::try_from(pod).expect("a run has few pods")).into()
}

impl World {
    pub fn note_pod(&mut self, pod: PodId, what: fmt::Arguments) {
        if self.trace.is_some() {
            self.note(&self.pods[pod].name.clone(), what);
        }
    }

    pub fn runners_in(&self, pod: PodId) -> impl Iterator<Item = RunnerId> + use<> {
        self.pods[pod].shape.seats_in(self.pods[pod].index).map(move |seat| RunnerId { pod, seat })
    }

    /// The step is taken only if the agent is still running by then.
    fn in_agent(&mut self, pod: PodId, delay: Range<Millis>, step: impl FnOnce(&mut Self) + 'static) {
        self.after(delay, move |world| {
            if world.pods[pod].life == Life::Running {
                step(world);
            }
        });
    }

    pub fn start_agent(&mut self, pod: PodId) {
        self.pods[pod].life = Life::Running;
        self.pods[pod].digest = format!("{}#{}", self.pods[pod].image, self.troubles.build);
        if self.pods[pod].index == 0 {
            self.start_leading(pod);
        }
        self.call_operator(pod);
    }

    pub fn terminate_agent(&mut self, pod: PodId) {
        self.note_pod(pod, format_args!("gets SIGTERM"));
        self.pods[pod].terminating = true;
        let alone = self.pods[pod].index > 0 && self.pods[pod].to_lead.is_none();
        if alone || self.bug == Some(Bug::SigtermKills) {
            self.end_agent(pod, 0, "Completed");
        } else {
            self.runners_in(pod).for_each(|runner| self.emit(runner, Event::Terminating));
        }
    }

    pub fn end_agent(&mut self, pod: PodId, code: i32, reason: &'static str) {
        if self.pods[pod].life != Life::Running {
            return;
        }
        self.note_pod(pod, format_args!("ends with {code} ({reason})"));
        self.reset_runners(pod);
        for connection in self.connections_of(pod) {
            self.close(connection);
        }
        let pod_state = &mut self.pods[pod];
        pod_state.life = Life::Exited { code, reason };
        (pod_state.leader, pod_state.to_operator, pod_state.to_lead) = (None, None, None);
        self.nudge_kubelet(pod);
    }

    fn call_operator(&mut self, pod: PodId) {
        let is_lead = self.pods[pod].index == 0;
        let address = is_lead.then(|| LeadAddress {
            address: (host(pod), 1).into(),
            key: pod.to_string(),
            certificate: String::new(),
        });
        let connection = if self.pods[pod].node == Node::Up { self.admit(pod, address) } else { None };
        self.pods[pod].to_operator = connection;
        match connection {
            Some(_) if is_lead => self.greet_operator(pod),
            Some(_) => {}
            None => self.in_agent(pod, 50..1000, move |world| world.call_operator(pod)),
        }
    }

    pub fn lose_operator(&mut self, pod: PodId, connection: ConnectionId) {
        if self.pods[pod].to_operator.take_if(|current| *current == connection).is_some() {
            self.miss_operator(pod);
            self.in_agent(pod, 250..500, move |world| world.call_operator(pod));
        }
    }

    pub fn hear(&mut self, connection: ConnectionId, message: Down) {
        let pod = self.connections[connection].client;
        match message {
            _ if self.pods[pod].to_operator != Some(connection) => {}
            Down::Orders(orders) => self.take_orders(pod, orders),
            Down::Lead(LeadAddress { key, .. }) => {
                let lead = key.parse().expect("a lead's key is its pod");
                if self.pods[pod].lead.replace(lead) != Some(lead) {
                    match self.pods[pod].to_lead {
                        Some(connection) => self.lose_lead(pod, connection),
                        None => self.join(pod),
                    }
                }
            }
            Down::Pulse { .. } => {}
            Down::Refused(reason) => unreachable!("a pass refuses nobody, yet it said {reason}"),
        }
    }

    fn join(&mut self, pod: PodId) {
        let Pod { lead: Some(lead), to_lead: None, node, .. } = self.pods[pod] else { return };
        if node != Node::Up || self.pods[lead].node != Node::Up || self.pods[lead].life != Life::Running {
            return self.in_agent(pod, 500..501, move |world| world.join(pod));
        }
        let connection = self.connect(pod, Some(lead));
        self.pods[pod].to_lead = Some(connection);
        self.send(connection, End::Server, move |world| world.take_follower(lead, connection));
    }

    pub fn lose_lead(&mut self, pod: PodId, connection: ConnectionId) {
        if self.pods[pod].to_lead.take_if(|current| *current == connection).is_none() {
            return;
        }
        self.note_pod(pod, format_args!("has lost its lead"));
        self.close(connection);
        self.reset_runners(pod);
        if self.pods[pod].terminating {
            self.end_agent(pod, 0, "Completed");
        } else {
            self.in_agent(pod, 500..501, move |world| world.join(pod));
        }
    }

    /// From a runner to its lead.
    fn emit(&mut self, RunnerId { pod, seat }: RunnerId, event: Event) {
        if self.pods[pod].index == 0 {
            self.in_agent(pod, 0..1, move |world| world.take_event(pod, seat, event));
        } else if let Some(connection) = self.pods[pod].to_lead {
            self.send(connection, End::Server, move |world| world.hear_follower(connection, seat, event));
        }
    }
}
