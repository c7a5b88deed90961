//! What Events say about pods that are slow to start.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use k8s_openapi::{
    api::core::v1::{Event, Pod},
    jiff::{SignedDuration, Timestamp},
};
use kube::{Api, api::ListParams};

use super::{Operator, cache::ExperimentKey};
use crate::view::{Obstacle, PodExt};

/// A scheduled pod that is still pending after this long has probably met something that only Events tell of.
const SLOW_START: SignedDuration = SignedDuration::from_secs(10);
const LOOKUP_INTERVAL: SignedDuration = SignedDuration::from_secs(5);
/// How long a pod is remembered after the last lookup.
const WARNING_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// Pods on one node tend to be held up by the same thing, so one is asked about on each of a few nodes.
const NODES_ASKED: usize = 4;
const HELD_ELSEWHERE: &str = "ReadWriteOnce";
/// What the scheduler and Kueue warn of is over once the pod has a node.
const BEFORE_PLACEMENT: [&str; 2] = ["FailedScheduling", "ErrWorkloadCompose"];
/// Said of a container, these reach its status a moment later, and there the reason names the cause.
const IN_CONTAINER_STATUS: [&str; 4] = ["Failed", "BackOff", "InspectFailed", "ErrImageNeverPull"];

/// What holds a pod up, and when that was looked up.
pub type Warning = (Timestamp, Option<Obstacle>);

/// A missing Secret or a claim that is attached elsewhere shows in no pod's status, only in Events.
pub async fn kubelet_warning(operator: &Operator, key: &ExperimentKey) -> Option<Obstacle> {
    let now = Timestamp::now();
    let mut slow = BTreeMap::new();
    for pod in operator.memory.pods.members(key) {
        let scheduled = pod.condition("PodScheduled", "True").is_some();
        if scheduled && pod.phase() == "Pending" && !pod.is_terminating() && pod.age(now) > SLOW_START {
            slow.entry(pod.spec.as_ref().and_then(|spec| spec.node_name.clone())).or_insert(pod);
        }
    }
    let lookups = slow.values().take(NODES_ASKED).map(|pod| look_up(operator, &key.0, pod, now));
    // Other warnings may pass by themselves, and this one stays.
    join_all(lookups).await.into_iter().flatten().min_by_key(|obstacle| obstacle.reason != HELD_ELSEWHERE)
}

async fn look_up(operator: &Operator, namespace: &str, pod: &Pod, now: Timestamp) -> Option<Obstacle> {
    let warnings = || operator.warnings.lock().expect("no code panics while it holds the warnings");
    warnings().retain(|_, (time, _)| now.duration_since(*time) < WARNING_LIFETIME);
    let (time, known) = warnings().get(pod.id()).cloned().unwrap_or((Timestamp::UNIX_EPOCH, None));
    if now.duration_since(time) < LOOKUP_INTERVAL {
        return known;
    }
    let api = Api::<Event>::namespaced(operator.client.clone(), namespace);
    let selector = ListParams::default().fields(&format!("involvedObject.uid={}", pod.id()));
    let listed = tokio::time::timeout(LIST_TIMEOUT, api.list(&selector)).await.ok().and_then(Result::ok);
    let events = listed.map(|list| list.items).unwrap_or_default();
    // Events expire after an hour, and some are raised only once.
    let warning = if events.is_empty() { known } else { explain(pod, events) };
    warnings().insert(pod.id().to_owned(), (now, warning.clone()));
    warning
}

