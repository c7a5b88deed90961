//! `dashboard`: the report's page, kept current, for every Experiment of a namespace or a store.
//!
//! ```text
//! browser ──> access ──> routes ──> feed: one Experiment's Report, for as long as a page asks for it
//!                          │          ├── preview: a few Trials of a large search, to begin with
//!                          │          ├── objects: its Trials, from a watch or from the store
//!                          │          └── histories: their curves, through the reader
//!                          └──> logs, events, files: of one trial, when they are asked for
//! ```
//!
//! The reader's futures can't change threads, and a large page takes a while to make. So each request, and each part of
//! a feed, has a thread of its own.

mod access;
mod events;
mod feed;
mod files;
mod histories;
mod logs;
mod objects;
mod overview;
mod preview;
mod reply;
mod routes;

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::Context;
use axum::Router;
use tokio::{net::TcpListener, runtime::Handle, task::spawn_blocking};

use self::{access::Access, feed::Feeds};
use crate::{
    cluster::{Cluster, Kind, Name, name},
    output::print,
    terminal::say,
};

#[derive(clap::Args)]
pub struct Args {
    /// The Experiment to open on. Default: the only one, or else a list of all
    experiment: Option<Name>,
    /// The port on 127.0.0.1. Default: any that is free
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

struct Dashboard {
    cluster: Cluster,
    access: Access,
    feeds: Feeds,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let first = match &args.experiment {
        // Asking a store for the Experiment would read all its trials.
        Some(Name { kind: None | Some(Kind::Experiment), name })
            if cluster.store().is_some_and(|store| store.names().contains(name)) =>
        {
            Some(name.clone())
        }
        Some(wanted) => Some(name(&cluster.scope(Some(wanted), Kind::Experiment).await?.experiment).to_owned()),
        None => <[String; 1]>::try_from(cluster.experiment_names().await?).ok().map(|[only]| only),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}", args.port))?;
    let dashboard = Dashboard { cluster: cluster.clone(), access: Access::new(), feeds: Feeds::default() };
    let query = first.as_ref().map(|name| format!("?experiment={name}")).unwrap_or_default();
    if let Some(name) = &first {
        dashboard.feeds.prepare(cluster, name);
    }
    say(format_args!("Showing {} until Ctrl-C. Keep this address to yourself:", cluster.place()));
    print(format!("http://{}/{}/{query}\n", listener.local_addr()?, dashboard.access.secret()))?;
    let routes = Router::new().fallback(routes::answer).with_state(Arc::new(dashboard));
    Ok(axum::serve(listener, routes).await?)
}

fn on_its_own_thread(work: impl AsyncFnOnce() + Send + 'static) {
    spawn_blocking(move || Handle::current().block_on(work()));
}
