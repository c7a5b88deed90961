//! A worker group: the pods that run trials together, and what their lead has said.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cultivar_api::{HELPER_LABEL, Reuse, Trial};
use cultivar_model::Revision;
use cultivar_protocol::control::{Ending, Report, RunState};
use k8s_openapi::{api::core::v1::Pod, jiff::SignedDuration};
use kube::ResourceExt;

use super::{Link, PodExt, PodLoss, Seniority, TrialExt, View, gang};
use crate::worker_pod::{Blueprint, TEMPLATE_ANNOTATION, Variant};

/// How long a group may take to get all its pods. After that it gives up what it has, for others to use.
const FORMING_TIME: SignedDuration = SignedDuration::from_secs(30);
/// How long the kubelet gets to say what became of a pod that the lead has lost.
const EXPLANATION_TIME: SignedDuration = SignedDuration::from_secs(5);

/// How long a trial may be queued behind others before it is taken back. Doing so may interrupt one that has just begun.
const QUEUE_TIME: SignedDuration = SignedDuration::from_secs(10);

/// Nodes may have different images under one tag. This many are enough to show it.
const DIGESTS_SHOWN: usize = 4;

pub struct Group<'a> {
    view: &'a View,
    pub name: &'a str,
    /// Never empty, and sorted by index.
    pub pods: Vec<&'a Arc<Pod>>,
    /// Those assigned to it, sorted by name.
    pub trials: Vec<&'a Arc<Trial>>,
}

impl<'a> Group<'a> {
    pub(super) fn collect(view: &'a View) -> Vec<Self> {
        let mut assigned: BTreeMap<&str, Vec<&Arc<Trial>>> = BTreeMap::new();
        for (worker, trial) in view.trials.iter().filter_map(|trial| Some((trial.worker()?, trial))) {
            assigned.entry(&worker.lead_uid).or_default().push(trial);
        }
        let mut members: BTreeMap<&str, Vec<&Arc<Pod>>> = BTreeMap::new();
        for pod in &view.pods {
            members.entry(pod.group()).or_default().push(pod);
        }
        let group = |(name, mut pods): (&'a str, Vec<&'a Arc<Pod>>)| {
            pods.sort_by_key(|pod| pod.index());
            Self { view, name, trials: assigned.remove(pods[0].id()).unwrap_or_default(), pods }
        };
        members.into_iter().map(group).collect()
    }

