//! Groups that the cluster has found room for only in part.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;

use super::PodExt;
use crate::worker_pod::QUEUE_LABEL;

/// A group's place among those that wait for the rest of their pods: since when it has held some, and its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seniority(pub Timestamp, pub String);

/// Nothing unless some of these pods, which are one group's, have a node while others have none or don't exist.
pub fn seniority(pods: &[&Arc<Pod>]) -> Option<Seniority> {
    let first = pods.first()?;
    let short = pods.len() < first.replicas() as usize || pods.iter().any(|pod| pod.unschedulable().is_some());
    // Kueue admits whole groups, and has time limits of its own.
    let exempt = first.labels().contains_key(QUEUE_LABEL) || pods.iter().any(|pod| pod.is_terminating());
    let placed = pods.iter().filter_map(|pod| pod.condition("PodScheduled", "True")?.last_transition_time.as_ref());
    let since = placed.map(|time| time.0).min().filter(|_| short && !exempt)?;
    Some(Seniority(since, first.group().to_owned()))
}

/// The first of the groups that these pods make up.
pub fn most_senior(pods: &[Arc<Pod>]) -> Option<Seniority> {
    let mut groups: BTreeMap<&str, Vec<&Arc<Pod>>> = BTreeMap::new();
    for pod in pods.iter().filter(|pod| pod.replicas() > 1) {
        groups.entry(pod.group()).or_default().push(pod);
    }
    groups.values().filter_map(|pods| seniority(pods)).min()
}
