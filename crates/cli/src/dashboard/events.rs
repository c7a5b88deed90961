//! A trial's Events, and those of the pods that have it now.

use cultivar_api::{GROUP_LABEL, Trial};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{ResourceExt, api::ListParams};
use serde_json::{Value, json};

use super::reply::Missing;
use crate::{cluster::Cluster, provenance::state};

/// A large group's pods all tell much the same.
const MOST_PODS: usize = 4;

/// Oldest first.
pub async fn of(cluster: &Cluster, trial: &Trial) -> anyhow::Result<Value> {
    if cluster.store().is_some() {
        return Err(Missing("A store keeps no Events.".into()).into());
    }
    let mut uids = Vec::from_iter(trial.uid());
    if let Some(worker) = &state(trial).worker {
        let pods: Vec<Pod> = cluster.list(&format!("{GROUP_LABEL}={}", worker.group)).await?;
        uids.extend(pods.iter().filter_map(Pod::uid).take(MOST_PODS));
    }
    let mut events = Vec::new();
    for uid in uids {
        let about = ListParams::default().fields(&format!("involvedObject.uid={uid}"));
        events.extend(cluster.call(cluster.api::<Event>().list(&about)).await?);
    }
    let time =
        |event: &Event| event.last_timestamp.as_ref().map(|it| it.0).or(event.event_time.as_ref().map(|it| it.0));
    events.sort_by_key(time);
    let row = |event: &Event| {
        json!({
            "time": time(event).map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string()),
            "type": event.type_,
            "reason": event.reason,
            "kind": event.involved_object.kind,
            "name": event.involved_object.name,
            "count": event.count,
            "message": event.message,
        })
    };
    Ok(events.iter().map(row).collect())
}
