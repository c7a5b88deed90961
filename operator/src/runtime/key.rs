//! The operator's TLS key, which lives in a Secret so that it outlasts replicas, upgrades and the release itself.
//!
//! Every worker pod trusts the certificate that it was made with. So the leader puts a deleted Secret back, and a key
//! is lost only if that happens while nobody leads. The pods are then [stranded](super::stranded).

use std::time::Duration;

use cultivar_tls::Credentials;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::time::{sleep, timeout};

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

pub struct KeySecret<'a> {
    secrets: Api<Secret>,
    name: &'a str,
}

impl<'a> KeySecret<'a> {
    pub fn new(secrets: Api<Secret>, name: &'a str) -> Self {
        Self { secrets, name }
    }

    /// What the Secret holds, which is a new key if there was no Secret.
    pub async fn load(&self) -> Result<Credentials, Box<kube::Error>> {
        self.read_or_store(Credentials::generate).await
    }

    /// Returns once the Secret holds something else.
    pub async fn keep(&self, credentials: &Credentials) {
        loop {
            sleep(CHECK_INTERVAL).await;
            match self.read_or_store(|| credentials.clone()).await {
                Ok(stored) if stored == *credentials => {}
                Ok(_) => return tracing::warn!(secret = self.name, "the TLS key has been replaced"),
                Err(error) => tracing::warn!(secret = self.name, %error, "could not check the TLS key"),
            }
        }
    }

    async fn read_or_store(&self, credentials: impl FnOnce() -> Credentials) -> Result<Credentials, Box<kube::Error>> {
        let secret = match in_time(self.secrets.get_opt(self.name)).await? {
            Some(secret) => secret,
            None => self.store(&credentials()).await?,
        };
        let data = secret.data.unwrap_or_default();
        let text = |name| data.get(name).map(|bytes| String::from_utf8_lossy(&bytes.0).into()).unwrap_or_default();
        Ok(Credentials { certificate: text(CERTIFICATE), key: text(KEY) })
    }

    async fn store(&self, credentials: &Credentials) -> Result<Secret, Box<kube::Error>> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.name, "labels": {"app.kubernetes.io/name": "cultivar"}},
            "type": "kubernetes.io/tls",
            // Of two leaders that overlap, the second can't overwrite the first's.
            "immutable": true,
            "stringData": {CERTIFICATE: credentials.certificate, KEY: credentials.key},
        });
        // Unlike a create, an apply names the object in its URL, so RBAC can limit it to this one Secret.
        let stored =
            in_time(self.secrets.patch(self.name, &PatchParams::apply("cultivar"), &Patch::Apply(secret))).await?;
        tracing::info!(secret = self.name, "stored the TLS key");
        Ok(stored)
    }
}

/// The client has no deadline, and a leader that waited for its key for ever would keep the Lease and do nothing.
async fn in_time<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Box<kube::Error>> {
    match timeout(CALL_TIMEOUT, call).await {
        Ok(answer) => answer.map_err(Box::new),
        Err(elapsed) => Err(Box::new(kube::Error::Service(elapsed.into()))),
    }
}
