//! Choosing what to restore, and starting the processes.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointId, CheckpointRef, Ending, Failure, Ranks, RunState, StoredTrial, TrialReport};
use cultivar_protocol::{
    control::Directive,
    peer::{Command, Launch, Source},
};

use super::{Stage, Step, TrialRun, iteration::Position, save_policy::SaveTriggers};
use crate::fence::fence;
use crate::{
    effects::{Effect, Effects},
    job::{Job, Snapshot, Survey, TrialFolder},
    retention::CheckpointSet,
};

pub struct Preparation {
    origin: Origin,
    state: Snapshot,
    awaiting: BTreeSet<usize>,
    failure: Option<String>,
    /// The donor's manifest, to fall back on.
    donor: Option<Result<Snapshot, String>>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    Own(CheckpointId),
    Donor(CheckpointRef),
    Initial(String),
    Scratch,
}

fn failed(cause: String) -> Ending {
    Ending::Failed(Failure { cause, output: String::new(), loading_clone: false })
}

impl TrialRun {
    pub(super) fn begin(&mut self, effects: &mut Effects) {
        let Some(experiment) = self.settings.folder.clone() else {
            return self.take_survey(Survey::default(), effects);
        };
        effects.store(Job::Open(TrialFolder {
            experiment,
            trial: self.assignment.trial.clone(),
            run: self.assignment.run,
            params: self.assignment.params.clone(),
            world_size: u32::try_from(self.ranks.len()).expect("a group's size comes from a u32"),
        }));
        self.survey(effects);
    }

    fn survey(&mut self, effects: &mut Effects) {
        self.writer.survey(self.assignment.clone.as_ref().map(|clone| clone.source.clone()), effects);
    }

    pub(super) fn take_survey(&mut self, survey: Survey, effects: &mut Effects) {
        self.writer.finish();
        let run = self.assignment.run;
        let (stored_run, is_first) = (survey.stored.as_ref().map(|stored| stored.run), self.terms.is_none());
        // A Trial that was deleted and made again counts its runs afresh, and ids must never be used twice.
        let reused = (is_first && stored_run == Some(run))
            .then(|| "the trial's folder in the store has seen this run before".to_owned());
        if let Some(cause) = fence(run, stored_run, survey.incarnation).or(reused) {
            self.fence(cause.clone(), effects);
            // No later run would fare better, so this must not be retried for ever as a disruption is.
            if survey.incarnation > Some(run.incarnation) {
                self.stage = Stage::Draining(failed(cause));
            }
            return;
        }
        // A run that left no ending may be alive, and collect what was listed until it finds this one recorded. So the
        // listing is made again after that. A new clone restores none of it.
        let is_new_clone = self.assignment.clone.as_ref().is_some_and(|clone| clone.since == run);
        if is_first && !is_new_clone && survey.stored.as_ref().is_some_and(|stored| stored.report.is_none()) {
            return self.record_terms(effects);
        }
        for (id, cause) in &survey.inventory.damaged {
            self.notice("CheckpointDamaged", format!("checkpoint {id} can't be used: {cause}"), effects);
        }
        self.checkpoints = CheckpointSet::new(survey.inventory, &self.assignment.trial, run, &self.settings);
        self.history.take_stored(survey.rows);
        if let Some((position, ending)) = survey.stored.and_then(|stored| self.completed_before(stored)) {
            self.history.go_back_to(position.iteration, self.settings.objective.as_ref());
            self.position = Some(position);
            self.stage = Stage::Draining(ending);
        } else {
            self.prepare(survey.donor, effects);
        }
    }

    /// An earlier run may have reached the end without the operator hearing of it, and with no checkpoint there.
    fn completed_before(&self, stored: StoredTrial) -> Option<(Position, Ending)> {
        let TrialReport { run, state: RunState::Ended { ending, .. }, progress: Some(progress), .. } = stored.report?
        else {
            return None;
        };
        let stands = matches!(ending, Ending::Stopped { .. })
            || (ending.is_final() && (stored.ended_by_itself || self.is_limit(progress.iteration)));
        let current = self.assignment.clone.as_ref().is_none_or(|clone| run >= clone.since);
        (stands && current).then(|| (Position::new(progress.iteration, progress.metrics), ending))
    }

