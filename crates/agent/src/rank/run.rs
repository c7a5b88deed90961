//! One run on this pod, from `Prepare` until its files have left the disk.
//!
//! All its parts are futures of one task. When that ends nothing of the run is left, and no event can follow.

use std::{
    collections::HashMap,
    convert::Infallible,
    fs::File,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cultivar_protocol::{
    CheckpointId,
    peer::{Command, Event, Launch},
    process::Verdict,
};
use cultivar_storage::Store;
use nix::sys::signal::Signal;
use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    files::{
        artifacts,
        layout::RunPaths,
        trouble::Troubles,
        uploads::{self, Save},
    },
    kept::KeptProcess,
    prepare::Prepared,
    process::Process,
    reports::{
        relay::{Order, ReportRelay},
        socket::{Connection, SocketServer},
    },
    seat_state::SeatState,
    start::{self, Running},
};
use crate::{links::ownership::Ownership, pod::Pod};

/// How long a program that only prints its reports has between SIGTERM and SIGKILL.
const TERMINATE_TO_KILL: Duration = Duration::from_secs(10);
/// How long its other ranks have to finish by themselves, since they are also told to leave when rank 0 has exited.
const OTHER_RANKS_PATIENCE: Duration = Duration::from_secs(5);

pub type Commands = mpsc::UnboundedReceiver<Command>;

pub struct Run {
    pub state: Arc<SeatState>,
    pub launch: Launch,
    pub paths: RunPaths,
    pub troubles: Troubles,
    /// Ends the run.
    pub finish: CancellationToken,
    /// Ends it without flushing the output folder.
    pub abandon: CancellationToken,
    wants_checkpoint: AtomicBool,
    /// The rank has been interrupted or told to leave.
    unwanted: CancellationToken,
}

impl Run {
    pub fn new(state: Arc<SeatState>, launch: Launch) -> Self {
        let (abandon, paths) = (CancellationToken::new(), state.layout.next_run(&launch.trial));
        state.launcher_ranks.register(state.seat.rank, paths.clone());
        Self {
            troubles: Troubles::new(state.events.clone()),
            finish: abandon.child_token(),
            wants_checkpoint: AtomicBool::new(false),
            unwanted: CancellationToken::new(),
            state,
            launch,
            paths,
            abandon,
        }
    }

    pub fn pod(&self) -> &Pod {
        &self.state.pod
    }

    /// Why this run must write no more, if the store shows a later one.
    pub async fn superseded(&self) -> cultivar_storage::Result<Option<String>> {
        let Some((store, folder)) = self.storage() else { return Ok(None) };
        let (experiment, _) = folder.rsplit_once('/').unwrap_or_default();
        Ok(Ownership::read(store, experiment, folder).await?.fence(self.launch.run))
    }

    pub fn rank(&self) -> u32 {
        self.state.seat.rank
    }

    /// The store and the trial's folder in it.
    pub fn storage(&self) -> Option<(&Store, &str)> {
        self.pod().store.as_ref().zip(self.launch.folder.as_deref())
    }

    pub fn emit(&self, event: Event) {
        self.state.events.emit(event);
    }

    /// Returns only after `finish`.
    pub async fn carry_out(self, mut commands: Commands) {
        if self.finish.run_until_cancelled(self.state.layout.occupy(&self.paths)).await.is_none() {
            return;
        }
        if let Some((prepared, mut running)) = start::start(&self, &mut commands).await {
            let rank_gone = CancellationToken::new();
            let serve = async {
                let done = self.serve_rank(&prepared, &mut running, commands).await;
                self.keep_or_end(running, done).await;
                rank_gone.cancel();
            };
            let mirror = async {
                if let Some(mirror) = &prepared.mirror {
                    artifacts::mirror_until(&self, mirror, prepared.restored_output, &rank_gone).await;
                }
            };
            tokio::join!(serve, self.abandon.run_until_cancelled(mirror));
        }
        self.finish.cancelled().await;
        self.state.layout.vacate(&self.paths).await;
    }

