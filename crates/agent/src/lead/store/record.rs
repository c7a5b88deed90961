//! A run's hold on `trial.json`. Each write names the version that it replaces, so of two runs that cross one is refused.

use cultivar_lead::job::TrialFolder;
use cultivar_model::{Ending, RunState, StoredTrial, TrialPhase};
use cultivar_storage::{Result, Store, Version, records};

use crate::links::ownership::Ownership;

#[derive(Default)]
pub struct Record {
    /// As the run last saw it. Absent if there was no file.
    version: Option<Version>,
    /// What the run last wrote.
    written: Option<StoredTrial>,
    /// What it has sent since, which may have landed though the answer was lost.
    sent: Option<StoredTrial>,
}

/// Why a run can't simply go on writing.
pub enum Obstacle {
    Fenced(String),
    /// The file has changed between the survey and the run's first record.
    Outdated,
    /// The run's record has gone or is damaged, as this says.
    Lost(String),
}

impl Record {
    pub fn note_survey(&mut self, version: Option<Version>) {
        self.version = version;
    }

    pub fn written(&self) -> Option<&StoredTrial> {
        self.written.as_ref()
    }

    /// What `ownership`, which has just been read, means for the run.
    pub fn judge(&mut self, ownership: Ownership, trial: &TrialFolder) -> Option<Obstacle> {
        if let Some(cause) = fence(&ownership, trial) {
            return Some(Obstacle::Fenced(cause));
        }
        if let Some(landed) = self.sent.take_if(|sent| ownership.stored.as_ref() == Some(sent)) {
            self.written = Some(landed);
        }
        if self.written.is_none() {
            return (ownership.version != self.version).then_some(Obstacle::Outdated);
        }
        let how = if ownership.version.is_some() { "was damaged" } else { "was deleted" };
        self.version = ownership.version;
        let TrialFolder { experiment, trial, .. } = trial;
        ownership
            .stored
            .is_none()
            .then(|| Obstacle::Lost(format!("{experiment}/{trial}/trial.json {how} while the trial ran")))
    }

    pub async fn write(
        &mut self,
        store: &Store,
        trial: &TrialFolder,
        folder: &str,
        stored: &StoredTrial,
    ) -> Result<Option<Obstacle>> {
        let phase = phase(stored).name();
        self.sent = Some(stored.clone());
        while self.sent.is_some() {
            let expected = self.version.as_ref();
            match records::replace_trial(store, folder, stored, phase, &trial.spec.parameters, expected).await? {
                Some(version) => *self = Self { version: Some(version), written: self.sent.take(), sent: None },
                None => {
                    if let Some(obstacle) = self.judge(Ownership::of_trial(store, folder).await?, trial) {
                        return Ok(Some(obstacle));
                    }
                }
            }
        }
        Ok(None)
    }
}

/// Why the run must write no more.
pub fn fence(ownership: &Ownership, TrialFolder { run, origin, .. }: &TrialFolder) -> Option<String> {
    // Both found the folder empty: the Trial was deleted and made again just as it started.
    let is_twin =
        ownership.stored.as_ref().is_some_and(|it| it.run == *run) && ownership.is_of_another(origin.as_ref());
    ownership
        .fence(*run)
        .or_else(|| is_twin.then(|| "another Trial of this name has the folder in the store".to_owned()))
}

/// For people who read `trial.json`. Whether a run that ended early is tried again is for the operator to say.
fn phase(stored: &StoredTrial) -> TrialPhase {
    match stored.report.as_ref().map(|report| &report.state) {
        Some(RunState::Ended { ending: Ending::Completed, .. }) => TrialPhase::Succeeded,
        Some(RunState::Ended { ending: Ending::Stopped { .. }, .. }) => TrialPhase::Stopped,
        Some(RunState::Ended { ending: Ending::Failed(_), .. }) => TrialPhase::Failed,
        Some(RunState::Ended { .. }) => TrialPhase::Paused,
        _ => TrialPhase::Running,
    }
}
