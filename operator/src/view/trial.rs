//! Questions about one Trial.

use std::sync::LazyLock;

use cultivar_api::{CloneRecord, RoundEntry, Trial, TrialEnd, TrialStatus, UnsavedClone, Worker};
use cultivar_protocol::CheckpointRef;

pub trait TrialExt {
    fn name(&self) -> &str;
    /// The status, which for a Trial that has none yet is a pending one's.
    fn state(&self) -> &TrialStatus;
    fn state_mut(&mut self) -> &mut TrialStatus;
    /// The clone whose donor's checkpoint the trial still depends on.
    fn unfinished_clone(&self) -> Option<&CloneRecord>;

    fn has_ended(&self) -> bool {
        self.state().phase.has_ended()
    }

    fn end(&self) -> Option<&TrialEnd> {
        self.state().end.as_ref()
    }

    fn is_unsettled(&self) -> bool {
        self.end().is_some_and(|end| end.unsettled)
    }

    fn worker(&self) -> Option<&Worker> {
        self.state().worker.as_ref()
    }

    fn passed(&self) -> u64 {
        self.state().pbt.as_ref().map_or(0, |pbt| pbt.passed)
    }

    fn entry(&self) -> Option<&RoundEntry> {
        self.state().pbt.as_ref()?.entry.as_ref()
    }

    fn unsaved_clone(&self) -> Option<&UnsavedClone> {
        self.state().pbt.as_ref()?.unsaved_clone.as_ref()
    }

    /// The trial's own checkpoints that its status names.
    fn named_checkpoints(&self) -> impl Iterator<Item = CheckpointRef> {
        let best = self.state().best.as_ref().and_then(|best| best.checkpoint.as_deref());
        let entry = self.entry().and_then(|entry| entry.checkpoint.as_deref());
        [self.state().checkpoint.as_deref(), best, entry].into_iter().flatten().filter_map(CheckpointRef::from_folder)
    }
}

impl TrialExt for Trial {
    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    fn state(&self) -> &TrialStatus {
        static PENDING: LazyLock<TrialStatus> = LazyLock::new(TrialStatus::default);
        self.status.as_ref().unwrap_or(&PENDING)
    }

    fn state_mut(&mut self) -> &mut TrialStatus {
        self.status.get_or_insert_default()
    }

    fn unfinished_clone(&self) -> Option<&CloneRecord> {
        let clone = self.spec.clone.as_ref().filter(|clone| clone.abandoned.is_none())?;
        (clone.iteration > self.passed() || self.unsaved_clone().is_some()).then_some(clone)
    }
}
