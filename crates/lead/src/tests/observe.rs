//! What tests look at.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointRef, Ending, Failure, Progress, RunState, TrialReport};
use cultivar_protocol::{
    control::Notice,
    peer::{Command, Source},
};

use super::sim::{Sim, Work};
use crate::outbox::named_by;

impl Sim {
    /// The checkpoints that the operator's records name.
    pub fn named(&self) -> BTreeSet<CheckpointRef> {
        self.recorded.values().flat_map(references).collect()
    }

    /// Those, and the ones in reports that it has yet to read.
    pub fn named_or_offered(&self) -> BTreeSet<CheckpointRef> {
        let unread = self.queue.iter().filter_map(|(_, work)| if let Work::Report(r) = work { Some(r) } else { None });
        unread.flat_map(|report| &report.trials).flat_map(references).chain(self.named()).collect()
    }

    /// The first slot's trial, as the operator has recorded it.
    pub fn status(&self) -> &TrialReport {
        &self.recorded[self.opened.get(&0).map_or("a", |folder| &folder.trial)]
    }

    pub fn progress(&self) -> &Progress {
        self.status().progress.as_ref().unwrap()
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let RunState::Ended { ending, .. } = &self.status().state { Some(ending) } else { None }
    }

    pub fn failure(&self) -> &Failure {
        let Some(Ending::Failed(failure)) = self.ending() else { panic!("{:?}", self.status()) };
        failure
    }

    pub fn disruption(&self) -> &str {
        let Some(Ending::Disrupted { cause }) = self.ending() else { panic!("{:?}", self.status()) };
        cause
    }

    pub fn notices(&self, reason: &str) -> Vec<&str> {
        let notices = self.reports.iter().flat_map(|report| &report.notices);
        notices.filter(|notice| notice.reason == reason).map(|Notice { message, .. }| message.as_str()).collect()
    }

    /// How often each runner got the command.
    pub fn count(&self, command: &Command) -> Vec<usize> {
        self.runners.iter().map(|runner| runner.commands.iter().filter(|sent| *sent == command).count()).collect()
    }

    pub fn starts(&self) -> usize {
        self.count(&Command::Start { master_port: 0, warm: false })[0]
    }

    /// What the first runner was last told to restore, and at which iteration.
    pub fn restored(&self) -> (Option<CheckpointRef>, u64) {
        let launch = self.runners[0].launch.as_ref().unwrap();
        let folder = if let Some(Source::Checkpoint(folder)) = &launch.source { folder.as_str() } else { "" };
        (CheckpointRef::from_folder(folder), launch.iteration)
    }

    /// The iteration of each of the trial's checkpoint folders, or `None` for one without a manifest.
    pub fn folders(&self, trial: &str) -> Vec<Option<u64>> {
        let checkpoints = self.store.trials[trial].checkpoints.values();
        checkpoints.map(|checkpoint| checkpoint.manifest.as_ref().map(|state| state.iteration)).collect()
    }

    /// As [`Self::folders`], where there must be no debris.
    pub fn saved(&self, trial: &str) -> Vec<u64> {
        self.folders(trial).into_iter().map(|iteration| iteration.expect("a folder without a manifest")).collect()
    }

    pub fn rows(&self, trial: &str) -> Vec<u64> {
        self.store.trials[trial].rows.iter().map(|row| row.iteration).collect()
    }
}

fn references(report: &TrialReport) -> impl Iterator<Item = CheckpointRef> {
    named_by(report).map(|id| CheckpointRef { trial: report.trial.clone(), id })
}
