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
};

use cultivar_protocol::{
    CheckpointId,
    peer::{Command, Event, Launch},
};
use cultivar_storage::Store;
use nix::sys::signal::Signal;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    artifacts,
    desk::{Desk, Order},
    invocation::Invocation,
    layout::RunPaths,
    prepare::{Prepared, Unprepared, prepare},
    process::{self, Group, Process},
    socket,
    trouble::Troubles,
    uploads::{self, Save},
};
use crate::ownership::Ownership;
use crate::pod::Pod;

type Commands = mpsc::UnboundedReceiver<Command>;

pub struct Run {
    pub pod: Arc<Pod>,
    pub launch: Launch,
    pub paths: RunPaths,
    pub troubles: Troubles,
    /// Ends the run.
    pub finish: CancellationToken,
    /// Ends it without flushing the output folder.
    pub abandon: CancellationToken,
    wants_checkpoint: AtomicBool,
    events: mpsc::UnboundedSender<Event>,
}

impl Run {
    pub fn new(pod: Arc<Pod>, launch: Launch, events: mpsc::UnboundedSender<Event>) -> Self {
        let abandon = CancellationToken::new();
        Self {
            paths: pod.layout.next_run(&launch.trial, pod.setup.index),
            troubles: Troubles::new(events.clone()),
            finish: abandon.child_token(),
            wants_checkpoint: AtomicBool::new(false),
            pod,
            launch,
            abandon,
            events,
        }
    }

    /// Why this run must write no more, if the store shows a later one.
    pub async fn superseded(&self) -> cultivar_storage::Result<Option<String>> {
        let Some((store, folder)) = self.storage() else { return Ok(None) };
        let (experiment, _) = folder.rsplit_once('/').unwrap_or_default();
        Ok(Ownership::read(store, experiment, folder).await?.fence(self.launch.run))
    }

    pub fn rank(&self) -> u32 {
        self.pod.setup.index
    }

    /// The store and the trial's folder in it.
    pub fn storage(&self) -> Option<(&Store, &str)> {
        self.pod.store.as_ref().zip(self.launch.folder.as_deref())
    }

    pub fn emit(&self, event: Event) {
        // The runner learns of a lost lead from its commands.
        let _ = self.events.send(event);
    }

    /// Returns only after `finish`.
    pub async fn carry_out(self, mut commands: Commands) {
        if let Some((prepared, process)) = self.finish.run_until_cancelled(self.start(&mut commands)).await {
            let rank_gone = CancellationToken::new();
            let attend = async {
                let mut process = process;
                self.attend(&prepared, &mut process, commands).await;
                process.end().await;
                rank_gone.cancel();
            };
            let mirror = async {
                if let Some(mirror) = &prepared.mirror {
                    artifacts::mirror_until(&self, mirror, &rank_gone).await;
                }
            };
            tokio::join!(attend, self.abandon.run_until_cancelled(mirror));
        }
        self.pod.layout.clear().await;
    }

    /// Says so and never returns if the rank can't start.
    async fn start(&self, commands: &mut Commands) -> (Prepared, Process) {
        let prepared = match prepare(self).await {
            Ok(prepared) => Ok(prepared),
            // Held back until `Start`, which is when the lead listens for failures.
            Err(Unprepared::Pod(cause)) => Err(cause),
            Err(Unprepared::Source(cause)) => {
                self.emit(Event::RestoreFailed { cause });
                return pending().await;
            }
        };
        self.emit(Event::Prepared { warm: false });
        let master_port = loop {
            match next(commands).await {
                Command::Start { master_port, .. } => break master_port,
                other => self.take_note(&other),
            }
        };
        match prepared.and_then(|prepared| Ok((prepared, self.spawn(master_port)?))) {
            Ok(started) => started,
            Err(cause) => {
                tracing::warn!("{} could not start: {cause}", self.launch.trial);
                self.emit(Event::Exited(process::failed_start(&cause)));
                pending().await
            }
        }
    }

    fn spawn(&self, master_port: u16) -> Result<Process, String> {
        let invocation = Invocation::new(&self.pod.container, &self.launch, &self.paths, self.rank(), master_port);
        tracing::info!(
            "starting rank {} of {} after iteration {}",
            self.rank(),
            self.launch.trial,
            self.launch.iteration
        );
        Process::start(&self.pod, invocation, &self.paths)
    }

    /// Serves the rank until `finish`.
    async fn attend(&self, prepared: &Prepared, process: &mut Process, commands: Commands) {
        let (orders, desk_orders) = mpsc::unbounded_channel();
        let (calls, desk_calls) = mpsc::unbounded_channel();
        let (desk_uploads, staged) = mpsc::unbounded_channel();
        let (exit, desk_exit) = oneshot::channel();
        let desk = Desk::new(self, prepared.mirror.as_ref(), desk_uploads, desk_exit);
        let group = process.group;
        let watch = async {
            let _ = exit.send(process.exit(&self.pod.container.working_dir).await);
            pending::<Infallible>().await
        };
        // Killed while its connections are still open, or the rank's last words would be about their closing.
        let finish = async {
            self.finish.cancelled().await;
            group.signal(Signal::SIGKILL);
        };
        tokio::select! {
            () = finish => {}
            never = self.obey(commands, group, orders) => match never {},
            never = socket::serve(&prepared.listener, &self.wants_checkpoint, calls) => match never {},
            never = desk.serve(desk_orders, desk_calls) => match never {},
            never = uploads::serve(self, staged) => match never {},
            never = watch => match never {},
        }
    }

    /// Apart from the desk, so that signals get through while a rank takes its time to save.
    async fn obey(&self, mut commands: Commands, group: Group, desk: mpsc::UnboundedSender<Order>) -> Infallible {
        let mut saves: HashMap<CheckpointId, CancellationToken> = HashMap::new();
        loop {
            match next(&mut commands).await {
                Command::Save { id } => {
                    let save =
                        Save { id, dir: self.paths.staged.join(id.to_string()), unwanted: CancellationToken::new() };
                    saves.retain(|_, unwanted| !unwanted.is_cancelled());
                    saves.insert(id, save.unwanted.clone());
                    let _ = desk.send(Order::Save(save));
                }
                Command::Discard { id } => {
                    if let Some(unwanted) = saves.remove(&id) {
                        unwanted.cancel();
                    }
                }
                Command::Verdict(verdict) => {
                    let _ = desk.send(Order::Verdict(verdict));
                }
                Command::Terminate => group.signal(Signal::SIGTERM),
                Command::Kill => group.signal(Signal::SIGKILL),
                other => self.take_note(&other),
            }
        }
    }

    /// The commands that count whether or not the rank has started.
    fn take_note(&self, command: &Command) {
        match command {
            Command::Expect { wants_checkpoint } => {
                self.wants_checkpoint.store(*wants_checkpoint && self.launch.reports, Ordering::Relaxed);
            }
            Command::Interrupt => {
                if let Err(error) = File::create(&self.paths.interrupt_file) {
                    tracing::warn!("the rank will learn of the interrupt only at its next report: {error}");
                }
            }
            other => tracing::debug!("nothing to do for {other:?}"),
        }
    }
}

async fn next(commands: &mut Commands) -> Command {
    let Some(command) = commands.recv().await else { return pending().await };
    command
}
