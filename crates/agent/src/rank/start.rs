//! From `Prepare` to a process that works on the trial: a new one, or the one that the seat has kept.

use std::{future::pending, sync::Arc};

use cultivar_protocol::peer::{Command, Event};
use tokio::sync::mpsc;

use super::{
    context::RunContext,
    control::{Commands, RunControl, next},
    launcher_ranks::Started,
    output::{Destination, Heard, Printed, printed::Assembler},
    prepare::{Prepared, Unprepared, prepare},
    process::{self, Process, invocation::Invocation, leak::LeakWatch},
    saved,
    seat_state::SeatState,
};

/// A program that prints reports faster than they are judged waits once this many have piled up.
const PRINTED_BACKLOG: usize = 256;
const GONE: &str = "the process that was kept for it had ended";

pub struct Running {
    pub process: Arc<Process>,
    pub invocation: Invocation,
    pub leaks: LeakWatch,
    pub printed: Option<mpsc::Receiver<Printed>>,
}

struct StartOrder {
    prepared: Result<Prepared, String>,
    master_port: u16,
    warm: bool,
}

/// Nothing if the run is finished first, or if the rank can't start, which the lead is told.
pub async fn start(
    state: &SeatState,
    run: &RunContext,
    control: &RunControl,
    commands: &mut Commands,
) -> Option<(Prepared, Running)> {
    let pod = &run.pod;
    let ready = get_ready(state, run, control, commands);
    let StartOrder { mut prepared, master_port, warm } = control.finish.run_until_cancelled(ready).await?;
    let mut invocation = invoke(state, run, master_port);
    invocation.add_defaults(prepared.iter().flat_map(|prepared| &prepared.variables));

    // Not cancelled from here on, so that no process is left without an owner.
    let mut kept = state.take_kept();
    let unusable = kept.take_if(|kept| !(warm && prepared.is_ok() && kept.can_follow(&invocation.spec)));
    if let Some(unusable) = unusable {
        unusable.shut_down().await;
    }
    let reader = prepared.as_mut().ok().and_then(|prepared| prepared.reader.take());
    let (reports, printed) = reader
        .map(|reader| {
            let ((lines, heard), (reports, printed)) = (mpsc::channel(PRINTED_BACKLOG), mpsc::channel(PRINTED_BACKLOG));
            tokio::spawn(Assembler::new(reader).serve(heard, reports));
            (lines, printed)
        })
        .unzip();
    if state.launcher_ranks.lowest == run.rank() {
        let started = match (&prepared, &kept) {
            (Err(cause), _) => Err(cause.clone()),
            (Ok(_), Some(kept)) => resume(run, kept.process.clone(), reports).await,
            // The other ranks go on in their old process group, which a new process could not join.
            (Ok(_), None) if warm && pod.setup.shape.world_size() > 1 => Err(GONE.into()),
            (Ok(_), None) => spawn(run, &invocation, reports),
        };
        state.launcher_ranks.announce(started);
    }
    let started = tokio::select! {
        biased;
        started = state.launcher_ranks.started() => Some(started),
        () = control.finish.cancelled() => None,
    };
    let lost = warm && kept.is_none() && state.launcher_ranks.lowest != run.rank();
    match started.map(|started| Ok::<_, String>((prepared?, started?))) {
        Some(Ok((mut prepared, process))) if !lost => {
            let printed = printed.map(|printed| {
                let Some(files) = prepared.files.take() else { return printed };
                let (relay, with_files) = mpsc::channel(1);
                let (folders, unwanted) =
                    ((run.paths.staged.clone(), run.paths.output.clone()), control.unwanted.clone());
                let watch = saved::watch(files, folders, process.clone(), unwanted, (printed, relay));
                tokio::spawn(control.finish.clone().run_until_cancelled_owned(watch));
                with_files
            });
            let leaks = match kept {
                Some(kept) => kept.hand_over(&invocation).await,
                None => LeakWatch::default(),
            };
            return Some((prepared, Running { process, invocation, leaks, printed }));
        }
        Some(outcome) => {
            let cause = outcome.err().unwrap_or_else(|| GONE.into());
            let exit = process::failed_start(&cause);
            tracing::warn!("{} {}", run.launch.trial, exit.failure.as_deref().unwrap_or_default());
            run.emit(Event::Exited(exit));
        }
        None => {}
    }
    if let Some(kept) = kept {
        kept.shut_down().await;
    }
    None
}

/// Prepares, and waits for `Start`. Never returns if the checkpoint can't be restored.
async fn get_ready(state: &SeatState, run: &RunContext, control: &RunControl, commands: &mut Commands) -> StartOrder {
    let prepared = match prepare(run).await {
        Ok(prepared) => Ok(prepared),
        // Held back until `Start`, which is when the lead listens for failures.
        Err(Unprepared::Pod(cause)) => Err(cause),
        Err(Unprepared::Source(cause)) => {
            run.emit(Event::RestoreFailed { cause });
            return pending().await;
        }
    };
    // The port is not known yet, so a command that names it never gets a kept process.
    run.emit(Event::Prepared { warm: state.has_kept(|kept| kept.can_follow(&invoke(state, run, 0).spec)) });
    loop {
        match next(commands).await {
            Command::Start { master_port, warm } => return StartOrder { prepared, master_port, warm },
            other => control.handle_common(&other),
        }
    }
}

fn invoke(state: &SeatState, run: &RunContext, master_port: u16) -> Invocation {
    let ranks = state.launcher_ranks.paths();
    Invocation::new(&run.pod.container, &run.pod.setup, &run.launch, state.seat.slot, &ranks, master_port)
}

fn spawn(run: &RunContext, invocation: &Invocation, reports: Option<mpsc::Sender<Heard>>) -> Started {
    tracing::info!("starting rank {} of {} after iteration {}", run.rank(), run.launch.trial, run.launch.iteration);
    Process::start(&run.pod, invocation, destination(run, reports)).map(Arc::new)
}

async fn resume(run: &RunContext, process: Arc<Process>, reports: Option<mpsc::Sender<Heard>>) -> Started {
    let (rank, launch) = (run.rank(), &run.launch);
    tracing::info!("starting rank {rank} of {} after iteration {} in a kept process", launch.trial, launch.iteration);
    process.begin_trial(&run.pod, destination(run, reports)).await;
    Ok(process)
}

fn destination(run: &RunContext, reports: Option<mpsc::Sender<Heard>>) -> Destination {
    let (setup, trial) = (&run.pod.setup, &run.launch.trial);
    let label = if setup.shape.ranks_per_pod > 1 && !setup.external_launcher {
        Some(format!("[{trial} rank {}] ", run.rank()))
    } else {
        (setup.shape.slots > 1).then(|| format!("[{trial}] "))
    };
    Destination { folder: run.paths.output.clone(), label, lines: reports }
}
