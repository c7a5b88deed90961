//! Keeps groups from each holding a part of what the others wait for.
//!
//! The scheduler places pods one at a time, so on a short cluster several groups can each get some of theirs. The group
//! that has held its part longest, of any Experiment, waits a while for the rest. The others give theirs up at once.

use cultivar_api::{ExperimentStatus, Shortage};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::SignedDuration};

use super::step::{QUOTA_EXCEEDED, Step, Write, delete_group};
use crate::view::{Group, Obstacle, PodExt, View};

/// Room is often freed a pod at a time, and a group that is about to be whole should not be sent away.
const SHORTEST_HOLD: SignedDuration = SignedDuration::from_secs(3);
/// Longer than the scheduler's back-off, so that the senior group gets what the others have given up.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_secs(20);
/// The cluster autoscaler adds a node only for a pod with GPUs that has been pending for 30 s, and looks every 10 s.
const LONGEST_HOLD_FOR_GPUS: SignedDuration = SignedDuration::from_secs(60);
/// As [`LONGEST_HOLD`], for the pause in which others get their chance.
const PAUSE: SignedDuration = SignedDuration::from_secs(20);

pub fn make_way(view: &View) -> Vec<Step> {
    let groups = view.groups();
    let (waiting, yielding): (Vec<_>, Vec<_>) = groups
        .iter()
        .filter(|group| group.trials.is_empty())
        .filter_map(|group| Some((group, obstacle(view, group)?)))
        .partition(|(group, _)| !must_yield(view, group));
    let Some((_, Obstacle { reason, message })) = yielding.first().cloned() else { return Vec::new() };
    // Those with no pod placed yet would only take up what is given back.
    let unplaced = waiting.iter().filter(|(group, _)| group.pods.iter().all(|pod| pod.unschedulable().is_some()));
    let mut steps: Vec<_> = yielding.iter().chain(unplaced).flat_map(|(group, _)| delete_group(group)).collect();
    let shortage = Shortage { reason, message, retry_time: Time(view.now + PAUSE) };
    steps.push(
        Write::SetStatus(Box::new(ExperimentStatus { shortage: Some(shortage), ..view.status().clone() })).into(),
    );
    steps
}

/// Why the group lacks a pod.
fn obstacle(view: &View, group: &Group) -> Option<Obstacle> {
    let over_quota = || {
        let refusal = view.obstacle.clone().filter(|obstacle| obstacle.reason == QUOTA_EXCEEDED);
        refusal.filter(|_| group.missing().next().is_some())
    };
    group.pods.iter().find_map(|pod| pod.unschedulable()).or_else(over_quota)
}

fn must_yield(view: &View, group: &Group) -> bool {
    let Some(own) = group.seniority() else { return false };
    let outranked = view.senior_group.as_ref().is_some_and(|senior| *senior < own);
    let awaits_gpus = group.pods.iter().any(|pod| pod.unschedulable().is_some() && pod.gpus() > 0);
    let longest = if awaits_gpus { LONGEST_HOLD_FOR_GPUS } else { LONGEST_HOLD };
    view.now.duration_since(own.0) > if outranked { SHORTEST_HOLD } else { longest }
}

/// The shortage that keeps the Experiment from making groups just now.
pub fn current(view: &View) -> Option<&Shortage> {
    // An edit may have made the groups smaller.
    let unedited = view.experiment.metadata.generation == Some(view.status().observed_generation);
    view.status().shortage.as_ref().filter(|shortage| unedited && view.now < shortage.retry_time.0)
}

pub fn describe(shortage: &Shortage) -> Obstacle {
    let outcome = "its group has given back its other pods, so as to block nobody, and will try again";
    Obstacle::new(&shortage.reason, format!("{}; {outcome}", shortage.message.trim_end_matches('.')))
}
