//! The thin shell around the plan: watches, the agents' endpoint, and writes to the API server.
//!
//! Every replica answers probes and stands for election. Only the leader holds caches and listens for agents.

pub mod cache;
pub mod endpoint;
pub mod links;
pub mod memory;
pub mod threads;

mod admission;
mod config;
mod controller;
mod events;
mod http;
mod key;
mod leadership;
mod metrics;
mod stranded;
mod warnings;
mod watch;
mod writes;

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
};

use cultivar_protocol::control::Hello;
use futures::channel::mpsc;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, Client, api::PostParams};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

pub use self::config::Config;
use self::{
    cache::ExperimentKey,
    endpoint::{Host, Refusal},
    events::Events,
    key::KeySecret,
    leadership::Election,
    links::Links,
    memory::Memory,
    metrics::Metrics,
};
use crate::view::Installation;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not reach the API server")]
    Connect(#[from] Box<kube::Error>),
    #[error("could not read or make the Secret {0}")]
    Secret(String, #[source] Box<kube::Error>),
    #[error("the Secret {0} holds no usable tls.crt and tls.key; delete it, and the operator makes another")]
    Key(String, #[source] cultivar_tls::Error),
    #[error("could not listen on {0}")]
    Listen(SocketAddr, #[source] std::io::Error),
    #[error("could not handle signals")]
    Signals(#[source] std::io::Error),
}

/// What lasts as long as one term of leadership.
struct Operator {
    client: Client,
    memory: Memory,
    events: Events,
    metrics: Arc<Metrics>,
    /// By pod UID.
    warnings: Mutex<HashMap<String, warnings::Warning>>,
    wakes: mpsc::UnboundedSender<ExperimentKey>,
}

impl Host for Operator {
    fn links(&self) -> &Links {
        &self.memory.links
    }

    async fn identify(&self, hello: &Hello) -> Result<(ExperimentKey, String), Refusal> {
        admission::identify(self, hello).await
    }

    fn count_refusal(&self) {
        self.metrics.refused();
    }

    fn count_caller(&self) -> impl Send {
        self.metrics.admitted()
    }

    fn wake(&self, key: &ExperimentKey) {
        // The controller has gone only if the operator is standing down.
        let _ = self.wakes.unbounded_send(key.clone());
    }
}

/// Runs until SIGTERM.
pub async fn run(config: Config) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let client = Client::try_default().await.map_err(Box::new)?;
    let id = installation_id(&client).await?;
    let metrics = Arc::new(Metrics::new());
    // Only now, so that a replica which can't reach the API server never counts as ready.
    tokio::spawn(http::serve(bind(config.listen_http).await?, metrics.clone()));
    let election = Election::new(Api::namespaced(client.clone(), &config.namespace), &config.lease, &config.identity);
    let terms = async {
        loop {
            election.win().await;
            tracing::info!("took the Lease");
            tokio::select! {
                outcome = Box::pin(lead(&client, &config, &id, &metrics)) => outcome?,
                () = election.hold() => tracing::warn!("lost the Lease"),
            }
        }
    };
    let outcome = tokio::select! {
        failure = terms => failure,
        _ = terminate.recv() => Ok(()),
    };
    election.resign().await;
    outcome
}

/// Returns if the key is replaced, to start afresh with the new one. Dropping it closes the agents' connections.
async fn lead(client: &Client, config: &Config, id: &str, metrics: &Arc<Metrics>) -> Result<(), Error> {
    let secret = KeySecret::new(Api::namespaced(client.clone(), &config.namespace), &config.tls_secret);
    let credentials = secret.load().await.map_err(|error| Error::Secret(config.tls_secret.clone(), error))?;
    let tls = credentials.server().map_err(|error| Error::Key(config.tls_secret.clone(), error))?;
    let installation = Installation {
        tracking_patience: None,
        id: id.to_owned(),
        address: config.advertise.clone(),
        certificate: credentials.certificate.clone(),
        agent_image: config.agent_image.clone(),
        agent_image_pull_policy: config.agent_image_pull_policy.clone(),
        agent_image_pull_secrets: config.agent_image_pull_secrets.clone(),
        architectures: config.architectures.iter().filter(|name| !name.is_empty()).cloned().collect(),
    };
    let (wakes, woken) = mpsc::unbounded();
    let operator = Arc::new(Operator {
        client: client.clone(),
        memory: Memory::new(installation.clone()),
        events: Events::start(client.clone(), config.identity.clone()),
        metrics: metrics.clone(),
        warnings: Mutex::default(),
        wakes,
    });
    let serve_agents = async {
        let listener = bind(config.listen).await?;
        metrics.describe(&operator);
        let serve = endpoint::serve(operator.clone(), listener, tls.into());
        tokio::join!(serve, stranded::replace(&operator, &installation));
        Ok(())
    };
    tokio::select! {
        outcome = controller::run(operator.clone(), woken, config.watch_namespace.as_deref(), serve_agents) => outcome,
        () = secret.keep(&credentials) => Ok(()),
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    let outcome = match TcpListener::bind(address).await {
        // The kernel has no IPv6.
        Err(_) if address.ip().is_unspecified() => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await,
        outcome => outcome,
    };
    outcome.map_err(|error| Error::Listen(address, error))
}

/// The UID of the operator's own service account: it survives upgrades, differs between clusters and takes no rights.
async fn installation_id(client: &Client) -> Result<String, Box<kube::Error>> {
    let review = Api::all(client.clone()).create(&PostParams::default(), &SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    Ok(user.uid.or(user.username).unwrap_or_default())
}