fn explain(pod: &Pod, mut events: Vec<Event>) -> Option<Obstacle> {
    events.sort_by_key(|event| event.last_timestamp.clone());
    let mut open = Vec::<(String, String)>::new();
    for Event { type_, reason, message, involved_object, .. } in events {
        let Some((reason, message)) = reason.zip(message) else { continue };
        if involved_object.field_path.is_some() && IN_CONTAINER_STATUS.contains(&reason.as_str()) {
            continue;
        }
        if reason == "SuccessfulAttachVolume" {
            open.retain(|earlier| earlier.0 != "FailedAttachVolume" || volume(&earlier.1) != volume(&message));
        } else if type_.as_deref() == Some("Warning") && !BEFORE_PLACEMENT.contains(&reason.as_str()) {
            open.push((reason, message));
        }
    }
    let name = pod.name();
    // It outranks the timeouts that follow from it.
    if let Some((_, message)) = open.iter().find(|(_, message)| message.starts_with("Multi-Attach error")) {
        let message = format!(
            "pod {name} can't start: {} is ReadWriteOnce, and in use on another node. Use a ReadWriteMany claim, or \
             keep all workers on one node with a nodeSelector; for a single group, workers.placement: Pack does that. \
             {message}",
            claims(pod)
        );
        return Some(Obstacle::new(HELD_ELSEWHERE, message));
    }
    open.pop().map(|(reason, message)| Obstacle { reason, message: format!("pod {name} can't start: {message}") })
}

fn volume(message: &str) -> Option<&str> {
    message.split('"').nth(1)
}

/// The Event names only the volume, and the operator may read neither volumes nor claims.
fn claims(pod: &Pod) -> String {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let names: Vec<_> =
        volumes.filter_map(|it| Some(it.persistent_volume_claim.as_ref()?.claim_name.as_str())).collect();
    match names[..] {
        [] => "a volume".to_owned(),
        [name] => format!("the claim {name}"),
        _ => format!("one of the claims {}", names.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    const MULTI_ATTACH: [&str; 3] = ["Warning", "FailedAttachVolume", r#"Multi-Attach error for volume "disk" in use"#];
    const NO_MOUNT: [&str; 3] = ["Warning", "FailedMount", "timed out"];

    /// Takes each Event's type, reason and message, oldest first.
    fn explained(events: &[[&str; 3]]) -> Option<Obstacle> {
        let volumes = ["data", "store"].map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
        let pod = from_value(json!({"metadata": {"name": "p"}, "spec": {"containers": [], "volumes": volumes}}));
        let events = events.iter().enumerate().rev().map(|(second, [kind, reason, message])| {
            let time = format!("2026-01-02T03:04:0{second}Z");
            let event = json!({
                "metadata": {}, "involvedObject": {},
                "type": kind, "reason": reason, "message": message, "lastTimestamp": time,
            });
            from_value(event).unwrap()
        });
        explain(&pod.unwrap(), events.collect())
    }

    #[test]
    fn what_was_said_of_a_pod_before_it_was_placed_holds_nothing_up() {
        assert_eq!(
            explained(&[["Warning", "ErrWorkloadCompose", "too few"], ["Warning", "FailedScheduling", "full"]]),
            None
        );
    }

    #[test]
    fn a_container_that_cannot_start_is_left_to_its_status_which_names_the_cause() {
        let pod = from_value(json!({"metadata": {"name": "p"}})).unwrap();
        let reason_given = |reason: &str, field: Option<&str>| {
            let event = json!({
                "metadata": {}, "involvedObject": {"fieldPath": field}, "type": "Warning", "reason": reason, "message": "no",
            });
            explain(&pod, vec![from_value(event).unwrap()]).map(|obstacle| obstacle.reason)
        };
        assert_eq!(reason_given("Failed", Some("spec.containers{trainer}")), None);
        assert_eq!(reason_given("Failed", None).unwrap(), "Failed");
        assert_eq!(reason_given("Unhealthy", Some("spec.initContainers{proxy}")).unwrap(), "Unhealthy");
    }

    #[test]
    fn a_volume_held_elsewhere_outranks_later_warnings_until_that_volume_is_attached() {
        let attached = |message| ["Normal", "SuccessfulAttachVolume", message];
        let held = explained(&[MULTI_ATTACH, NO_MOUNT, attached(r#"for volume "other""#)]).unwrap();
        assert!(held.message.contains("one of the claims data, store is ReadWriteOnce"), "{}", held.message);
        assert_eq!(explained(&[MULTI_ATTACH, attached(r#"for volume "disk""#)]), None);
        assert_eq!(
            explained(&[MULTI_ATTACH, attached(r#"for volume "disk""#), NO_MOUNT]).unwrap().reason,
            "FailedMount"
        );
    }
}
