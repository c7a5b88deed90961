//! The thin shell around the plan: watches, the agents' endpoint, and writes to the API server.

pub mod cache;
pub mod links;
pub mod memory;

mod controller;
mod endpoint;
mod events;
mod leadership;
mod warnings;
mod watch;
mod writes;

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use futures::channel::mpsc;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, Client, api::PostParams};
use tokio::signal::unix::{SignalKind, signal};

use self::{cache::Family, events::Events, memory::Memory};
use crate::view::Installation;

/// Reconciles Cultivar's Experiments into Trials and worker pods.
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Config {
    /// The image that holds cultivar-agent.
    #[arg(long)]
    agent_image: String,
    /// Its pull policy.
    #[arg(long)]
    agent_image_pull_policy: Option<String>,
    /// Where agents reach the operator, as host:port.
    #[arg(long)]
    advertise: String,
    /// Where to listen for agents.
    #[arg(long, default_value = "[::]:7070")]
    listen: SocketAddr,
    /// The Lease that elects the leader.
    #[arg(long)]
    lease: String,
    /// The Lease's namespace.
    #[arg(long, env = "POD_NAMESPACE")]
    namespace: String,
    /// This replica's name.
    #[arg(long, env = "POD_NAME")]
    identity: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not reach the API server")]
    Connect(#[from] Box<kube::Error>),
    #[error("could not take part in the election")]
    Lease(#[from] kube_lease_manager::LeaseManagerError),
    #[error("could not listen for agents")]
    Listen(#[source] std::io::Error),
    #[error("could not handle signals")]
    Signals(#[source] std::io::Error),
}

struct Operator {
    client: Client,
    memory: Memory,
    events: Events,
    /// By pod UID.
    warnings: Mutex<HashMap<String, warnings::Warning>>,
    wakes: mpsc::UnboundedSender<Family>,
}

impl Operator {
    /// Asks for a pass over the family's Experiment.
    fn wake(&self, family: &Family) {
        // The controller has gone only if the operator is shutting down.
        let _ = self.wakes.unbounded_send(family.clone());
    }
}

/// Runs until SIGTERM, or until another replica takes over.
pub async fn run(config: Config) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let client = Client::try_default().await.map_err(Box::new)?;
    let installation = Installation {
        id: installation_id(&client).await?,
        address: config.advertise,
        agent_image: config.agent_image,
        agent_image_pull_policy: config.agent_image_pull_policy,
    };
    let (wakes, woken) = mpsc::unbounded();
    let operator = Arc::new(Operator {
        client: client.clone(),
        memory: Memory::new(installation),
        events: Events::start(client.clone(), config.identity.clone()),
        warnings: Mutex::default(),
        wakes,
    });
    let shutdown = async {
        terminate.recv().await;
    };
    let work = Box::pin(controller::run(operator, woken, config.listen));
    leadership::while_leading(client, (&config.namespace, &config.lease), &config.identity, shutdown, work).await
}

/// The UID of the operator's own service account: it survives upgrades, differs between clusters and takes no rights.
async fn installation_id(client: &Client) -> Result<String, Box<kube::Error>> {
    let review = Api::all(client.clone()).create(&PostParams::default(), &SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    Ok(user.uid.or(user.username).unwrap_or_default())
}
