//! kubectl's flags for reaching a cluster.

use std::{env, fs::File, path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use kube::{
    Config,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Options shared with kubectl")]
pub struct Flags {
    /// The namespace, in place of the context's
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, hide_short_help = true)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, hide_short_help = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token for the API server
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The certificate authority that the server's certificate must come from
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// A certificate to authenticate with
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// That certificate's key
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_key: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, hide_short_help = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate. Can be repeated
    #[arg(long, global = true, hide_short_help = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// Don't check the server's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    /// How long to wait for one request to the API server. 0 waits for ever
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION", default_value = "0")]
    #[arg(value_parser = duration)]
    pub request_timeout: Duration,
    /// How long to wait for a pod through which to read the store
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION", default_value = "5m")]
    #[arg(value_parser = duration)]
    pub pod_running_timeout: Duration,
}

/// As in kubectl, a bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

impl Flags {
    pub fn given_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|name| !name.is_empty())
    }

    pub async fn config(&self) -> anyhow::Result<Config> {
        let options =
            KubeConfigOptions { context: self.context.clone(), cluster: self.cluster.clone(), user: self.user.clone() };
        let server = self.server.as_deref().map(|server| {
            let url = if server.contains("://") { server.to_owned() } else { format!("https://{server}") };
            url.parse().with_context(|| format!("--server {server} is not a URL"))
        });
        let server = server.transpose()?;
        let kubeconfig = self.read_kubeconfig()?;
        let has_context = kubeconfig.current_context.as_ref().is_some_and(|name| !name.is_empty());
        let mut config = if has_context || self.context.is_some() {
            if let Some(name) =
                self.context.as_ref().filter(|name| kubeconfig.contexts.iter().all(|c| c.name != **name))
            {
                bail!("context {name:?} does not exist");
            }
            Config::from_custom_kubeconfig(kubeconfig, &options).await.context("cannot use the kubeconfig")?
        } else if let Some(server) = &server {
            Config::new(Clone::clone(server))
        } else {
            let no_cluster = "no cluster is configured: set KUBECONFIG, or give --kubeconfig or --context";
            Config::incluster().ok().context(no_cluster)?
        };
        if let Some(server) = server {
            config.cluster_url = server;
        }
        if let Some(namespace) = self.given_namespace() {
            namespace.clone_into(&mut config.default_namespace);
        }
        for path in [&self.certificate_authority, &self.client_certificate, &self.client_key].into_iter().flatten() {
            File::open(path).with_context(|| format!("cannot read {path}"))?;
        }
        if let Some(path) = &self.certificate_authority {
            (config.root_cert_file, config.accept_invalid_certs) = (Some(path.into()), false);
        }
        if let Some(insecure) = self.insecure_skip_tls_verify {
            config.accept_invalid_certs = insecure;
        }
        self.override_user(&mut config.auth_info);
        Ok(config)
    }

    fn override_user(&self, user: &mut AuthInfo) {
        if let Some(token) = &self.token {
            (user.token, user.exec, user.auth_provider) = (Some(token.clone().into()), None, None);
        }
        if let Some(path) = &self.client_certificate {
            (user.client_certificate, user.client_certificate_data) = (Some(path.clone()), None);
        }
        if let Some(path) = &self.client_key {
            (user.client_key, user.client_key_data) = (Some(path.clone()), None);
        }
        if self.as_user.is_some() {
            user.impersonate.clone_from(&self.as_user);
        }
        if !self.as_group.is_empty() {
            user.impersonate_groups = Some(self.as_group.clone());
        }
    }

    /// As kubectl does, this passes over files that don't exist, unless the flag names one.
    pub fn read_kubeconfig(&self) -> anyhow::Result<Kubeconfig> {
        let mut paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
        };
        paths.retain(|path| path.exists());
        if let Some(path) = &self.kubeconfig {
            paths = vec![path.clone()];
        }
        paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
            let read = Kubeconfig::read_from(path).and_then(|next| merged.merge(next));
            read.map_err(|error| anyhow::anyhow!("cannot use the kubeconfig {}: {error}", path.display()))
        })
    }
}