    fn prepare(&mut self, donor: Option<Result<Snapshot, String>>, effects: &mut Effects) {
        let (origin, state) = match self.choose(donor.as_ref()) {
            Ok(choice) => choice,
            Err(cause) => return self.stage = Stage::Draining(Ending::CloneUnusable { cause }),
        };
        let assignment = &self.assignment;
        let folder = self.settings.folder.as_deref();
        let in_store = |checkpoint: &CheckpointRef| folder.map(|folder| Source::Checkpoint(checkpoint.folder(folder)));
        let source = match &origin {
            Origin::Own(id) => in_store(&CheckpointRef { trial: assignment.trial.clone(), id: *id }),
            Origin::Donor(checkpoint) => in_store(checkpoint),
            Origin::Initial(folder) => Some(Source::Initial(folder.clone())),
            Origin::Scratch => None,
        };
        for (index, rank) in self.ranks.iter_mut().enumerate() {
            rank.engaged = true;
            rank.reports = index == 0 || (self.settings.ranks == Ranks::All && self.settings.stdout.is_none());
            let launch = Launch {
                trial: assignment.trial.clone(),
                folder: folder.map(|folder| format!("{folder}/{}", assignment.trial)),
                run: assignment.run,
                params: assignment.params.clone(),
                seed: assignment.seed,
                iteration: state.iteration,
                source: source.clone(),
                restore: self.settings.restore,
                artifacts: self.settings.artifacts.clone(),
                hosts: self.hosts.clone(),
                reports: rank.reports,
                stdout: self.settings.stdout.clone(),
            };
            effects.command(index, Command::Prepare(Box::new(launch)));
        }
        let awaiting = self.ranks_where(|_| true);
        self.stage = Stage::Preparing(Preparation { origin, state, awaiting, failure: None, donor });
    }

    /// Fails only for a clone, which must never go on with its earlier weights or with none.
    fn choose(&self, donor: Option<&Result<Snapshot, String>>) -> Result<(Origin, Snapshot), String> {
        let clone = self.assignment.clone.as_ref();
        let newest = self.checkpoints.committed().last_key_value();
        if let Some((id, state)) = newest.filter(|(id, _)| clone.is_none_or(|clone| id.run >= clone.since)) {
            return Ok((Origin::Own(*id), state.clone()));
        }
        match (clone, donor, &self.settings.initial_checkpoint) {
            (Some(clone), Some(Ok(state)), _) => Ok((Origin::Donor(clone.source.clone()), state.clone())),
            (Some(clone), Some(Err(cause)), _) => {
                Err(format!("checkpoint {} of {} can't be restored: {cause}", clone.source.id, clone.source.trial))
            }
            (Some(_), None, _) => Err("a clone needs storage".to_owned()),
            (None, _, Some(folder)) => Ok((Origin::Initial(folder.clone()), Snapshot::default())),
            (None, _, None) => Ok((Origin::Scratch, Snapshot::default())),
        }
    }

    pub(super) fn take_preparation(&mut self, rank: usize, failure: Option<String>) {
        if let Stage::Preparing(preparation) = &mut self.stage {
            preparation.awaiting.remove(&rank);
            preparation.failure = preparation.failure.take().or(failure);
        }
    }

    pub(super) fn advance_start(&mut self, effects: &mut Effects) {
        let starting = matches!(self.stage, Stage::Surveying | Stage::Preparing(_) | Stage::Parked);
        let called_off = self.interrupt.is_some() || self.abort.is_some();
        match &self.stage {
            // Nothing has been restored yet, so there is nothing to seal.
            Stage::Surveying if called_off || self.assignment.directive == Directive::Leave => {
                self.end(self.disruption().unwrap_or(Ending::Left), effects);
            }
            Stage::Surveying if self.writer.is_idle() => self.survey(effects),
            _ if starting && called_off => self.stage = Stage::Draining(self.disruption().unwrap_or(Ending::Left)),
            // Answers carry no source, so another may be tried only once every pod has answered.
            Stage::Preparing(preparation) if preparation.awaiting.is_empty() => {
                let Preparation { origin, state, failure, donor, .. } = preparation;
                match failure {
                    Some(cause) => self.fall_back(&origin.clone(), cause.clone(), donor.clone(), effects),
                    None => self.take_up(&origin.clone(), state.clone(), effects),
                }
            }
            Stage::Parked if self.terms.is_some() => {
                if let Some(ending) = self.final_ending() {
                    self.stage = Stage::Draining(ending);
                } else if self.barrier().is_none() {
                    self.announce_wish(effects);
                    let warm = self.ranks.iter().all(|rank| rank.warm);
                    effects.list.push(Effect::StartRanks { slot: effects.slot, warm });
                    (self.stage, self.step) = (Stage::Training, Step::gathering(effects.now));
                }
            }
            _ => {}
        }
    }

