//! The life of a worker pod's first process.

use std::{env, ffi::OsString, fs, io, net::IpAddr, num::NonZero, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use cultivar_protocol::pod::{CPU_REQUEST_VAR, POD_IP_VAR, SETUP_VAR, Setup};
use cultivar_storage::Store;
use futures::future::{self, Either};
use nix::{
    ifaddrs::getifaddrs,
    sys::resource::{Resource, getrlimit, setrlimit},
};
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::{
    commands::install,
    follower, lead,
    links::log_readers,
    rank::{Container, Layout, OomKills, Reaper, seats},
};

/// Where the kubelet looks for a container's last words.
const TERMINATION_LOG: &str = "/dev/termination-log";
/// Not `RUST_LOG`, which belongs to the user's program.
const LOG_VAR: &str = "CULTIVAR_LOG";

/// What lasts as long as the pod.
pub struct Pod {
    pub setup: Setup,
    pub host: IpAddr,
    pub store: Option<Store>,
    pub container: Container,
    pub layout: Layout,
    pub reaper: Reaper,
    pub oom_kills: OomKills,
    /// Cancelled when the kubelet asks the pod to stop.
    pub terminating: CancellationToken,
}

pub fn run(command: Vec<OsString>) -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_env(LOG_VAR).unwrap_or_else(|_| EnvFilter::new("warn,cultivar=info"));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_ansi(false).init();
    let outcome = on_runtime(serve(command));
    if let Err(error) = &outcome {
        // Never created: outside a pod there is nobody to read it.
        let log = fs::File::options().write(true).truncate(true).open(TERMINATION_LOG);
        let _ = log.and_then(|mut log| io::Write::write_all(&mut log, format!("cultivar-agent: {error:#}").as_bytes()));
    }
    outcome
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
    let pod = Arc::new(Pod::from_environment(command)?);
    // A container that restarts finds its predecessor's files.
    pod.layout.clear().await;
    let work = async {
        if pod.setup.index == 0 {
            return lead_group(&pod).await;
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
    log_readers::wait_until_gone(Path::new(&pod.setup.home)).await;
    Ok(())
}

async fn lead_group(pod: &Arc<Pod>) -> anyhow::Result<()> {
    let (commands, runner_commands) = mpsc::unbounded_channel();
    let (runner_events, events) = mpsc::unbounded_channel();
    let lead = Box::pin(lead::run(pod.setup.clone(), pod.host, pod.store.clone(), commands, events));
    let runner = Box::pin(seats::run(pod, runner_commands, runner_events));
    match future::select(lead, runner).await {
        Either::Left((outcome, runner)) => {
            runner.await;
            outcome
        }
        Either::Right(_) => Ok(()),
    }
}

impl Pod {
    fn from_environment(command: Vec<OsString>) -> anyhow::Result<Self> {
        // First of all, because the kernel drops a signal that PID 1 has no handler for.
        let terminating = watch_stop_signals().context("cannot handle signals")?;
        let setup = serde_json::from_str::<Setup>(&variable(SETUP_VAR)?);
        let setup = setup.with_context(|| format!("{SETUP_VAR} is not valid"))?;
        let host = variable(POD_IP_VAR)?.parse().with_context(|| format!("{POD_IP_VAR} is not valid"))?;
        let bin_dir = install::bin_dir()?;
        make_room_for_files(setup.shape.seats_in(setup.index).count() as u64);
        Ok(Self {
            store: setup.store.as_ref().map(|location| Store::open(location, install::roots(&bin_dir).as_deref())),
            container: Container {
                command,
                variables: env::vars_os().collect(),
                working_dir: env::current_dir().context("cannot find the working directory")?,
                bin_dir,
                interface: interface_with(host),
                threads: env::var(CPU_REQUEST_VAR).ok().and_then(|cores| cores.parse().ok()).map_or(1, NonZero::get),
            },
            layout: Layout::new(Path::new(&setup.home), setup.staging.as_deref().map(Path::new)),
            reaper: Reaper::start().context("cannot take charge of child processes")?,
            oom_kills: OomKills::of_this_container(),
            setup,
            host,
            terminating,
        })
    }
}

fn variable(name: &str) -> anyhow::Result<String> {
    env::var(name).with_context(|| format!("cannot read {name}, which the operator sets in a worker pod"))
}

/// The kubelet sends an image's `STOPSIGNAL` in place of SIGTERM.
fn watch_stop_signals() -> io::Result<CancellationToken> {
    let terminating = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::quit()] {
        let (mut arrivals, terminating) = (signal(kind)?, terminating.clone());
        tokio::spawn(async move {
            arrivals.recv().await;
            terminating.cancel();
        });
    }
    Ok(terminating)
}

/// The usual limit of 1,024 is too low for the pipes, sockets and uploads of many seats.
fn make_room_for_files(seats: u64) {
    const PER_SEAT: u64 = 64;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(seats * PER_SEAT).min(hard), hard);
    }
}

fn interface_with(host: IpAddr) -> Option<String> {
    getifaddrs().ok()?.find_map(|interface| {
        let address = interface.address?;
        let found = match host {
            IpAddr::V4(host) => address.as_sockaddr_in()?.ip() == host,
            IpAddr::V6(host) => address.as_sockaddr_in6()?.ip() == host,
        };
        found.then_some(interface.interface_name)
    })
}