    /// Serves the rank until `finish`. Gives the connection on which it has said `Done`, if it has.
    async fn serve_rank(&self, prepared: &Prepared, running: &mut Running, commands: Commands) -> Option<Connection> {
        let (orders, relay_orders) = mpsc::unbounded_channel();
        let (calls, relay_calls) = mpsc::unbounded_channel();
        let (relay_uploads, staged) = mpsc::unbounded_channel();
        let (exit, relay_exit) = oneshot::channel();
        let (says_done, mut said_done) = mpsc::unbounded_channel();
        let relay = ReportRelay::new(self, prepared.mirror.as_ref(), relay_uploads, relay_exit, running.printed.take());
        let done = self.pod().setup.reuse_processes.then_some(says_done);
        let server = SocketServer { wants_checkpoint: &self.wants_checkpoint, calls, done };
        let (process, mut done) = (&running.process, None);
        let watch = async {
            tokio::select! {
                biased;
                _ = process.reaped() => {}
                Some(connection) = said_done.recv() => done = Some(connection),
            }
            let outcome = match done {
                Some(_) => process.done().await,
                None => process.exit(self.pod(), &running.invocation, self.rank()).await,
            };
            let _ = exit.send(outcome);
            pending::<Infallible>().await
        };
        // These outlive the `select`, so that the rank is killed while its connections are still open. Otherwise its
        // last words would be about their closing.
        let mut connections = std::pin::pin!(server.serve(&prepared.listener));
        let mut relay = std::pin::pin!(relay.serve(relay_orders, relay_calls));
        tokio::select! {
            () = self.finish.cancelled() => {}
            never = self.handle_commands(commands, process, orders) => match never {},
            never = &mut connections => match never {},
            never = &mut relay => match never {},
            never = uploads::serve(self, staged) => match never {},
            never = watch => match never {},
            never = self.terminate_when_unwanted(process), if self.launch.stdout.is_some() => match never {},
        }
        if done.is_none() {
            process.signal(Signal::SIGKILL);
        }
        done
    }

    /// Keeps a process that is fit for another trial, and ends any other. Either way the logs are then complete.
    async fn keep_or_end(&self, Running { process, invocation, mut leaks, .. }: Running, done: Option<Connection>) {
        let Some(connection) = done.filter(|_| process.is_untouched()) else { return process.end().await };
        let leak = leaks.observe(process.footprint());
        let kept = KeptProcess { process, connection, invocation, leaks };
        let is_lowest = self.state.launcher_ranks.lowest == self.rank();
        if let Some(leak) = leak {
            if is_lowest {
                self.state.events.notice("ProcessRetired", &format!("its process {leak}, so a new one takes over"));
            }
            return kept.shut_down().await;
        }
        if is_lowest {
            kept.process.output.redirect(None).await;
        }
        self.state.keep(kept);
    }

    /// A program that only prints its reports can't be told to leave, and has nothing to save.
    async fn terminate_when_unwanted(&self, process: &Process) -> Infallible {
        self.unwanted.cancelled().await;
        process.expect_exit();
        if self.rank() != 0 && !self.paths.interrupt_file.exists() {
            sleep(OTHER_RANKS_PATIENCE).await;
        }
        process.signal(Signal::SIGTERM);
        sleep(TERMINATE_TO_KILL).await;
        process.signal(Signal::SIGKILL);
        pending().await
    }

    /// Apart from the relay, so that signals get through while a rank takes its time to save.
    async fn handle_commands(
        &self,
        mut commands: Commands,
        process: &Process,
        relay: mpsc::UnboundedSender<Order>,
    ) -> Infallible {
        let mut saves: HashMap<CheckpointId, CancellationToken> = HashMap::new();
        loop {
            match next(&mut commands).await {
                Command::Save { id } => {
                    let save =
                        Save { id, dir: self.paths.staged.join(id.to_string()), unwanted: CancellationToken::new() };
                    saves.retain(|_, unwanted| !unwanted.is_cancelled());
                    saves.insert(id, save.unwanted.clone());
                    let _ = relay.send(Order::Save(save));
                }
                Command::Discard { id } => {
                    if let Some(unwanted) = saves.remove(&id) {
                        unwanted.cancel();
                    }
                }
                Command::Verdict(verdict) => {
                    if verdict == Verdict::Leave {
                        self.unwanted.cancel();
                    }
                    let _ = relay.send(Order::Verdict(verdict));
                }
                Command::Terminate => process.signal(Signal::SIGTERM),
                Command::Kill => {
                    process.signal(Signal::SIGKILL);
                    let _ = relay.send(Order::GiveUp);
                }
                other => self.handle_common(&other),
            }
        }
    }

    /// The commands that count whether or not the rank has started.
    pub fn handle_common(&self, command: &Command) {
        match command {
            Command::Expect { wants_checkpoint } => {
                self.wants_checkpoint.store(*wants_checkpoint && self.launch.reports, Ordering::Relaxed);
            }
            Command::Interrupt => {
                self.unwanted.cancel();
                if let Err(error) = File::create(&self.paths.interrupt_file) {
                    tracing::warn!("the rank will learn of the interrupt only at its next report: {error}");
                }
            }
            other => tracing::debug!("nothing to do for {other:?}"),
        }
    }
}

pub async fn next(commands: &mut Commands) -> Command {
    let Some(command) = commands.recv().await else { return pending().await };
    command
}
