//! What goes into the machine and what comes out.

use std::net::IpAddr;

use cultivar_protocol::{
    Settings,
    control::{Notice, Orders, Report},
    peer::{Command, Event, Seat},
    store_task::{StoreTask, StoreTaskReport},
};

use super::job::{Answer, Job};

/// Milliseconds since the Unix epoch, on a clock that never goes back.
pub type Millis = u64;

pub(super) fn describe_span(span: Millis) -> String {
    if span.is_multiple_of(1000) { format!("{}s", span / 1000) } else { format!("{span}ms") }
}

#[derive(Debug)]
pub enum Input {
    OperatorConnected,
    OperatorLost,
    Orders(Box<Orders>),
    Joined {
        pod: u32,
        host: IpAddr,
    },
    Lost {
        pod: u32,
    },
    Event {
        seat: Seat,
        event: Event,
    },
    Store {
        slot: u32,
        answer: Answer,
    },
    StoreTaskDone(Box<StoreTaskReport>),
    /// How far the copy to MLflow has come, which is only passed on.
    Tracked(Option<Box<cultivar_protocol::tracking::Report>>),
    /// The store has answered an [`Effect::Heartbeat`].
    HeartbeatDone {
        /// `experiment.json` is sound, and names this Experiment.
        is_owner: bool,
    },
    /// The time that the last step asked to be woken at has come.
    Woken,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Command {
        seat: Seat,
        command: Command,
    },
    /// Send [`Command::Start`] to every seat of the slot, with a port that is free on this pod.
    StartRanks {
        slot: u32,
        warm: bool,
    },
    Report(Box<Report>),
    Store {
        slot: u32,
        job: Job,
    },
    StoreTask {
        task: Box<StoreTask>,
        settings: Box<Settings>,
    },
    Heartbeat {
        folder: String,
        owner: String,
    },
}

/// Collects the machine's response to one input.
#[derive(Debug)]
pub struct Effects {
    pub now: Millis,
    pub list: Vec<Effect>,
    /// When to send [`Input::Woken`], unless another input comes first.
    pub wake: Option<Millis>,
    pub(super) notices: Vec<Notice>,
    /// Whose run is taking its step.
    pub(super) slot: u32,
}

impl Effects {
    pub(super) fn new(now: Millis) -> Self {
        Self { now, list: Vec::new(), wake: None, notices: Vec::new(), slot: 0 }
    }

    /// Whether `time` has come. If not, the machine is woken when it does.
    pub(super) fn reached(&mut self, time: Millis) -> bool {
        if self.now < time {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        self.now >= time
    }

    /// The earliest time that `step` has asked to be woken at.
    pub(super) fn wake_asked_by(&mut self, step: impl FnOnce(&mut Self)) -> Option<Millis> {
        let others = self.wake.take();
        step(self);
        let own = self.wake;
        self.wake = own.into_iter().chain(others).min();
        own
    }

    pub(super) fn command(&mut self, rank: usize, command: Command) {
        let rank = u32::try_from(rank).expect("a group's size comes from a u32");
        self.list.push(Effect::Command { seat: Seat { slot: self.slot, rank }, command });
    }

    pub(super) fn store(&mut self, job: Job) {
        self.list.push(Effect::Store { slot: self.slot, job });
    }
}
