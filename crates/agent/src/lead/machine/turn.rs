//! What goes into the machine and what comes out.

use std::net::IpAddr;

use cultivar_protocol::{
    Settings,
    chore::{Chore, ChoreReport},
    control::{Notice, Orders, Report},
    peer::{Command, Event},
};

use super::job::{Answer, Delete, TrialFolder, Write};

/// Milliseconds since the Unix epoch, on a clock that never goes back.
pub type Millis = u64;

#[derive(Debug)]
pub enum Input {
    OperatorConnected,
    OperatorLost,
    Orders(Box<Orders>),
    Joined {
        pod: usize,
        host: IpAddr,
    },
    Lost {
        pod: usize,
    },
    Event {
        pod: usize,
        event: Event,
    },
    Store(Answer),
    ChoreDone(Box<ChoreReport>),
    /// The time that the last turn asked to be woken at has come.
    Woken,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Command {
        pod: usize,
        command: Command,
    },
    /// Send [`Command::Start`] to every pod, with a port that is free on this one.
    StartRanks,
    Report(Box<Report>),
    /// The jobs that follow are for this folder.
    OpenTrial(TrialFolder),
    /// Cancel the jobs in flight. No answer to them follows.
    CloseTrial,
    Write(Box<Write>),
    Delete(Delete),
    Chore {
        chore: Box<Chore>,
        settings: Box<Settings>,
    },
    Heartbeat {
        folder: String,
        owner: String,
    },
}

/// Collects the machine's response to one input.
#[derive(Debug)]
pub struct Turn {
    pub now: Millis,
    pub effects: Vec<Effect>,
    /// When to send [`Input::Woken`], unless another input comes first.
    pub wake: Option<Millis>,
    pub(super) notices: Vec<Notice>,
}

impl Turn {
    pub(super) fn new(now: Millis) -> Self {
        Self { now, effects: Vec::new(), wake: None, notices: Vec::new() }
    }

    /// Whether `time` has come. If not, the machine is woken when it does.
    pub(super) fn reached(&mut self, time: Millis) -> bool {
        if self.now < time {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        self.now >= time
    }

    pub(super) fn command(&mut self, pod: usize, command: Command) {
        self.effects.push(Effect::Command { pod, command });
    }
}
