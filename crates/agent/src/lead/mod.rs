//! What pod 0's agent does for its whole group.
//!
//! ```text
//! operator ──┐                 ┌── store::trial    each running trial's records, commits and deletions
//! followers ─┼──> machine <────┤
//! own seats ─┘                 └── store::tasks    work for trials that have no pod
//! ```
//!
//! The machine, [`Lead`], makes every decision. The rest only carries its inputs and effects.

mod followers;
mod operator;
mod ports;
pub mod store;
mod tracker;
mod trials;

use std::{
    future::pending,
    net::IpAddr,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use cultivar_lead::{
    Lead,
    effects::{Effect, Input, Millis},
};
use cultivar_protocol::{
    peer::{Command, Event, Seat},
    pod::{Setup, Shape},
};
use cultivar_storage::Store;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

pub use self::tracker::Tracker;
use self::{followers::Followers, operator::Operator, ports::Ports, store::tasks::StoreTasks, trials::Trials};

/// Leads until this pod's own seats have gone.
pub async fn run(
    setup: Setup,
    host: IpAddr,
    store: Option<Store>,
    tracker: &mut Tracker,
    commands: mpsc::UnboundedSender<(Seat, Command)>,
    mut events: mpsc::UnboundedReceiver<(Seat, Event)>,
) -> anyhow::Result<()> {
    let shape = setup.shape;
    let mut lead = Lead::new(shape, setup.grace_seconds.saturating_mul(1000));
    let (followers, address) =
        Followers::listen(host, shape).await.with_context(|| format!("cannot listen for followers on {host}"))?;
    let operator = Operator::connect(setup, address);
    let (trials, store_tasks) = (Trials::new(store.clone()), StoreTasks::new(store));
    let mut executor = Executor { shape, ports: Ports::new(host), commands, followers, operator, trials, store_tasks };
    let clock = Clock::start();
    let mut input = Input::Joined { pod: 0, host };
    loop {
        if let Input::Orders(orders) = &input {
            tracker.follow(orders.tracking.as_ref());
        }
        let effects = lead.step(clock.now(), input);
        for effect in effects.list {
            executor.apply(effect)?;
        }
        input = tokio::select! {
            event = events.recv() => match event {
                Some((seat, event)) => Input::Event { seat, event },
                None => return Ok(()),
            },
            input = executor.followers.next() => input,
            input = executor.operator.next() => input,
            (slot, answer) = executor.trials.next() => Input::Store { slot, answer },
            input = executor.store_tasks.next() => input,
            input = tracker.next() => input,
            () = or_never(effects.wake.map(|time| sleep_until(clock.instant(time)))) => Input::Woken,
        };
    }
}

/// Carries out the machine's effects, and is where its inputs come from.
struct Executor {
    shape: Shape,
    ports: Ports,
    commands: mpsc::UnboundedSender<(Seat, Command)>,
    followers: Followers,
    operator: Operator,
    trials: Trials,
    store_tasks: StoreTasks,
}

impl Executor {
    fn apply(&mut self, effect: Effect) -> anyhow::Result<()> {
        match effect {
            Effect::Command { seat, command } => self.command(seat, command),
            Effect::StartRanks { slot, warm } => {
                let master_port =
                    self.ports.allocate(slot).context("cannot find a free port for the ranks to meet on")?;
                for rank in 0..self.shape.world_size() {
                    self.command(Seat { slot, rank }, Command::Start { master_port, warm });
                }
            }
            Effect::Report(report) => self.operator.send(report),
            Effect::Store { slot, job } => self.trials.begin(slot, job)?,
            Effect::StoreTask { task, settings } => self.store_tasks.begin(*task, *settings),
            Effect::Heartbeat { folder, owner } => self.store_tasks.heartbeat(folder, owner),
        }
        Ok(())
    }

    fn command(&self, seat: Seat, command: Command) {
        if self.shape.pod_of(seat.rank) == 0 {
            // A runner that has gone also closes its events, which ends the lead.
            let _ = self.commands.send((seat, command));
        } else {
            self.followers.send(seat, command);
        }
    }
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
