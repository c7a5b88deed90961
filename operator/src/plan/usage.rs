//! `status.usage`. A Trial's is the time that its runs have had a slot. The Experiment's is all the time that its worker
//! pods have been on nodes, starting and idle too, since that is what gets paid for.

use std::{sync::Arc, time::Duration};

use cultivar_api::{ExperimentUsage, HELPER_LABEL, Holding, Meter, TrialStatus, Usage};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::ResourceExt;

use crate::view::{Group, PodExt, View};

pub fn meter(view: &View, group: &Group) -> Meter {
    let (pods, gpus) = count(group.pods.iter().copied());
    Meter { pods, gpus, slots: view.spec().workers.trials_per_group, ..Meter::default() }
}

/// Adds what the trial's present run has used since it last said.
pub fn charge(status: &mut TrialStatus, elapsed_ms: u64) {
    let Some(meter) = status.worker.as_mut().and_then(|worker| worker.meter.as_mut()) else { return };
    let counted = if meter.run == status.run { meter.counted_ms } else { 0 };
    (meter.run, meter.counted_ms) = (status.run, elapsed_ms.max(counted));
    let seconds = Duration::from_millis(meter.counted_ms - counted).as_secs_f64() / f64::from(meter.slots.max(1));
    status.usage = Some(status.usage.unwrap_or_default() + Usage::of(meter.pods, meter.gpus, seconds));
}

/// The Experiment's, up to now.
pub fn so_far(view: &View) -> Usage {
    view.status().usage.as_ref().map(|usage| usage.up_to(view.now)).unwrap_or_default()
}

/// What the Experiment's status should say if it is written now.
pub fn current(view: &View) -> Option<ExperimentUsage> {
    let (pods, gpus) = held(view);
    let holding = (pods > 0).then_some(Holding { since: MicroTime(view.now), pods, gpus });
    (holding.is_some() || view.status().usage.is_some()).then(|| ExperimentUsage { spent: so_far(view), holding })
}

/// Time alone is no reason for a write, as `holding` tells how the figures go on.
pub fn is_outdated(view: &View) -> bool {
    let holding = view.status().usage.as_ref().and_then(|usage| usage.holding.as_ref());
    holding.map_or((0, 0), |old| (old.pods, old.gpus)) != held(view)
}

/// At a resume, what the stored trials tell is all that is known of the time before.
pub fn inherited(view: &View) -> Option<ExperimentUsage> {
    let own = view.status().usage.clone();
    let Some(recorded) = view.spending().recorded_usage() else { return own };
    let own = own.unwrap_or_default();
    Some(ExperimentUsage { spent: own.spent + recorded, ..own })
}

fn held(view: &View) -> (u32, u32) {
    let is_on_node = |pod: &&Arc<Pod>| match pod.phase() {
        "Pending" => pod.condition("PodScheduled", "True").is_some(),
        phase => phase == "Running",
    };
    // One that has been deleted may stay for good, if its node has died.
    let workers = view.pods.iter().filter(|pod| !pod.labels().contains_key(HELPER_LABEL));
    count(workers.filter(is_on_node).filter(|pod| !pod.is_terminating()))
}

fn count<'a>(pods: impl Iterator<Item = &'a Arc<Pod>>) -> (u32, u32) {
    pods.fold((0, 0), |(pods, gpus), pod| (pods + 1, gpus.saturating_add(pod.gpus())))
}
