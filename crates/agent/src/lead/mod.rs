//! What pod 0's agent does for its whole group.
//!
//! ```text
//! operator ──┐                 ┌── store::trial    the running trial's records, commits and deletions
//! followers ─┼──> machine <────┤
//! own runner ┘                 └── store::chores   work for trials that have no pod
//! ```
//!
//! [`machine`] makes every decision. The rest only carries its inputs and effects.

mod followers;
pub mod machine;
mod operator;
pub mod store;

use std::{
    future::pending,
    net::{IpAddr, TcpListener},
    time::{Duration, SystemTime},
};

use anyhow::Context;
use cultivar_protocol::{
    peer::{Command, Event},
    pod::Setup,
};
use cultivar_storage::Store;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use self::{
    followers::Followers,
    machine::{
        Lead,
        turn::{Effect, Input, Millis},
    },
    operator::Operator,
    store::{chores::Chores, trial::TrialStore},
};

/// Leads until this pod's own runner has gone.
pub async fn run(
    setup: Setup,
    host: IpAddr,
    store: Option<Store>,
    commands: mpsc::UnboundedSender<Command>,
    mut events: mpsc::UnboundedReceiver<Event>,
) -> anyhow::Result<()> {
    let replicas = setup.replicas as usize;
    let mut lead = Lead::new(replicas, setup.grace_seconds.saturating_mul(1000));
    let (followers, address) =
        Followers::listen(host, replicas).await.with_context(|| format!("cannot listen for followers on {host}"))?;
    let operator = Operator::connect(setup, address);
    let mut world =
        World { host, replicas, commands, followers, operator, trial: None, chores: Chores::new(store.clone()), store };
    let clock = Clock::start();
    let mut input = Input::Joined { pod: 0, host };
    loop {
        let turn = lead.step(clock.now(), input);
        for effect in turn.effects {
            world.apply(effect)?;
        }
        input = tokio::select! {
            event = events.recv() => match event {
                Some(event) => Input::Event { pod: 0, event },
                None => return Ok(()),
            },
            input = world.followers.next() => input,
            input = world.operator.next() => input,
            answer = or_never(world.trial.as_mut().map(TrialStore::next)) => Input::Store(answer),
            report = world.chores.next() => Input::ChoreDone(Box::new(report)),
            () = or_never(turn.wake.map(|time| sleep_until(clock.instant(time)))) => Input::Woken,
        };
    }
}

struct World {
    host: IpAddr,
    replicas: usize,
    commands: mpsc::UnboundedSender<Command>,
    followers: Followers,
    operator: Operator,
    store: Option<Store>,
    trial: Option<TrialStore>,
    chores: Chores,
}

impl World {
    fn apply(&mut self, effect: Effect) -> anyhow::Result<()> {
        match effect {
            Effect::Command { pod, command } => self.command(pod, command),
            Effect::StartRanks => {
                let master_port = free_port(self.host).context("cannot find a free port for the ranks to meet on")?;
                (0..self.replicas).for_each(|pod| self.command(pod, Command::Start { master_port }));
            }
            Effect::Report(report) => self.operator.send(report),
            Effect::OpenTrial(folder) => {
                let store = self.store.clone().context("the operator names a folder, but this pod has no store")?;
                self.trial = Some(TrialStore::open(store, folder));
            }
            Effect::CloseTrial => self.trial = None,
            Effect::Write(write) => self.trial.as_ref().expect("a run opens its folder first").write(*write),
            Effect::Delete(delete) => self.trial.as_mut().expect("a run opens its folder first").delete(delete),
            Effect::Chore { chore, settings } => self.chores.begin(*chore, *settings),
            Effect::Heartbeat { folder, owner } => self.chores.beat(folder, owner),
        }
        Ok(())
    }

    fn command(&self, pod: usize, command: Command) {
        if pod == 0 {
            // A runner that has gone also closes its events, which ends the lead.
            let _ = self.commands.send(command);
        } else {
            self.followers.send(pod, command);
        }
    }
}

/// Fresh for each run, so that a rank left over from an earlier one finds nobody to meet.
fn free_port(host: IpAddr) -> std::io::Result<u16> {
    Ok(TcpListener::bind((host, 0))?.local_addr()?.port())
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

/// Wall time as it was at the start, carried forward by a clock that can't be set.
struct Clock {
    started: Instant,
    started_at: Millis,
}

impl Clock {
    fn start() -> Self {
        Self { started: Instant::now(), started_at: millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()) }
    }

    fn now(&self) -> Millis {
        self.started_at + millis(self.started.elapsed())
    }

    fn instant(&self, time: Millis) -> Instant {
        self.started + Duration::from_millis(time - self.started_at)
    }
}

fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}
