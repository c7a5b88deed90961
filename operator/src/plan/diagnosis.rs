//! Why an Experiment that should be moving is not.

use k8s_openapi::api::core::v1::Pod;

use super::{claim, gang, sources, store_tasks};
use crate::view::{Group, Obstacle, PodExt, PodLoss, View};

pub fn obstacle(view: &View) -> Option<Obstacle> {
    let groups = view.groups();
    let mut pods = groups.iter().flat_map(|group| group.pods.iter().map(move |pod| (group, *pod)));
    let store = || store_tasks::failure(view).map(|cause| Obstacle::new("StoreUnavailable", cause));
    let run = || {
        let mut runs = groups.iter().filter_map(Group::report).flat_map(|report| &report.trials);
        runs.find_map(|run| Some(Obstacle::new("TrialWaiting", format!("{}: {}", run.trial, run.problem.as_ref()?))))
    };
    pods.find_map(|(group, pod)| of_pod(group, pod))
        .or_else(|| view.obstacle.clone())
        .or_else(|| gang::current(view).map(gang::describe))
        .or_else(store)
        .or_else(|| claim::delay(view))
        .or_else(|| sources::delay(view))
        .or_else(run)
}

/// Says so if all its pods wait for Kueue, which is to be expected and no obstacle.
pub fn queued(view: &View) -> Option<String> {
    let pods = view.groups().into_iter().flat_map(|group| group.pods).filter(|pod| !pod.is_terminating());
    let (queue, workload) = *pods.map(|pod| pod.queue()).collect::<Option<Vec<_>>>()?.first()?;
    Some(format!("waiting in Kueue's queue {queue}, for a reason that `kubectl describe workload {workload}` gives"))
}

fn of_pod(group: &Group, pod: &Pod) -> Option<Obstacle> {
    if pod.is_terminating() {
        return None;
    }
    if let Some(PodLoss::Crashed(cause) | PodLoss::Disrupted(cause)) = group.loss(pod) {
        return Some(Obstacle::new("PodFailed", cause));
    }
    if pod.condition("PodScheduled", "False").is_some() {
        return pod.unschedulable();
    }
    let name = pod.name();
    pod.containers().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let (reason, detail) = (waiting.reason.as_deref()?, waiting.message.as_deref().unwrap_or_default());
        match reason {
            "ContainerCreating" | "PodInitializing" => None,
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => Some(Obstacle::new(
                "ImagePull",
                format!("pod {name} can't get the image {}: {detail}", container.image),
            )),
            _ => {
                Some(Obstacle::new(reason, format!("container {} of pod {name} can't start: {detail}", container.name)))
            }
        }
    })
}
