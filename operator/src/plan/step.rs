//! What a stage puts out: writes, and the Events that follow them.

use std::sync::Arc;

use cultivar_api::{ExperimentStatus, Trial};
use cultivar_model::{Params, RunState, TrialReport, same_parameters};
use k8s_openapi::api::core::v1::Pod;

use crate::{
    text::describe_changes,
    view::{Group, PodExt, TrialExt},
};

/// The reasons of the obstacles that a refused pod gives when its namespace is being deleted, or is full.
pub const NAMESPACE_TERMINATING: &str = "NamespaceTerminating";
pub const QUOTA_EXCEEDED: &str = "QuotaExceeded";
/// For a pod that has nothing left to save.
const IDLE_GRACE_SECONDS: i64 = 10;

/// Writes that belong together, and the Events that follow them. The steps of one stage are independent.
#[derive(Debug)]
pub struct Step {
    pub write: Option<Write>,
    pub events: Vec<Event>,
}

#[derive(Debug)]
pub enum Write {
    /// A refusal doesn't end the pass.
    CreateTrial(Box<Trial>),
    /// The status is written after the create.
    RestoreTrial(Box<Trial>),
    /// Whichever of the spec and the status differ are written, in that order.
    UpdateTrial {
        old: Arc<Trial>,
        new: Box<Trial>,
    },
    /// In order, stopping at the first refusal.
    CreatePods(Vec<Pod>),
    /// With the grace period in its `deletionGracePeriodSeconds`, if that is set.
    DeletePod(Arc<Pod>),
    SetStatus(Box<ExperimentStatus>),
    SetFinalizers(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The Trial that it is about. Without one, it is about the Experiment.
    pub trial: Option<String>,
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

impl Event {
    pub fn normal(reason: &str, note: impl Into<String>) -> Self {
        Self { trial: None, warning: false, reason: reason.to_owned(), note: note.into() }
    }

    pub fn warning(reason: &str, note: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, note) }
    }

    /// The same news on a Trial and, with its name in front, on the Experiment.
    pub fn on_both(self, trial: &str) -> [Self; 2] {
        [
            Self { note: format!("{trial}: {}", self.note), ..self.clone() },
            Self { trial: Some(trial.to_owned()), ..self },
        ]
    }
}

impl From<Write> for Step {
    fn from(write: Write) -> Self {
        Self { write: Some(write), events: Vec::new() }
    }
}

/// A change to one Trial in the making.
pub struct Edit {
    old: Arc<Trial>,
    pub trial: Trial,
    events: Vec<Event>,
}

impl Edit {
    pub fn of(trial: &Arc<Trial>) -> Self {
        Self { old: trial.clone(), trial: Trial::clone(trial), events: Vec::new() }
    }

    pub fn announce(&mut self, event: Event) {
        self.events.extend(event.on_both(self.old.name()));
    }

    /// Writes parameters that a scheduler has chosen, over any edit that was waiting.
    pub fn set_parameters(&mut self, parameters: Params) {
        let (kept, edited) = (self.old.parameters(), &self.old.spec.parameters);
        // The spec may have them already, if the operator stopped before it had written the status.
        if self.old.written_clone().is_none() && !same_parameters(edited, kept) && !same_parameters(edited, &parameters)
        {
            let changes = describe_changes(kept, edited);
            let note = format!("the scheduler replaced its parameters first (the edit was {changes})");
            self.announce(Event::warning("EditUndone", note));
        }
        self.trial.spec.parameters = parameters;
    }

    /// For news that is too common to put on the Experiment too.
    pub fn announce_on_trial(&mut self, event: Event) {
        self.events.push(Event { trial: Some(self.old.name().to_owned()), ..event });
    }

    /// Nothing, if nothing changed.
    pub fn into_step(self) -> Option<Step> {
        let Self { old, trial, events } = self;
        (*old != trial).then(|| Step { write: Some(Write::UpdateTrial { old, new: Box::new(trial) }), events })
    }
}

pub fn delete_group(group: &Group) -> Vec<Step> {
    let has_ended = |run: &TrialReport| matches!(run.state, RunState::Ended { .. });
    let is_idle = group.trials.is_empty() && group.report().is_some_and(|report| report.trials.iter().all(has_ended));
    let delete = |pod: &Arc<Pod>| {
        let mut pod = Arc::clone(pod);
        let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        let has_nothing_to_save = is_idle || pod.termination().is_some();
        // A sidecar may sit out the whole grace period, which the kubelet won't shorten once it has begun.
        if has_nothing_to_save && pod.has_sidecar() && grace > Some(IDLE_GRACE_SECONDS) {
            Arc::make_mut(&mut pod).metadata.deletion_grace_period_seconds = Some(IDLE_GRACE_SECONDS);
        }
        Write::DeletePod(pod).into()
    };
    group.pods.iter().copied().filter(|pod| !pod.is_terminating()).map(delete).collect()
}
