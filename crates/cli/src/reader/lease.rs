//! Asks the operator to keep a pod for reading, for as long as the plugin needs it.

use std::time::Duration;

use cultivar_api::{Experiment, READ_UNTIL_ANNOTATION};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{Cluster, FIELD_MANAGER, name};

/// Long enough for the user's next command to find the pod still there.
const TERM: SignedDuration = SignedDuration::from_secs(90);
const RENEWAL: Duration = Duration::from_secs(20);
const TOLERATED_SKEW: SignedDuration = SignedDuration::from_secs(20);

/// It is left to run out when dropped, because somebody else may be reading too.
pub struct Lease {
    _renewals: AbortOnDropHandle<()>,
}

impl Lease {
    pub async fn take(cluster: &Cluster, experiment: &Experiment) -> anyhow::Result<Self> {
        let (cluster, name) = (cluster.clone(), name(experiment).to_owned());
        // The operator reads the time by the cluster's clock, and a laptop's may be minutes off.
        let written = extend(&cluster, &name, SignedDuration::ZERO).await?;
        let skew = time_of_write(&written).map(|time| time.duration_since(Timestamp::now()));
        let skew = skew.filter(|skew| skew.abs() > TOLERATED_SKEW).unwrap_or_default();
        if !skew.is_zero() {
            extend(&cluster, &name, skew).await?;
        }
        let renewals = tokio::spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                // The term outlasts a few failures, and a pod that goes is replaced like any other.
                let _ = extend(&cluster, &name, skew).await;
            }
        });
        Ok(Self { _renewals: AbortOnDropHandle::new(renewals) })
    }
}

async fn extend(cluster: &Cluster, experiment: &str, skew: SignedDuration) -> anyhow::Result<Experiment> {
    let until = format!("{:.0}", Timestamp::now() + skew + TERM);
    cluster.patch(experiment, json!({"metadata": {"annotations": {READ_UNTIL_ANNOTATION: until}}})).await
}

fn time_of_write(experiment: &Experiment) -> Option<Timestamp> {
    let writes = experiment.metadata.managed_fields.iter().flatten();
    let ours = writes.filter(|entry| entry.manager.as_deref() == Some(FIELD_MANAGER));
    ours.filter_map(|entry| Some(entry.time.as_ref()?.0)).max()
}
