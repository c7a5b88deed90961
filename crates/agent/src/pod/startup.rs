//! The first thing that PID 1 does: takes charge of signals and child processes, and reads what the operator has set.

use std::{env, ffi::OsString, io, net::IpAddr, num::NonZero, path::Path};

use anyhow::Context;
use cultivar_protocol::pod::{CPU_REQUEST_VAR, POD_IP_VAR, SETUP_VAR, Setup};
use cultivar_storage::Store;
use nix::{
    ifaddrs::getifaddrs,
    sys::resource::{Resource, getrlimit, setrlimit},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::OnceCell,
};
use tokio_util::sync::CancellationToken;

use super::python;
use crate::{
    links::{installed, tracking::Tracking},
    rank::{Container, Layout, Leftovers, OomKills, Pod, Reaper, Strays, gpus},
};

pub fn from_environment(command: Vec<OsString>) -> anyhow::Result<Pod> {
    // First of all, because the kernel drops a signal that PID 1 has no handler for.
    let terminating = watch_stop_signals().context("cannot handle signals")?;
    let setup = serde_json::from_str::<Setup>(&variable(SETUP_VAR)?);
    let setup = setup.with_context(|| format!("{SETUP_VAR} is not valid"))?;
    let host = variable(POD_IP_VAR)?.parse().with_context(|| format!("{POD_IP_VAR} is not valid"))?;
    let bin_dir = installed::bin_dir()?;
    let layout = Layout::new(Path::new(&setup.home), setup.staging.as_deref().map(Path::new));
    let working_dir = match setup.code {
        Some(_) => layout.code(),
        None => env::current_dir().context("cannot find the working directory")?,
    };
    let python_dir = Path::new(&setup.home).join("python");
    python::install(&python_dir).with_context(|| format!("cannot write to {}", python_dir.display()))?;
    make_room_for_files(setup.shape.seats_in(setup.index).count() as u64);
    let roots = installed::roots(&bin_dir);
    let store = (setup.store.as_ref())
        .map(|location| Store::open(location, roots.as_deref()).with_scratch(&Path::new(&setup.home).join("scratch")));
    Ok(Pod {
        tracking: Tracking::from_environment(store.as_ref(), roots.as_deref())?,
        store,
        leftovers: Leftovers::new(&working_dir, &setup),
        strays: Strays::new(setup.shape.slots),
        container: Container {
            command,
            variables: env::vars_os().collect(),
            working_dir,
            bin_dir,
            python_dir,
            interface: interface_with(host),
            threads: env::var(CPU_REQUEST_VAR).ok().and_then(|cores| cores.parse().ok()).map_or(1, NonZero::get),
            gpus: gpus::find(),
        },
        layout,
        code: OnceCell::new(),
        reaper: Reaper::start().context("cannot take charge of child processes")?,
        oom_kills: OomKills::of_this_container(),
        setup,
        host,
        terminating,
    })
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
