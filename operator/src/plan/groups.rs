//! How many worker groups there should be, and which pods to make or delete to get there.

use std::{collections::BTreeMap, sync::Arc};

use cultivar_api::READ_UNTIL_ANNOTATION;
use k8s_openapi::{
    api::core::v1::Pod,
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;

use super::{
    gang, halt, placement, population, sources,
    step::{Step, Write, delete_group},
    store_tasks, task_lead, tracking,
};
use crate::{
    names,
    view::{Group, PodExt, View},
    worker_pod::{self, Blueprint, Role, Variant},
};

/// A pod that dies young stays until it is this old. That paces a crash loop and leaves its cause on show.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(10);

/// How many groups of each variant.
type Demand = BTreeMap<Variant, usize>;

pub fn scale(view: &View) -> Vec<Step> {
    let groups = view.groups();
    let mut lacking = demand(view);
    let needs_store_pod = lacking.is_empty() && needs_store(view);
    let outgrown = placement::outgrown(view);
    // A group that may run no further trial can still spare the wait for a helper.
    let may_do_tasks = |group: &Group| {
        needs_store_pod && halt::is_active(view) && group.is_reachable() && !task_lead::is_too_old(view, group)
    };
    let (mut useful, mut dropped): (Vec<&Group>, Vec<&Group>) = groups
        .iter()
        .partition(|group| (is_of_use(view, group) && !outgrown.contains(group.name)) || may_do_tasks(group));
    let helpers: Vec<_> = useful.extract_if(.., |group| group.is_helper()).collect();
    // Busy groups first, then those that are ready, so that what is cut off is the least useful.
    useful.sort_by_key(|group| (group.trials.is_empty(), group.may_be_spent(), !group.is_reachable()));
    let mut kept: Vec<&Group> = Vec::new();
    for group in useful {
        let wanted = lacking.get_mut(&group.variant()).filter(|count| **count > 0).map(|count| *count -= 1);
        let does_tasks = needs_store_pod && kept.is_empty() && helpers.is_empty() && group.has_room_on_nodes();
        // Of two such groups, the one that is cut off might be the fresh one.
        let undecided = group.may_be_spent() && lacking.contains_key(&group.variant());
        let stays = wanted.is_some() || does_tasks || undecided || !group.trials.is_empty();
        if stays { &mut kept } else { &mut dropped }.push(group);
    }
    // A reader stays with the helper that it has, though workers have come since.
    let unreadable = !helpers.is_empty() || kept.iter().all(|group| !group.is_in_touch());
    let needs_helper = (needs_store_pod && kept.is_empty())
        || are_too_old_for_task(view, &kept)
        || tracking::needs_pod(view)
        || (unreadable && is_being_read(view));
    dropped.extend(helpers.iter().skip(needs_helper.into()));

    let mut steps: Vec<Step> = dropped.into_iter().flat_map(delete_group).collect();
    for group in kept.iter().filter(|group| group.is_current() && !group.is_broken()) {
        steps.extend(create(pods(view, &group.blueprint(), group.missing().map(|index| Role::Worker { index }))));
    }
    let mut free_names = (0..)
        .map(|number| names::group(&view.experiment.name_any(), view.uid(), number))
        .filter(|name| groups.binary_search_by(|group| group.name.cmp(name)).is_err());
    let mut blueprint = |variant| Blueprint::new(free_names.next().expect("numbers never end"), variant, view.now);
    if needs_helper && helpers.is_empty() {
        steps.extend(create(pods(view, &blueprint(view.any_variant()), [Role::Helper].into_iter())));
    }
    let replicas = view.spec().workers.replicas;
    for (variant, count) in lacking.into_iter().filter(|_| gang::current(view).is_none()) {
        let workers = || (0..replicas).map(|index| Role::Worker { index });
        let new = (0..count).map(|_| pods(view, &blueprint(variant.clone()), workers()));
        if replicas == 1 {
            steps.extend(new.filter_map(create));
        } else {
            // One group after the other, so that on a short cluster the first ones are whole.
            steps.extend(create(new.flatten().collect()));
        }
    }
    steps
}

/// No agent of theirs is let in, so they would hold their GPUs for ever.
pub fn delete_orphans(view: &View) -> Vec<Step> {
    view.orphans.iter().filter(|pod| !pod.is_terminating()).map(|pod| Write::DeletePod(pod.clone()).into()).collect()
}

fn demand(view: &View) -> Demand {
    // GPUs would idle for as long as a source takes.
    if !halt::is_active(view) || (sources::delay(view).is_some() && view.live_trials().next().is_none()) {
        return Demand::new();
    }
    let mut trials = Demand::new();
    if view.compiled.shaping.is_empty() {
        // A parked trial may be promoted in a moment, so one group stays for those.
        let wanted = view.active_trials().count().saturating_add(population::affordable(view));
        trials.insert(Variant::default(), view.parallelism().min(wanted.max(view.live_trials().take(1).count())));
    } else {
        // Not those that wait for a decision: their idle groups could keep out the very trials that they wait for.
        for trial in placement::running(view).chain(placement::unplaced(view)).take(view.parallelism()) {
            *trials.entry(view.variant(trial)).or_default() += 1;
        }
    }
    let slots = view.spec().workers.trials_per_group as usize;
    trials
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(variant, count)| (variant, count.div_ceil(slots)))
        .collect()
}

