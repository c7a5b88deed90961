//! Gathers what a pass needs to know about one Experiment.

use std::{sync::Arc, time::Duration};

use cultivar_api::{Experiment, ExperimentPhase};
use k8s_openapi::{
    api::core::v1::{Event, Pod},
    jiff::{SignedDuration, Timestamp},
};
use kube::{Api, ResourceExt, api::ListParams};

use super::{Operator, cache::Family};
use crate::view::{Observation, Obstacle, PodExt, Rival, Standing, View, owner_uid};

/// A scheduled pod that is still pending after this long has probably met something that only Events tell of.
const SLOW_START: SignedDuration = SignedDuration::from_secs(10);
const WARNING_LIFETIME: SignedDuration = SignedDuration::from_secs(5);
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

/// A pod's latest warning, and when it was looked up.
pub type Warning = (Timestamp, Option<Obstacle>);

pub async fn observe(operator: &Operator, family: &Family, experiment: Arc<Experiment>) -> View {
    let obstacle = kubelet_warning(operator, family).await;
    // Pods are read before links: once a pod is seen to be gone, its last report is sure to be there.
    let pods = operator.pods.family(family);
    let now = Timestamp::now();
    let seen = Observation {
        now,
        trials: operator.trials.family(family),
        pods,
        links: operator.links.of(family),
        rivals: rivals(&experiment, || (operator.experiments.all(), operator.pods.all()), now),
        obstacle,
        experiment,
    };
    View::new(operator.installation.clone(), seen)
}

type Everything = (Vec<Arc<Experiment>>, Vec<Arc<Pod>>);

fn rivals(experiment: &Experiment, everything: impl FnOnce() -> Everything, now: Timestamp) -> Vec<Rival> {
    let opened = |experiment: &Experiment| experiment.status.as_ref().and_then(|status| status.folder.clone());
    let Some(folder) = experiment.folder().filter(|_| opened(experiment).is_none()) else { return Vec::new() };
    let (experiments, pods) = everything();
    let same_folder = |other: &&Arc<Experiment>| {
        other.uid() != experiment.uid() && opened(other).or_else(|| other.folder()).as_ref() == Some(&folder)
    };
    let seniority = |experiment: &Experiment| (experiment.creation_timestamp(), experiment.uid());
    let existing = experiments.iter().filter(same_folder).filter_map(|other| {
        let starting =
            matches!(other.status.as_ref().and_then(|status| status.phase), None | Some(ExperimentPhase::Pending));
        let ahead = starting && opened(other).is_none() && seniority(other) < seniority(experiment);
        let standing = match other.metadata.deletion_timestamp {
            Some(_) => Standing::Leaving,
            None if ahead && store_of(other) == store_of(experiment) => Standing::Ahead,
            None => Standing::Exists,
        };
        Some(Rival { uid: other.uid()?, standing })
    });
    let orphans = pods
        .iter()
        .filter(|pod| !pod.is_past_its_grace(now))
        .filter_map(|pod| owner_uid(&**pod))
        .filter(|owner| experiments.iter().all(|other| other.metadata.uid.as_deref() != Some(owner)))
        .map(|owner| Rival { uid: owner.to_owned(), standing: Standing::Leaving });
    let mut rivals: Vec<Rival> = existing.chain(orphans).collect();
    rivals.sort_by(|a, b| a.uid.cmp(&b.uid));
    rivals.dedup_by(|a, b| a.uid == b.uid);
    rivals
}

/// A claim's namespace and name, or a bucket's endpoint and name.
fn store_of(experiment: &Experiment) -> Option<(Option<String>, &str)> {
    let storage = experiment.spec.storage.as_ref()?;
    let claim = storage.pvc.as_ref().map(|pvc| (experiment.namespace(), pvc.claim_name.as_str()));
    claim.or_else(|| storage.s3.as_ref().map(|s3| (s3.endpoint.clone(), s3.bucket.as_str())))
}

/// A missing Secret or a claim that is attached elsewhere shows in no pod's status, only in the kubelet's Events.
async fn kubelet_warning(operator: &Operator, family: &Family) -> Option<Obstacle> {
    let now = Timestamp::now();
    let slow = operator.pods.family(family).into_iter().find(|pod| {
        let scheduled = pod.condition("PodScheduled", "True").is_some();
        scheduled && pod.phase() == "Pending" && !pod.is_terminating() && pod.age(now) > SLOW_START
    })?;
    let warnings = || operator.warnings.lock().expect("no code panics while it holds the warnings");
    warnings().retain(|_, (time, _)| now.duration_since(*time) < WARNING_LIFETIME);
    if let Some((_, known)) = warnings().get(slow.id()) {
        return known.clone();
    }
    let events = Api::<Event>::namespaced(operator.client.clone(), &family.0);
    let selector = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", slow.id()));
    let listed = tokio::time::timeout(LIST_TIMEOUT, events.list(&selector)).await.ok().and_then(Result::ok);
    let latest = listed.into_iter().flatten().filter(|event| event.reason.as_deref() != Some("FailedScheduling"));
    let warning = latest.max_by_key(|event| event.last_timestamp.clone()).and_then(|event| {
        Some(Obstacle {
            reason: event.reason?,
            message: format!("pod {} can't start: {}", slow.name_any(), event.message?),
        })
    });
    warnings().insert(slow.id().to_owned(), (now, warning.clone()));
    warning
}