    pub fn lead(&self) -> Option<&'a Pod> {
        Some(&**self.pods[0]).filter(|pod| pod.index() == Some(0))
    }

    pub fn link(&self) -> Option<&'a Link> {
        self.view.links.get(self.lead()?.id())
    }

    pub fn report(&self) -> Option<&'a Report> {
        self.link()?.report.as_deref()
    }

    /// Of the protocol that its lead speaks, once that has called.
    pub fn protocol_version(&self) -> Option<u32> {
        Some(self.link()?.version)
    }

    pub fn is_older_than(&self, needed: Option<u32>) -> bool {
        self.protocol_version().zip(needed).is_some_and(|(own, needed)| own < needed)
    }

    pub fn is_helper(&self) -> bool {
        self.pods[0].labels().contains_key(HELPER_LABEL)
    }

    fn template(&self) -> &'a str {
        self.pods[0].annotations().get(TEMPLATE_ANNOTATION).map_or("", String::as_str)
    }

    /// Made from the spec as it is now.
    pub fn is_current(&self) -> bool {
        self.template() == self.view.compiled.pods
    }

    /// The code in its pods, if they are current and the lead's has started.
    pub fn revision(&self) -> Option<Revision> {
        let lead = self.lead().filter(|lead| self.is_current() && lead.started_trainer().is_some())?;
        // Runtimes put a repository before the digest, and not always the same one.
        let digests = self.pods.iter().filter_map(|pod| pod.started_trainer()?.image_id.rsplit('@').next());
        let digests: BTreeSet<_> = digests.filter(|digest| !digest.is_empty()).collect();
        Some(Revision {
            template: self.view.compiled.template.clone(),
            image: lead.trainer()?.image.clone(),
            digest: (!digests.is_empty())
                .then(|| digests.into_iter().take(DIGESTS_SHOWN).collect::<Vec<_>>().join("+")),
        })
    }

    pub fn variant(&self) -> Variant {
        Variant::of(self.pods[0])
    }

    pub fn blueprint(&self) -> Blueprint {
        Blueprint::of(self.pods[0])
    }

    pub fn missing(&self) -> impl Iterator<Item = u32> {
        let is_missing = |index: &u32| self.pods.binary_search_by_key(&Some(*index), |pod| pod.index()).is_err();
        (0..self.pods[0].replicas()).filter(is_missing)
    }

    /// None of its pods waits for a node or in a queue.
    pub fn has_room_on_nodes(&self) -> bool {
        self.pods.iter().all(|pod| pod.condition("PodScheduled", "False").is_none())
    }

    /// Present if it holds some of its pods and waits for the rest.
    pub fn seniority(&self) -> Option<Seniority> {
        gang::seniority(&self.pods)
    }

    pub fn loss(&self, pod: &Pod) -> Option<PodLoss> {
        pod.loss(self.view.now, self.view.links.get(pod.id()))
    }

    /// The first cause among the pods: a crash, which takes the others down, or else a disruption.
    pub fn first_loss(&self) -> Option<PodLoss> {
        let losses = self.pods.iter().filter_map(|pod| self.loss(pod));
        losses.min_by_key(|loss| matches!(loss, PodLoss::Disrupted(_)))
    }

    /// It will run no further trial, and is replaced whole so that no stale rank is left to rejoin.
    pub fn is_broken(&self) -> bool {
        let Some(lead) = self.lead() else { return true };
        let still_forming = self.trials.is_empty() && lead.age(self.view.now) < FORMING_TIME;
        self.pods.iter().any(|pod| pod.is_terminating())
            || self.first_loss().is_some()
            || (self.missing().next().is_some() && !still_forming)
    }

    /// Its lead is connected, and has reported.
    pub fn is_in_touch(&self) -> bool {
        self.link().is_some_and(|link| link.lost_at.is_none() && link.report.is_some())
    }

    /// Its lead can be given a store task.
    pub fn is_reachable(&self) -> bool {
        self.is_in_touch() && self.is_current() && !self.is_broken()
    }

    /// Its lead has started the trial, and can still say how that ends.
    pub fn is_mid_run(&self, trial: &Trial) -> bool {
        self.is_in_touch()
            && self.report().is_some_and(|report| report.trials.iter().any(|run| run.trial == trial.name()))
    }

    /// It has had the one trial that `workers.reuse` allows it.
    pub fn is_spent(&self) -> bool {
        self.view.spec().workers.reuse == Reuse::Never && self.report().is_some_and(|report| report.used)
    }

    /// It has been running, and has yet to tell this operator whether it is spent.
    pub fn may_be_spent(&self) -> bool {
        let has_run = self.lead().is_some_and(|lead| lead.phase() != "Pending");
        self.view.spec().workers.reuse == Reuse::Never && has_run && self.report().is_none()
    }

    /// Its lead has heard from every pod, and the API says which code they have.
    fn is_ready(&self) -> bool {
        let started = self.pods.iter().all(|pod| pod.started_trainer().is_some());
        started && self.report().is_some_and(|report| report.ready) && self.is_reachable()
    }

    pub fn takes_trials(&self) -> bool {
        self.is_ready() && !self.is_helper() && !self.is_spent()
    }

    /// How many more trials it could start now.
    pub fn free_slots(&self) -> usize {
        let slots = self.view.spec().workers.trials_per_group as usize;
        if self.takes_trials() { slots.saturating_sub(self.trials.len()) } else { 0 }
    }

    /// Those of the trials beyond its slots that were given to it as they were made, and may still wait for one.
    pub fn queued(&self) -> Vec<&'a Arc<Trial>> {
        let mut trials = self.overbooked();
        trials.retain(|trial| trial.state().start_time.is_none() && trial.is_younger_than(QUEUE_TIME, self.view.now));
        trials
    }

    /// The trials beyond its slots. Besides those that are queued, a slot is given out twice if the reply to the first write is lost, and the watch
    /// has yet to bring it. Left to queue, the second would hold up for ever a round that the first waits for.
    pub fn overbooked(&self) -> Vec<&'a Arc<Trial>> {
        let slots = self.view.spec().workers.trials_per_group as usize;
        if self.trials.len() <= slots {
            return Vec::new();
        }
        let mut trials = self.trials.clone();
        trials.sort_by_cached_key(|trial| (!self.is_mid_run(trial), self.view.ordinal(trial)));
        trials.split_off(slots)
    }

    /// It has only just been made, and should be ready in a moment.
    pub fn is_starting(&self) -> bool {
        let young = self.lead().is_some_and(|lead| lead.age(self.view.now) < FORMING_TIME);
        let unused = self.trials.is_empty() && !self.is_helper();
        young && unused && self.has_room_on_nodes() && !self.is_broken() && !self.is_ready()
    }

    /// The lead's report, unless it tells of a disruption that the API doesn't show yet.
    ///
    /// A lead can't tell an evicted follower from one that ran out of memory, and only the second spends a retry.
    pub fn explained_report(&self) -> Option<&'a Report> {
        let report = self.report()?;
        let disrupted = report
            .trials
            .iter()
            .any(|run| matches!(run.state, RunState::Ended { ending: Ending::Disrupted { .. }, .. }));
        let recent = self.view.now.duration_since(self.link()?.reported_at) < EXPLANATION_TIME;
        let unexplained = disrupted && recent && !self.trials.is_empty() && !self.is_broken();
        (!unexplained).then_some(report)
    }

    /// The explained report, if Trials don't record it yet.
    pub fn news(&self) -> Option<&'a Report> {
        let recorded = self.link()?.recorded;
        self.explained_report().filter(|report| report.sequence > recorded)
    }
}