fn needs_store(view: &View) -> bool {
    // Where pods depend on parameters, no worker can be made to open the folder.
    let may_run_pods = view.is_deleted() || (view.is_open() && !view.spec().suspend) || halt::is_active(view);
    may_run_pods && store_tasks::wanted(view).is_some()
}

fn are_too_old_for_task(view: &View, groups: &[&Group]) -> bool {
    let (too_old, others): (Vec<&Group>, Vec<&Group>) =
        groups.iter().partition(|group| task_lead::is_too_old(view, group));
    !too_old.is_empty() && !others.iter().any(|group| group.is_reachable() || group.is_starting()) && needs_store(view)
}

fn is_being_read(view: &View) -> bool {
    let until =
        view.experiment.annotations().get(READ_UNTIL_ANNOTATION).and_then(|time| time.parse::<Timestamp>().ok());
    until.is_some_and(|until| view.now < until) && view.status().folder.is_some() && !view.is_deleted()
}

fn is_of_use(view: &View, group: &Group) -> bool {
    // SIGTERM makes the agents save, so there is no need to wait for their trials.
    if !group.is_helper() && (view.spec().suspend || view.is_deleted()) {
        return false;
    }
    if group.is_broken() {
        let died_young = |pod: &&Arc<Pod>| group.loss(pod).is_some() && pod.age(view.now) < SHORTEST_LIFE;
        let terminating = group.pods.iter().any(|pod| pod.is_terminating());
        // Deleting the other pods now would hide which was the first to go. The lead ends the run in any case.
        let mid_run = group.trials.iter().any(|trial| group.is_mid_run(trial));
        return mid_run || (!terminating && group.pods.iter().any(died_young));
    }
    if group.is_helper() && task_lead::is_too_old(view, group) {
        return false;
    }
    // A running trial is not disturbed for the sake of an edited template.
    (group.is_current() && !group.is_spent()) || !group.trials.is_empty()
}

/// The lead comes first, so a follower without one is known to be a leftover.
fn pods(view: &View, blueprint: &Blueprint, roles: impl Iterator<Item = Role>) -> Vec<Pod> {
    // A template that doesn't build is already reported as the spec's error.
    roles.map_while(|role| worker_pod::build(&view.installation, &view.experiment, blueprint, role).ok()).collect()
}

fn create(pods: Vec<Pod>) -> Option<Step> {
    (!pods.is_empty()).then(|| Write::CreatePods(pods).into())
}
