//! A worker group: the pods that run a trial together, and what their lead has said.

use std::{collections::BTreeMap, sync::Arc};

use cultivar_api::Trial;
use cultivar_protocol::control::{Ending, Report, RunState};
use k8s_openapi::{api::core::v1::Pod, jiff::SignedDuration};
use kube::ResourceExt;

use super::{Link, PodExt, PodLoss, TrialExt, View};
use crate::worker_pod::{HELPER_LABEL, REPLICAS_ANNOTATION, TEMPLATE_ANNOTATION};

/// How long a group may take to get all its pods. After that it gives up what it has, for others to use.
const FORMING_TIME: SignedDuration = SignedDuration::from_secs(30);
/// How long the kubelet gets to say what became of a pod that the lead has lost.
const EXPLANATION_TIME: SignedDuration = SignedDuration::from_secs(5);

pub struct Group<'a> {
    view: &'a View,
    pub name: &'a str,
    /// Never empty, and sorted by index.
    pub pods: Vec<&'a Arc<Pod>>,
    pub trial: Option<&'a Arc<Trial>>,
}

impl<'a> Group<'a> {
    pub(super) fn collect(view: &'a View) -> Vec<Self> {
        let assigned: BTreeMap<&str, &Arc<Trial>> =
            view.trials.iter().filter_map(|trial| Some((trial.worker()?.lead_uid.as_str(), trial))).collect();
        let mut members: BTreeMap<&str, Vec<&Arc<Pod>>> = BTreeMap::new();
        for pod in &view.pods {
            members.entry(pod.group()).or_default().push(pod);
        }
        let group = |(name, mut pods): (&'a str, Vec<&'a Arc<Pod>>)| {
            pods.sort_by_key(|pod| pod.index());
            Self { view, name, trial: assigned.get(pods[0].id()).copied(), pods }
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

    pub fn is_helper(&self) -> bool {
        self.pods[0].labels().contains_key(HELPER_LABEL)
    }

    fn template(&self) -> &'a str {
        self.pods[0].annotations().get(TEMPLATE_ANNOTATION).map_or("", String::as_str)
    }

    /// Made from the spec as it is now.
    pub fn is_current(&self) -> bool {
        self.template() == self.view.compiled.template
    }

    pub fn missing(&self) -> impl Iterator<Item = u32> {
        let replicas = self.pods[0].annotations().get(REPLICAS_ANNOTATION).and_then(|text| text.parse().ok());
        (0..replicas.unwrap_or(1)).filter(|&index| self.pods.iter().all(|pod| pod.index() != Some(index)))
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
        let still_forming = self.trial.is_none() && lead.age(self.view.now) < FORMING_TIME;
        self.pods.iter().any(|pod| pod.is_terminating())
            || self.first_loss().is_some()
            || (self.missing().next().is_some() && !still_forming)
    }

    /// Its lead is connected, and has reported.
    pub fn is_in_touch(&self) -> bool {
        self.link().is_some_and(|link| link.lost_at.is_none() && link.report.is_some())
    }

    /// Its lead can be given a chore.
    pub fn is_reachable(&self) -> bool {
        self.is_in_touch() && self.is_current() && !self.is_broken()
    }

    /// Its lead has started its trial, and can still say how that ends.
    pub fn is_mid_run(&self) -> bool {
        let (Some(trial), Some(report)) = (self.trial, self.report()) else { return false };
        self.is_in_touch() && report.trials.iter().any(|run| run.trial == trial.name())
    }

    /// It could start a trial now.
    pub fn is_free(&self) -> bool {
        let ready = self.report().is_some_and(|report| report.ready);
        ready && self.trial.is_none() && !self.is_helper() && self.is_reachable()
    }

    /// It has only just been made, and should be free in a moment.
    pub fn is_starting(&self) -> bool {
        let young = self.lead().is_some_and(|lead| lead.age(self.view.now) < FORMING_TIME);
        let has_room = self.pods.iter().all(|pod| pod.condition("PodScheduled", "False").is_none());
        young && has_room && self.trial.is_none() && !self.is_helper() && !self.is_broken() && !self.is_free()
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
        let unexplained = disrupted && recent && self.trial.is_some() && !self.is_broken();
        (!unexplained).then_some(report)
    }

    /// The explained report, if Trials don't record it yet.
    pub fn news(&self) -> Option<&'a Report> {
        let recorded = self.link()?.recorded;
        self.explained_report().filter(|report| report.sequence > recorded)
    }
}
