//! What tells the scheduler, and Kueue, that a group's pods belong together.

use std::collections::BTreeMap;

use cultivar_api::{Experiment, GROUP_LABEL, Placement};
use k8s_openapi::{
    api::core::v1::{Pod, PodAffinityTerm, PodSpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::ResourceExt;

pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const POD_GROUP_LABEL: &str = "kueue.x-k8s.io/pod-group-name";
const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
const TOTAL_COUNT_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-total-count";
const RETRIABLE_ANNOTATION: &str = "kueue.x-k8s.io/retriable-in-group";

/// Added to the template's own affinities.
pub fn place(spec: &mut PodSpec, placement: Placement, group: &str) {
    let match_labels = Some([(GROUP_LABEL.to_owned(), group.to_owned())].into());
    let term = PodAffinityTerm {
        label_selector: Some(LabelSelector { match_labels, ..LabelSelector::default() }),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..PodAffinityTerm::default()
    };
    let affinity = spec.affinity.get_or_insert_default();
    let terms = match placement {
        Placement::Pack => {
            &mut affinity.pod_affinity.get_or_insert_default().required_during_scheduling_ignored_during_execution
        }
        Placement::Spread => {
            &mut affinity.pod_anti_affinity.get_or_insert_default().required_during_scheduling_ignored_during_execution
        }
    };
    terms.get_or_insert_default().push(term);
}

/// The queue that the template's labels name, or else the Experiment's.
pub fn queue<'a>(labels: &'a BTreeMap<String, String>, experiment: &'a Experiment) -> Option<&'a String> {
    labels.get(QUEUE_LABEL).or(experiment.labels().get(QUEUE_LABEL))
}

/// Makes the pod one of a Kueue pod group, if it has a queue.
pub fn enqueue(pod: &mut Pod, experiment: &Experiment, attempt: &str, replicas: u32) {
    let Some(queue) = queue(pod.labels(), experiment).cloned() else { return };
    pod.labels_mut().extend([(QUEUE_LABEL.to_owned(), queue), (POD_GROUP_LABEL.to_owned(), attempt.to_owned())]);
    if let Some(priority) = experiment.labels().get(PRIORITY_LABEL) {
        pod.labels_mut().entry(PRIORITY_LABEL.to_owned()).or_insert_with(|| priority.clone());
    }
    pod.annotations_mut().extend([
        (TOTAL_COUNT_ANNOTATION.to_owned(), replicas.to_string()),
        // A group is replaced whole, so Kueue must not keep its quota for a pod that will never come.
        (RETRIABLE_ANNOTATION.to_owned(), "false".to_owned()),
    ]);
}

/// For a pod that may be where no flavor of the queue is, and so would never be admitted.
pub fn keep_out_of_queue(pod: &mut Pod) {
    pod.labels_mut().retain(|label, _| !label.starts_with("kueue.x-k8s.io/"));
}
