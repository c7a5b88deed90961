//! What a Trial's status says once a run has been assigned.

use cultivar_api::{Trial, TrialPhase, Worker};
use cultivar_model::{Params, Revision, RevisionSpan};
use serde::{Deserialize, Serialize};

use super::TrialExt;

const REVISIONS_KEPT: usize = 8;

/// A slot of a group, and what is to run there.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    #[serde(flatten)]
    pub worker: Worker,
    /// This and those below are absent from a head start that 0.1.0 gave.
    pub parameters: Option<Params>,
    pub revision: Option<Revision>,
    pub protocol_version: Option<u32>,
}

impl Start {
    pub fn apply(self, trial: &mut Trial) {
        let uid = trial.metadata.uid.clone().filter(|_| self.parameters.is_some());
        let status = trial.state_mut();
        if status.run == 0 {
            status.origin = uid;
        }
        status.phase = TrialPhase::Running;
        status.message.clear();
        status.run += 1;
        if status.attempts == 0 || status.restart.is_some() {
            status.attempts += 1;
        }
        (status.worker, status.parameters) = (Some(self.worker), self.parameters);
        status.protocol_version = status.protocol_version.max(self.protocol_version);
        let spans = &mut status.revisions;
        if let Some(revision) = self.revision.filter(|new| spans.last().is_none_or(|span| span.revision != *new)) {
            // The run says where it really begins, once it has restored.
            spans.push(RevisionSpan { after: status.iteration, run: status.run, revision });
            spans.drain(..spans.len().saturating_sub(REVISIONS_KEPT));
        }
    }
}
