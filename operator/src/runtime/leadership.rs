//! Lets one operator work at a time.
//!
//! A Lease doesn't fence: two leaders can overlap for a moment. Deterministic names and version preconditions make
//! that harmless; the Lease only keeps it rare.

use kube::Client;
use kube_lease_manager::{LeaseManagerBuilder, LeaseManagerError};

const LEASE_SECONDS: u64 = 15;
/// How long before its expiry the Lease is renewed.
const RENEWAL_MARGIN_SECONDS: u64 = 10;

/// Runs `work` once the Lease is ours, until it is lost or `shutdown` comes. Then gives the Lease up.
pub async fn while_leading<E: From<LeaseManagerError>>(
    client: Client,
    (namespace, lease): (&str, &str),
    identity: &str,
    shutdown: impl Future<Output = ()>,
    work: impl Future<Output = Result<(), E>>,
) -> Result<(), E> {
    let manager = LeaseManagerBuilder::new(client, lease)
        .with_namespace(namespace)
        // A restarted container finds the Lease still its own, and needn't wait for it to expire.
        .with_identity(identity)
        .with_duration(LEASE_SECONDS)
        .with_grace(RENEWAL_MARGIN_SECONDS)
        .build()
        .await?;
    let (mut leading, renewer) = manager.watch().await;
    let lead = async {
        if leading.wait_for(|leading| *leading).await.is_err() {
            return Ok(());
        }
        tracing::info!("took the Lease");
        tokio::select! {
            outcome = work => outcome,
            _ = leading.wait_for(|leading| !leading) => {
                tracing::warn!("lost the Lease");
                Ok(())
            }
        }
    };
    let outcome = tokio::select! {
        outcome = lead => outcome,
        () = shutdown => Ok(()),
    };
    drop(leading);
    if let Ok(Err(error)) = renewer.await {
        tracing::warn!(%error, "could not give up the Lease");
    }
    outcome
}
