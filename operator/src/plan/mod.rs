//! Every decision about an Experiment, as pure functions of a [`View`].
//!
//! A pass goes through [`STAGES`] in order. A stage sees the results of the writes before it, and runs only if they
//! all succeeded, so each decision is saved before anything that depends on it. Agents get their [`orders`] last.

mod diagnosis;
mod gang;
mod groups;
mod halt;
mod lifecycle;
mod orders;
mod pins;
mod placement;
mod population;
mod progress;
mod reclaim;
mod resume;
mod scheduling;
mod settings;
mod store_tasks;
mod summary;

use std::{sync::Arc, time::Duration};

use cultivar_api::{ExperimentStatus, Trial};
use k8s_openapi::{api::core::v1::Pod, jiff::SignedDuration};

pub use self::{
    orders::orders,
    summary::{is_at_rest, summarize},
};
use crate::view::{TrialExt, View};

/// The reasons of the obstacles that a refused pod gives when its namespace is being deleted, or is full.
pub const NAMESPACE_TERMINATING: &str = "NamespaceTerminating";
pub const QUOTA_EXCEEDED: &str = "QuotaExceeded";

/// The shortest span that can be told from none, since the API server keeps times in whole seconds.
const BRIEF: SignedDuration = SignedDuration::from_secs(2);

pub type Stage = fn(&View) -> Vec<Step>;

pub const STAGES: &[Stage] = &[
    reclaim::set_finalizer,
    resume::open_folder,
    resume::restore_trials,
    resume::turn_page,
    resume::record_correction,
    progress::record,
    store_tasks::record_settled,
    lifecycle::stop_all_if_done,
    lifecycle::follow_edits,
    population::adopt_strays,
    population::create_trials,
    scheduling::cloning::write_clones,
    scheduling::cloning::release,
    scheduling::pruning::judge,
    scheduling::replay::follow,
    population::discard_losers,
    placement::assign,
    groups::scale,
    gang::make_way,
    reclaim::release_finalizer,
    summary::summarize,
];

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
    fn normal(reason: &str, note: impl Into<String>) -> Self {
        Self { trial: None, warning: false, reason: reason.to_owned(), note: note.into() }
    }

    fn warning(reason: &str, note: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, note) }
    }

    /// The same news on a Trial and, with its name in front, on the Experiment.
    fn on_both(self, trial: &str) -> [Self; 2] {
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

fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// A change to one Trial in the making.
struct Edit {
    old: Arc<Trial>,
    trial: Trial,
    events: Vec<Event>,
}

impl Edit {
    fn of(trial: &Arc<Trial>) -> Self {
        Self { old: trial.clone(), trial: Trial::clone(trial), events: Vec::new() }
    }

    fn announce(&mut self, event: Event) {
        self.events.extend(event.on_both(self.old.name()));
    }

    /// For news that is too common to put on the Experiment too.
    fn announce_on_trial(&mut self, event: Event) {
        self.events.push(Event { trial: Some(self.old.name().to_owned()), ..event });
    }

    /// Nothing, if nothing changed.
    fn into_step(self) -> Option<Step> {
        let Self { old, trial, events } = self;
        (*old != trial).then(|| Step { write: Some(Write::UpdateTrial { old, new: Box::new(trial) }), events })
    }
}
