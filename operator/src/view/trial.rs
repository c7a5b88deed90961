//! Questions about one Trial.

use std::sync::LazyLock;

use cultivar_api::{
    CloneRecord, Entry, SchedulerRecord, Trial, TrialEnd, TrialPhase, TrialStatus, UnsavedClone, Worker,
};
use cultivar_model::{CheckpointRef, Params, Revision, revision_at, same_parameters};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

pub trait TrialExt {
    fn name(&self) -> &str;
    /// The status, which for a Trial that has none yet is a pending one's.
    fn state(&self) -> &TrialStatus;
    fn state_mut(&mut self) -> &mut TrialStatus;
    /// The clone whose donor's checkpoint the trial still depends on.
    fn unfinished_clone(&self) -> Option<&CloneRecord>;

    /// The clone that the trial's spec records and its status has yet to follow.
    fn written_clone(&self) -> Option<&CloneRecord>;
    /// What the trial's latest run was given, or its first will be. Only this may be shown beside what it reports.
    fn parameters(&self) -> &Params;
    /// The spec has other parameters than the trial trains with, and no clone explains that. An edit to a clone
    /// counts once the clone has a checkpoint of its own to go on from.
    fn is_edited(&self) -> bool;
    /// A person or the operator has decided that it should end early.
    fn is_to_stop(&self) -> bool;
    fn is_younger_than(&self, age: SignedDuration, now: Timestamp) -> bool;

    fn has_ended(&self) -> bool {
        self.state().phase.has_ended()
    }

    fn has_failed(&self) -> bool {
        self.state().phase == TrialPhase::Failed
    }

    /// It is evidence that the program can work.
    fn shows_life(&self) -> bool {
        !self.has_failed()
            && !self.is_reused()
            && (self.state().phase == TrialPhase::Succeeded || self.state().iteration > 0)
    }

    /// Its result is an earlier Experiment's.
    fn is_reused(&self) -> bool {
        self.state().best.as_ref().is_some_and(|best| best.reused_from.is_some())
    }

    /// It has paused at a rung, and wants no slot until it is promoted.
    fn is_parked(&self) -> bool {
        self.record().held && self.worker().is_none() && !self.has_ended()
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

    fn record(&self) -> &SchedulerRecord {
        static BLANK: LazyLock<SchedulerRecord> = LazyLock::new(SchedulerRecord::default);
        self.state().scheduler.as_ref().unwrap_or(&BLANK)
    }

    fn record_mut(&mut self) -> &mut SchedulerRecord {
        self.state_mut().scheduler.get_or_insert_default()
    }

    fn decisions(&self) -> u64 {
        self.record().decisions
    }

    /// The iteration that the last decision left the trial at.
    fn decided_at(&self) -> u64 {
        self.record().last.as_ref().map_or(0, |last| last.iteration)
    }

    fn entry(&self) -> Option<&Entry> {
        self.record().entry.as_ref()
    }

    fn unsaved_clone(&self) -> Option<&UnsavedClone> {
        self.record().unsaved_clone.as_ref()
    }

    /// The code behind its results. Some may come twice.
    fn result_revisions(&self) -> impl Iterator<Item = Revision> {
        let TrialStatus { iteration, revisions, best, .. } = self.state();
        let spans = revisions.iter().filter(|span| span.after < *iteration).map(|span| Some(&span.revision));
        let first = (*iteration > 0).then(|| revision_at(revisions, 1));
        let all = spans.chain(first).chain(best.iter().map(|best| best.revision.as_ref()));
        all.map(|revision| revision.cloned().unwrap_or_else(Revision::unrecorded))
    }

    /// The trial's own checkpoints that its status names.
    fn named_checkpoints(&self) -> impl Iterator<Item = CheckpointRef> {
        let best = self.state().best.as_ref().and_then(|best| best.checkpoint.as_deref());
        let [entry, last] = [&self.record().entry, &self.record().last].map(|at| at.as_ref()?.checkpoint.as_deref());
        [self.state().checkpoint.as_deref(), best, entry, last]
            .into_iter()
            .flatten()
            .filter_map(CheckpointRef::from_folder)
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

    fn is_to_stop(&self) -> bool {
        self.spec.stop || self.state().stop_reason.is_some()
    }

    fn is_younger_than(&self, age: SignedDuration, now: Timestamp) -> bool {
        self.metadata.creation_timestamp.as_ref().is_none_or(|created| now.duration_since(created.0) < age)
    }

    fn written_clone(&self) -> Option<&CloneRecord> {
        self.spec.clone.as_ref().filter(|clone| clone.round > self.decisions())
    }

    fn parameters(&self) -> &Params {
        let status = self.state();
        // A status of 0.1.0 has none. Its best result tells, unless a scheduler has changed them along the way.
        let of_best = || {
            let constant = status.scheduler.as_ref().is_none_or(|record| !record.curve.is_empty());
            status.best.as_ref().filter(|_| constant && self.has_ended()).map(|best| &best.parameters)
        };
        let before_clone = || self.written_clone().map(|clone| &clone.previous_parameters);
        status.parameters.as_ref().or_else(of_best).or_else(before_clone).unwrap_or(&self.spec.parameters)
    }

    fn is_edited(&self) -> bool {
        let clone = if self.has_ended() { self.written_clone() } else { self.unfinished_clone() };
        clone.is_none() && !same_parameters(&self.spec.parameters, self.parameters())
    }

    fn unfinished_clone(&self) -> Option<&CloneRecord> {
        let clone = self.spec.clone.as_ref().filter(|clone| clone.abandoned.is_none())?;
        (clone.round > self.decisions() || self.unsaved_clone().is_some()).then_some(clone)
    }
}
