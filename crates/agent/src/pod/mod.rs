//! The life of a worker pod's first process, and the top layer.
//!
//! After `startup`, pod 0 runs the `lead` beside its own seats, and any other pod runs the `follower`. Either has until
//! the end of the grace period to store its work.

mod python;
mod startup;

use std::{ffi::OsString, fs, io, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use futures::future::{self, Either};
use tokio::{runtime, sync::mpsc, time::sleep};
use tracing_subscriber::EnvFilter;

use crate::{
    follower, lead,
    links::log_readers,
    rank::{self, Pod, seats},
};

/// Where the kubelet looks for a container's last words.
const TERMINATION_LOG: &str = "/dev/termination-log";
/// Not `RUST_LOG`, which belongs to the user's program.
const LOG_VAR: &str = "CULTIVAR_LOG";

pub fn run(command: Vec<OsString>) -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_env(LOG_VAR).unwrap_or_else(|_| EnvFilter::new("warn,cultivar=info"));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_ansi(false).init();
    keep_heap_small();
    let outcome = on_runtime(serve(command));
    // Outside a container, nothing else would.
    rank::kill_descendants();
    if let Err(error) = &outcome {
        // Never created: outside a pod there is nobody to read it.
        let log = fs::File::options().write(true).truncate(true).open(TERMINATION_LOG);
        let _ = log.and_then(|mut log| io::Write::write_all(&mut log, format!("cultivar-agent: {error:#}").as_bytes()));
    }
    outcome
}

/// The agent lives within the program's memory limit. Left alone, glibc keeps a heap for each thread, and each grows to
/// hold the pages of a long history. A transfer's chunks stay below the threshold, and so are reused.
#[expect(unsafe_code, reason = "no crate wraps mallopt")]
fn keep_heap_small() {
    // SAFETY: `mallopt` has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        use nix::libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
        mallopt(M_ARENA_MAX, 1);
        mallopt(M_MMAP_THRESHOLD, 640 << 10);
        mallopt(M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// One thread does all the waiting. Files and checksums go to others, which end when idle.
fn on_runtime(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
    let outcome = runtime.block_on(work);
    // A thread stuck on a dead mount must not keep the pod alive.
    runtime.shutdown_background();
    outcome
}

async fn serve(command: Vec<OsString>) -> anyhow::Result<()> {
    let pod = Arc::new(startup::from_environment(command)?);
    // A container that restarts finds its predecessor's files.
    pod.layout.clear().await;
    let mlflow = pod.tracking.as_ref().and_then(|tracking| tracking.mlflow.clone());
    let mut tracker = lead::Tracker::new(mlflow, pod.store.clone());
    let work = async {
        if pod.setup.index == 0 {
            return lead_group(&pod, &mut tracker).await;
        }
        follower::run(&pod).await;
        Ok(())
    };
    let grace = async {
        pod.terminating.cancelled().await;
        sleep(Duration::from_secs(pod.setup.grace_seconds)).await;
    };
    tokio::select! {
        biased;
        outcome = work => outcome?,
        () = grace => bail!("the grace period of {} s ended before the pod's work was stored", pod.setup.grace_seconds),
    }
    tracker.leave().await;
    log_readers::wait_until_gone(Path::new(&pod.setup.home)).await;
    Ok(())
}

async fn lead_group(pod: &Arc<Pod>, tracker: &mut lead::Tracker) -> anyhow::Result<()> {
    let (commands, runner_commands) = mpsc::unbounded_channel();
    let (runner_events, events) = mpsc::unbounded_channel();
    let lead = Box::pin(lead::run(pod.setup.clone(), pod.host, pod.store.clone(), tracker, commands, events));
    let runner = Box::pin(seats::run(pod, runner_commands, runner_events));
    match future::select(lead, runner).await {
        Either::Left((outcome, runner)) => {
            runner.await;
            outcome
        }
        Either::Right(_) => Ok(()),
    }
}
