//! Kubelets and the node controller. Each pod has a node of its own.

use std::{ops::Range, sync::Arc};

use cultivar_operator::view::PodExt;
use k8s_openapi::api::core::v1::{
    self as core, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStatus, PodCondition,
    PodStatus,
};
use k8s_openapi::jiff::Timestamp;

use super::api::{Change, has_ended, whole_seconds};
use crate::{
    worker::{Life, Pod, PodId},
    world::{Millis, World},
};

/// How long a connection to a silent node lasts, how long until the node is marked, and how long until its pods are
/// evicted. All are shorter than in a real cluster, which only saves idle steps.
const SILENCE_UNNOTICED: Range<Millis> = 3000..6000;
const SILENCE_UNMARKED: Range<Millis> = 5000..9000;
const SILENCE_TOLERATED: Range<Millis> = 30_000..31_000;
/// What a pod gets when its object has been removed by force.
const LEAST_GRACE: Millis = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Up,
    /// Cut off from the cluster, and back soon after the operator has given up on the pod.
    Partitioned,
    Dead,
}

pub(super) fn set_condition(pod: &mut core::Pod, kind: &str, holds: bool, reason: Option<&str>, now: Timestamp) {
    let conditions = pod.status.get_or_insert_default().conditions.get_or_insert_default();
    let status = if holds { "True" } else { "False" };
    if conditions.iter().any(|old| old.type_ == kind && old.status == status && old.reason.as_deref() == reason) {
        return;
    }
    conditions.retain(|condition| condition.type_ != kind);
    conditions.push(PodCondition {
        type_: kind.to_owned(),
        status: status.to_owned(),
        reason: reason.map(str::to_owned),
        last_transition_time: Some(whole_seconds(now)),
        ..PodCondition::default()
    });
}

fn show(pod: &mut core::Pod, life: Life, digest: &str, now: Timestamp) {
    if life != Life::Unscheduled {
        pod.spec.as_mut().expect("a pod has a spec").node_name = Some(format!("node-of-{}", pod.id()));
        set_condition(pod, "PodScheduled", true, None, now);
    }
    let (phase, end) = match life {
        Life::Unscheduled | Life::Starting => return,
        Life::Rejected => {
            let (phase, reason) = (Some("Failed".to_owned()), Some("UnexpectedAdmissionError".to_owned()));
            let message = Some("no healthy devices".to_owned());
            return pod.status = Some(PodStatus { phase, reason, message, ..PodStatus::default() });
        }
        Life::Running => ("Running", None),
        Life::Exited { code, reason } => (if code == 0 { "Succeeded" } else { "Failed" }, Some((code, reason))),
    };
    let terminated = end.map(|(exit_code, reason)| ContainerStateTerminated {
        exit_code,
        reason: Some(reason.to_owned()),
        ..ContainerStateTerminated::default()
    });
    let name = pod.spec.as_ref().expect("a pod has a spec").containers[0].name.clone();
    let (running, image_id) = (terminated.is_none().then(ContainerStateRunning::default), format!("toy@{digest}"));
    let state = Some(ContainerState { running, terminated, ..ContainerState::default() });
    let status = pod.status.get_or_insert_default();
    status.phase = Some(phase.to_owned());
    status.container_statuses = Some(vec![ContainerStatus { name, state, image_id, ..ContainerStatus::default() }]);
    set_condition(pod, "ContainersReady", end.is_none(), None, now);
    set_condition(pod, "Ready", end.is_none(), None, now);
}

impl World {
    pub fn object_of(&self, pod: PodId) -> Option<&Arc<core::Pod>> {
        self.api.pods.get(&self.pods[pod].name).filter(|object| object.id() == self.pods[pod].uid)
    }

    pub(super) fn edit_object(&mut self, pod: PodId, edit: impl FnOnce(&mut core::Pod, Timestamp)) {
        if self.object_of(pod).is_some() {
            let now = self.timestamp();
            self.api.pods.edit(&self.pods[pod].name, |object| edit(object, now));
        }
    }

