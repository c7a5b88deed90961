//! What kubelets have said about pods that are slow to start.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::Event,
    jiff::{SignedDuration, Timestamp},
};
use kube::{Api, ResourceExt, api::ListParams};

use super::{Operator, cache::Family};
use crate::view::{Obstacle, PodExt};

/// A scheduled pod that is still pending after this long has probably met something that only Events tell of.
const SLOW_START: SignedDuration = SignedDuration::from_secs(10);
const WARNING_LIFETIME: SignedDuration = SignedDuration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

/// A pod's latest warning, and when it was looked up.
pub type Warning = (Timestamp, Option<Obstacle>);

/// A missing Secret or a claim that is attached elsewhere shows in no pod's status, only in the kubelet's Events.
pub async fn kubelet_warning(operator: &Operator, family: &Family) -> Option<Obstacle> {
    let now = Timestamp::now();
    let slow = operator.memory.pods.family(family).into_iter().find(|pod| {
        let scheduled = pod.condition("PodScheduled", "True").is_some();
        scheduled && pod.phase() == "Pending" && !pod.is_terminating() && pod.age(now) > SLOW_START
    })?;
    let warnings = || operator.warnings.lock().expect("no code panics while it holds the warnings");
    warnings().retain(|_, (time, _)| now.duration_since(*time) < WARNING_LIFETIME);
    if let Some((_, known)) = warnings().get(slow.id()) {
        return known.clone();
    }
    let events = Api::<Event>::namespaced(operator.client.clone(), &family.0);
    let selector = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", slow.id()));
    let listed = tokio::time::timeout(LIST_TIMEOUT, events.list(&selector)).await.ok().and_then(Result::ok);
    let latest = listed.into_iter().flatten().filter(|event| event.reason.as_deref() != Some("FailedScheduling"));
    let warning = latest.max_by_key(|event| event.last_timestamp.clone()).and_then(|event| {
        Some(Obstacle {
            reason: event.reason?,
            message: format!("pod {} can't start: {}", slow.name_any(), event.message?),
        })
    });
    warnings().insert(slow.id().to_owned(), (now, warning.clone()));
    warning
}
