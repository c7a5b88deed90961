//! One run on this pod, from `Prepare` until its files have left the disk.
//!
//! All its parts are futures of one task. When that ends nothing of the run is left, and no event can follow.

use std::{collections::HashMap, convert::Infallible, future::pending, sync::Arc, time::Duration};

use cultivar_model::CheckpointId;
use cultivar_protocol::{
    peer::{Command, Launch},
    process::Verdict,
};
use nix::sys::signal::Signal;
use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    context::RunContext,
    control::{Commands, RunControl, next},
    files::{
        artifacts,
        open::Saves,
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

/// How long a program that only prints its reports has between SIGTERM and SIGKILL.
const TERMINATE_TO_KILL: Duration = Duration::from_secs(10);
/// How long its other ranks have to finish by themselves, since they are also told to leave when rank 0 has exited.
const OTHER_RANKS_PATIENCE: Duration = Duration::from_secs(5);
/// How long it has at an interrupt to close a file, before SIGTERM.
const SAVE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Run {
    state: Arc<SeatState>,
    context: RunContext,
    pub control: RunControl,
}

impl Run {
    pub fn new(state: Arc<SeatState>, launch: Launch) -> Self {
        let paths = state.layout.next_run(&launch.trial);
        state.launcher_ranks.register(state.seat.rank, paths.clone());
        Self {
            control: RunControl::new(launch.reports, paths.interrupt_file.clone()),
            context: RunContext::new(state.pod.clone(), launch, paths, state.events.clone()),
            state,
        }
    }

    /// Returns only after `finish`.
    pub async fn carry_out(self, mut commands: Commands) {
        if self.control.finish.run_until_cancelled(self.state.layout.occupy(&self.context.paths)).await.is_none() {
            return;
        }
        if let Some((prepared, mut running)) =
            start::start(&self.state, &self.context, &self.control, &mut commands).await
        {
            let rank_gone = CancellationToken::new();
            let serve = async {
                let done = self.serve_rank(&prepared, &mut running, commands).await;
                self.keep_or_end(running, done).await;
                rank_gone.cancel();
            };
            let mirror = async {
                if let Some(mirror) = &prepared.mirror {
                    artifacts::mirror_until(&self.context, mirror, prepared.restored_output, &rank_gone).await;
                }
            };
            tokio::join!(serve, self.control.abandon.run_until_cancelled(mirror));
        }
        self.control.finish.cancelled().await;
        self.state.layout.vacate(&self.context.paths).await;
    }

    /// Serves the rank until `finish`. Gives the connection on which it has said `Done`, if it has.
    async fn serve_rank(&self, prepared: &Prepared, running: &mut Running, commands: Commands) -> Option<Connection> {
        let (orders, relay_orders) = mpsc::unbounded_channel();
        let (calls, relay_calls) = mpsc::unbounded_channel();
        let (relay_uploads, staged) = mpsc::unbounded_channel();
        let (exit, relay_exit) = oneshot::channel();
        let (says_done, mut said_done) = mpsc::unbounded_channel();
        let relay = ReportRelay::new(
            &self.context,
            prepared.mirror.as_ref(),
            relay_uploads,
            relay_exit,
            running.printed.take(),
        );
        let done = self.context.pod.setup.reuse_processes.then_some(says_done);
        let server = SocketServer { wants_checkpoint: &self.control.wants_checkpoint, calls, done };
        let (process, mut done) = (&running.process, None);
        let watch = async {
            tokio::select! {
                biased;
                _ = process.reaped() => {}
                Some(connection) = said_done.recv() => done = Some(connection),
            }
            let outcome = match done {
                Some(_) => process.done().await,
                None => process.exit(&self.context.pod, &running.invocation, self.context.rank()).await,
            };
            let _ = exit.send(outcome);
            pending::<Infallible>().await
        };
        // These outlive the `select`, so that the rank is killed while its connections are still open. Otherwise its
        // last words would be about their closing.
        let mut connections = std::pin::pin!(server.serve(&prepared.listener));
        let mut relay = std::pin::pin!(relay.serve(relay_orders, relay_calls));
        tokio::select! {
            () = self.control.finish.cancelled() => {}
            never = self.handle_commands(commands, process, orders) => match never {},
            never = &mut connections => match never {},
            never = &mut relay => match never {},
            never = uploads::serve(&self.context, staged) => match never {},
            never = watch => match never {},
            never = self.terminate_when_unwanted(process), if self.context.launch.stdout.is_some() => match never {},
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
        let is_lowest = self.state.launcher_ranks.lowest == self.context.rank();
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
        self.control.unwanted.cancelled().await;
        process.expect_exit();
        if self.context.paths.interrupt_file.exists() {
            // It may resume from a file that it is writing.
            let patience = SAVE_PATIENCE.min(Duration::from_secs(self.context.pod.setup.grace_seconds) / 6);
            Saves::under(&self.context.paths.output).wait(patience).await;
        } else if self.context.rank() != 0 {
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
                    let save = Save {
                        id,
                        dir: self.context.paths.staged.join(id.to_string()),
                        unwanted: CancellationToken::new(),
                    };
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
                        self.control.unwanted.cancel();
                    }
                    let _ = relay.send(Order::Verdict(verdict));
                }
                Command::Terminate => process.signal(Signal::SIGTERM),
                Command::Kill => {
                    process.signal(Signal::SIGKILL);
                    let _ = relay.send(Order::GiveUp);
                }
                other => self.control.handle_common(&other),
            }
        }
    }
}
