//! The operator's command line, which the chart writes.

use std::net::SocketAddr;

#[derive(Debug, clap::Args)]
pub struct Config {
    /// The image that holds cultivar-agent.
    #[arg(long)]
    pub agent_image: String,
    /// Its pull policy.
    #[arg(long)]
    pub agent_image_pull_policy: Option<String>,
    /// A Secret in each Experiment's namespace to pull it with. May be repeated.
    #[arg(long = "agent-image-pull-secret")]
    pub agent_image_pull_secrets: Vec<String>,
    /// What it is built for, such as amd64. Pods keep to such nodes.
    #[arg(long, env = "CULTIVAR_ARCHITECTURES", value_delimiter = ',')]
    pub architectures: Vec<String>,
    /// The only namespace whose Experiments are run. By default, all are.
    #[arg(long)]
    pub watch_namespace: Option<String>,
    /// Where agents reach the operator, as host:port.
    #[arg(long)]
    pub advertise: String,
    /// Where the leader listens for agents.
    #[arg(long, default_value = "[::]:7070")]
    pub listen: SocketAddr,
    /// Where every replica serves /healthz and /metrics.
    #[arg(long, default_value = "[::]:8080")]
    pub listen_http: SocketAddr,
    /// The Lease that elects the leader.
    #[arg(long)]
    pub lease: String,
    /// The Secret in which the operator keeps its TLS key. It is made if it is missing.
    #[arg(long)]
    pub tls_secret: String,
    /// The namespace of that Lease and that Secret.
    #[arg(long, env = "POD_NAMESPACE")]
    pub namespace: String,
    /// This replica's name.
    #[arg(long, env = "POD_NAME")]
    pub identity: String,
}
