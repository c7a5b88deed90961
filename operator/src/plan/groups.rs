//! How many worker groups there should be, and which pods to make or delete to get there.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Pod, jiff::SignedDuration};
use kube::ResourceExt;

use super::{Step, Write, chores, halt, population};
use crate::{
    names,
    view::{Group, PodExt, View},
    worker_pod::{self, Role},
};

/// The reason of the obstacle that a refused pod gives when its namespace is being deleted.
pub const NAMESPACE_TERMINATING: &str = "NamespaceTerminating";
/// A pod that dies young stays until it is this old. That paces a crash loop and leaves its cause on show.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(10);

pub fn scale(view: &View) -> Vec<Step> {
    let groups = view.groups();
    let wanted = wanted_workers(view);
    let needs_chore_pod = wanted == 0 && needs_store(view);
    let (mut kept, mut dropped): (Vec<&Group>, Vec<&Group>) = groups.iter().partition(|group| is_of_use(view, group));
    // Busy groups first, then those that are ready, so that what is cut off is the least useful.
    kept.sort_by_key(|group| (group.trial.is_none(), !group.is_reachable()));
    let busy = kept.iter().filter(|group| group.trial.is_some()).count();
    dropped.extend(kept.drain(kept.len().min(wanted.max(busy).max(needs_chore_pod.into()))..));

    let mut steps: Vec<Step> = dropped.into_iter().flat_map(delete).collect();
    for group in kept.iter().filter(|group| group.is_current() && !group.is_broken()) {
        steps.extend(create(view, group.name, group.missing().map(|index| Role::Worker { index })));
    }
    let mut free_names = (0..)
        .map(|number| names::group(&view.experiment.name_any(), view.uid(), number))
        .filter(|name| groups.iter().all(|group| group.name != name));
    for name in free_names.by_ref().take(wanted.saturating_sub(kept.len())) {
        steps.extend(create(view, &name, (0..view.spec().workers.replicas).map(|index| Role::Worker { index })));
    }
    if needs_chore_pod && kept.is_empty() {
        steps.extend(free_names.next().and_then(|name| create(view, &name, [Role::Helper].into_iter())));
    }
    steps
}

fn wanted_workers(view: &View) -> usize {
    if !halt::is_active(view) {
        return 0;
    }
    let uncreated = usize::try_from(population::still_to_create(view)).unwrap_or(usize::MAX);
    view.parallelism().min(view.live_trials().count().saturating_add(uncreated))
}

fn needs_store(view: &View) -> bool {
    let may_run_pods = view.is_deleted() || (view.is_open() && !view.spec().suspend);
    may_run_pods && chores::wanted(view).is_some()
}

fn is_of_use(view: &View, group: &Group) -> bool {
    if group.is_helper() && wanted_workers(view) > 0 {
        return false;
    }
    // SIGTERM makes the agents save, so there is no need to wait for their trials.
    if !group.is_helper() && (view.spec().suspend || view.is_deleted()) {
        return false;
    }
    if group.is_broken() {
        let died_young = |pod: &&Arc<Pod>| group.loss(pod).is_some() && pod.age(view.now) < SHORTEST_LIFE;
        let terminating = group.pods.iter().any(|pod| pod.is_terminating());
        // Deleting the other pods now would hide which was the first to go. The lead ends the run in any case.
        return group.is_mid_run() || (!terminating && group.pods.iter().any(died_young));
    }
    // A running trial is not disturbed for the sake of an edited template.
    group.is_current() || group.trial.is_some()
}

fn delete(group: &Group) -> Vec<Step> {
    let pods = group.pods.iter().filter(|pod| !pod.is_terminating());
    pods.map(|pod| Write::DeletePod(Arc::clone(pod)).into()).collect()
}

/// The lead comes first, so a follower without one is known to be a leftover.
fn create(view: &View, group: &str, roles: impl Iterator<Item = Role>) -> Option<Step> {
    // A template that doesn't build is already reported as the spec's error.
    let pods = roles.map(|role| worker_pod::build(&view.installation, &view.experiment, group, role).ok());
    pods.collect::<Option<Vec<_>>>().filter(|pods| !pods.is_empty()).map(|pods| Write::CreatePods(pods).into())
}
