//! One seat's loop. Takes its commands from `seats`, begins and ends each `run`, and passes the rest on to it.

use std::{future::pending, sync::Arc};

use cultivar_protocol::peer::{Command, Event, Launch};
use cultivar_storage::checkpoint;
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use super::{pod::Pod, run::Run, seat_state::SeatState};

pub enum StopReason {
    Released,
    LeadLost,
}

/// Serves one lead. By the time it returns, no process or file of any run is left.
pub async fn run(state: Arc<SeatState>, mut commands: mpsc::UnboundedReceiver<Command>) -> StopReason {
    let (pod, seat) = (&state.pod, state.seat);
    let emit = |event| state.events.emit(event);
    let mut current: Option<ActiveRun> = None;
    let mut collections = FuturesUnordered::new();
    let mut said_terminating = false;
    let reason = loop {
        tokio::select! {
            // The signal first, so that the lead takes the exits that it causes for a disruption and not a failure.
            biased;
            () = pod.terminating.cancelled(), if !said_terminating => {
                said_terminating = true;
                emit(Event::Terminating);
            }
            () = ended(&mut current) => emit(Event::Finished),
            Some(collected) = collections.next() => emit(collected),
            command = commands.recv() => match (command, &current) {
                (None, _) => break StopReason::LeadLost,
                (Some(Command::Release), _) => break StopReason::Released,
                (Some(Command::Collect { folders }), _) => collections.push(collect(pod, seat.rank, folders)),
                (Some(Command::Prepare(launch)), _) => {
                    if drop_run(&mut current).await {
                        emit(Event::Finished);
                    }
                    current = Some(ActiveRun::begin(state.clone(), *launch));
                }
                (Some(Command::Finish | Command::Abandon), None) => emit(Event::Finished),
                (Some(Command::Finish), Some(run)) => run.finish.cancel(),
                (Some(Command::Abandon), Some(run)) => run.abandon.cancel(),
                (Some(command), Some(run)) => drop(run.commands.send(command)),
                (Some(command), None) => tracing::debug!("there is no run for {command:?}"),
            },
        }
    };
    drop_run(&mut current).await;
    if let Some(kept) = state.take_kept() {
        kept.shut_down().await;
    }
    reason
}

struct ActiveRun {
    commands: mpsc::UnboundedSender<Command>,
    finish: CancellationToken,
    abandon: CancellationToken,
    task: JoinHandle<()>,
}

impl ActiveRun {
    fn begin(state: Arc<SeatState>, launch: Launch) -> Self {
        let run = Run::new(state, launch);
        let (commands, run_commands) = mpsc::unbounded_channel();
        let (finish, abandon) = (run.control.finish.clone(), run.control.abandon.clone());
        Self { commands, finish, abandon, task: tokio::spawn(run.carry_out(run_commands)) }
    }
}

/// Never returns while there is no run. Cancel-safe.
async fn ended(current: &mut Option<ActiveRun>) {
    let Some(run) = current else { return pending().await };
    (&mut run.task).await.expect("a run does not panic");
    *current = None;
}

/// Abandons the run, if there is one. Tells whether the lead had asked it to end, and so is owed a `Finished`.
async fn drop_run(current: &mut Option<ActiveRun>) -> bool {
    let Some(run) = current else { return false };
    let asked = run.finish.is_cancelled();
    run.abandon.cancel();
    ended(current).await;
    asked
}

/// Tries once. What is left has no manifest, so a later sweep takes it as debris.
async fn collect(pod: &Pod, rank: u32, folders: Vec<String>) -> Event {
    if let Some(store) = &pod.store {
        for folder in &folders {
            if let Err(error) = checkpoint::delete_rank(store, folder, rank).await {
                tracing::warn!("cannot collect {folder}: {error}");
            }
        }
    }
    Event::Collected { folders }
}