    pub(super) fn tell_kubelet(&mut self, change: &Change<core::Pod>) {
        let object = &*change.object;
        let state = if change.deleted { "gone" } else { object.phase() };
        let deleting = if object.is_terminating() { ", deleted" } else { "" };
        self.note("api", format_args!("pod {} ({}): {state}{deleting}", object.name(), object.id()));
        let Some(pod) = self.pods.iter().position(|pod| pod.uid == object.id()) else {
            let pod = self.pods.len();
            self.pods.push(Pod::new(object));
            self.counts.worker_pods += u64::from(!self.pods[pod].is_helper);
            return self.queue_pod(pod);
        };
        if change.deleted || has_ended(object) {
            self.nudge_scheduler();
        }
        let given_up = object.is_terminating() && change.before.as_ref().is_some_and(|old| !old.is_terminating());
        if given_up && self.pods[pod].node == Node::Partitioned {
            self.after(0..2500, move |world| world.heal(pod));
        }
        self.nudge_kubelet(pod);
    }

    pub(super) fn hand_to_kubelet(&mut self, pod: PodId) {
        self.pods[pod].life = Life::Starting;
        self.after(50..500, move |world| world.admit_pod(pod));
    }

    fn admit_pod(&mut self, pod: PodId) {
        if self.pods[pod].life != Life::Starting || self.pods[pod].node == Node::Dead {
            return;
        }
        if std::mem::take(&mut self.troubles.reject_next_pod) {
            self.pods[pod].life = Life::Rejected;
        } else if self.object_of(pod).is_some_and(|object| !object.is_terminating()) {
            self.start_agent(pod);
        }
        self.nudge_kubelet(pod);
    }

    pub fn nudge_kubelet(&mut self, pod: PodId) {
        self.after(5..400, move |world| world.sync_pod(pod));
    }

    fn sync_pod(&mut self, pod: PodId) {
        let Pod { life, node: Node::Up, grace, .. } = self.pods[pod] else { return };
        let Some(deleted) = self.object_of(pod).map(|object| object.is_terminating()) else {
            return self.stop_pod(pod, LEAST_GRACE);
        };
        let digest = self.pods[pod].digest.clone();
        self.edit_object(pod, |object, now| show(object, life, &digest, now));
        if deleted && life == Life::Running {
            self.stop_pod(pod, grace);
        } else if deleted {
            self.api.pods.remove(&self.pods[pod].name);
        }
    }

    /// SIGTERM now, and SIGKILL when the grace is over.
    pub fn stop_pod(&mut self, pod: PodId, grace: Millis) {
        if self.pods[pod].life == Life::Running && !self.pods[pod].terminating {
            self.terminate_agent(pod);
            self.at(self.now + grace, move |world| world.end_agent(pod, 137, "Error"));
        }
    }

    pub fn evict(&mut self, pod: PodId, reason: &str) {
        if self.object_of(pod).is_none() {
            return;
        }
        self.edit_object(pod, |object, now| set_condition(object, "DisruptionTarget", true, Some(reason), now));
        let now = self.timestamp();
        self.api.delete_pod(&self.pods[pod].name, now);
    }

    pub fn silence_node(&mut self, pod: PodId, node: Node) {
        self.pods[pod].node = node;
        for connection in self.connections_of(pod) {
            self.sever(connection, SILENCE_UNNOTICED);
        }
        if node == Node::Dead {
            self.end_agent(pod, 255, "Unknown");
            self.nudge_scheduler();
            self.after(SILENCE_TOLERATED, move |world| world.evict(pod, "DeletionByTaintManager"));
        } else {
            self.after(15_000..20_000, move |world| world.heal(pod));
        }
        self.after(SILENCE_UNMARKED, move |world| {
            if world.pods[pod].node != Node::Up {
                world.edit_object(pod, |object, now| set_condition(object, "Ready", false, None, now));
            }
        });
    }

    /// The store comes back first, so a lead can write for a while before it hears that it was replaced.
    fn heal(&mut self, pod: PodId) {
        self.files.lock().cut_off.remove(&pod);
        self.after(0..2000, move |world| {
            if world.pods[pod].node == Node::Partitioned {
                world.note_pod(pod, format_args!("is back in the cluster"));
                world.pods[pod].node = Node::Up;
                world.nudge_kubelet(pod);
            }
        });
    }
}