    fn fall_back(
        &mut self,
        origin: &Origin,
        cause: String,
        donor: Option<Result<Snapshot, String>>,
        effects: &mut Effects,
    ) {
        match origin {
            Origin::Own(id) => {
                let message = format!("checkpoint {id} can't be restored, so the trial falls back: {cause}");
                self.notice("CheckpointDamaged", message, effects);
                self.checkpoints.condemn(*id);
                self.prepare(donor, effects);
            }
            Origin::Donor(_) => self.prepare(Some(Err(cause)), effects),
            Origin::Initial(folder) => {
                self.stage = Stage::Draining(failed(format!("initialCheckpoint {folder} can't be restored: {cause}")));
            }
            Origin::Scratch => self.stage = Stage::Draining(failed(format!("the trial can't be prepared: {cause}"))),
        }
    }

    /// Every pod has restored `state`.
    fn take_up(&mut self, origin: &Origin, state: Snapshot, effects: &mut Effects) {
        self.setback = self.describe_setback(origin, state.iteration);
        if let Some(setback) = self.setback.clone() {
            self.notice("ProgressLost", setback, effects);
        }
        self.recall_before(state.iteration + u64::from(state.metrics.is_empty()));
        let objective = self.settings.objective.as_ref();
        let last_row = self.history.go_back_to(state.iteration, objective);
        self.history.note_names(&state.metrics);
        let mut position = Position::new(state.iteration, state.metrics);
        if position.metrics.is_empty() {
            position.mid_iteration = true;
            position.metrics = last_row.unwrap_or_default();
        }
        match origin {
            Origin::Own(id) => position.saved_as = Some(*id),
            // If the clone won't load, the trial returns to its own checkpoint and needs all its rows again.
            Origin::Donor(_) => self.history.defer_rollback(),
            Origin::Initial(_) | Origin::Scratch => {}
        }
        position.untried_clone = matches!(origin, Origin::Donor(_));
        self.triggers =
            SaveTriggers::new(state.iteration, effects.now, self.checkpoints.committed().values(), objective);
        self.triggers.program_offers = matches!(origin, Origin::Own(_) | Origin::Donor(_)).then_some(true);
        (self.position, self.stage) = (Some(position), Stage::Parked);
        // The run that saved it may have been cut short between that and recording that a rule had stopped it.
        if matches!(origin, Origin::Own(_)) {
            self.judge(effects);
        }
    }

    fn describe_setback(&self, origin: &Origin, iteration: u64) -> Option<String> {
        let assignment = &self.assignment;
        let reached = match (origin, &assignment.clone) {
            // Going back to the donor's iteration is what a clone is meant to do, and the stored rows may predate it.
            (Origin::Donor(_), Some(clone)) if clone.since == assignment.run => return None,
            (Origin::Donor(_), _) => assignment.reached,
            _ => assignment.reached.max(self.history.last_stored_iteration()),
        };
        let starts_over = matches!(origin, Origin::Initial(_) | Origin::Scratch);
        let lost = reached.saturating_sub(iteration);
        let lost = match lost {
            0 if starts_over && assignment.restart_cause.is_some() => "only the unfinished first iteration".to_owned(),
            0 => return None,
            1 => "1 iteration".to_owned(),
            _ => format!("{lost} iterations"),
        };
        let what = match (starts_over, &self.settings.folder) {
            (true, None) => "started over, as the Experiment has no storage".to_owned(),
            (true, Some(_)) => "started over, as the trial has no usable checkpoint".to_owned(),
            (false, _) => format!("went back to the checkpoint at iteration {iteration}"),
        };
        let why = assignment.restart_cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
        Some(format!("{what}, losing {lost}{why}"))
    }
}
