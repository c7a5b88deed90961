//! Lets one operator work at a time.
//!
//! A Lease doesn't fence: two leaders can overlap for a moment. Deterministic names and version preconditions make
//! that harmless; the Lease only keeps it rare.
//!
//! kube-lease-manager is not used. Its standby sleeps through a resignation, which would stall every rollout, and its
//! leader goes on leading, and keeps its agents, when it is cut off from the API server.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, ResourceExt, api::PostParams};
use tokio::time::{Instant, sleep, timeout};

const LEASE_SECONDS: u16 = 15;
const LEASE: Duration = Duration::from_secs(LEASE_SECONDS as u64);
const RENEWAL: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(8);

pub struct Election<'a> {
    leases: Api<Lease>,
    name: &'a str,
    identity: &'a str,
}

/// A version of the Lease, and when this replica first saw it. Expiry goes by that, since nodes' clocks may differ.
type Sighting = Option<(Option<String>, Instant)>;

impl<'a> Election<'a> {
    pub fn new(leases: Api<Lease>, name: &'a str, identity: &'a str) -> Self {
        Self { leases, name, identity }
    }

    pub async fn win(&self) {
        let mut sighting = None;
        while answer(self.claim(&mut sighting)).await != Some(true) {
            sleep(POLL).await;
        }
    }

    /// Returns once another replica has the Lease, or may have.
    pub async fn hold(&self) {
        // The deadline also cuts a call short, since a standby won't wait for it.
        while timeout(LEASE, self.renew()).await == Ok(true) {}
    }

    /// Tries until the API server has said whether the Lease is still this replica's.
    async fn renew(&self) -> bool {
        loop {
            sleep(RENEWAL).await;
            if let Some(held) = answer(self.claim(&mut None)).await {
                return held;
            }
        }
    }

    /// Spares the next leader the wait for the Lease to expire.
    pub async fn resign(&self) {
        answer(async {
            if let Some(mut lease) = self.leases.get_opt(self.name).await?
                && holder(&lease) == Some(self.identity)
            {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.leases.replace(self.name, &PostParams::default(), &lease).await?;
            }
            Ok(())
        })
        .await;
    }

    /// Takes or renews the Lease, unless it is another's. Of two replicas that try at once, one gets a conflict.
    async fn claim(&self, sighting: &mut Sighting) -> kube::Result<bool> {
        let mut lease = self.leases.get_opt(self.name).await?.unwrap_or_default();
        let version = lease.resource_version();
        sighting.take_if(|(seen, _)| *seen != version);
        let (_, since) = sighting.get_or_insert_with(|| (version.clone(), Instant::now()));
        // A restarted container finds the Lease still its own, and needn't wait.
        if holder(&lease).is_some_and(|holder| holder != self.identity) && since.elapsed() < LEASE {
            return Ok(false);
        }
        lease.metadata.name = Some(self.name.to_owned());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.to_owned()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        match version {
            Some(_) => self.leases.replace(self.name, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

async fn answer<T>(call: impl Future<Output = kube::Result<T>>) -> Option<T> {
    match timeout(CALL_TIMEOUT, call).await {
        Ok(Ok(answer)) => return Some(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
        Ok(Err(error)) => tracing::warn!(%error, "could not read or write the Lease"),
        Err(_) => tracing::warn!("the API server did not answer about the Lease in time"),
    }
    None
}
