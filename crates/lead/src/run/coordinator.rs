//! Between the lead and the parts of a run: which part hears of an input, the order in which they step, and the report
//! that is made of them all.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointId, Ending, Progress, RunState, StoredTrial, TrialReport};
use cultivar_protocol::{
    control::{Assignment, Directive, Hosts, Orders, Report},
    peer::{Event, Exit},
    pod::Shape,
};

use super::{
    abort::Abort,
    advance::Advance,
    barrier::{self, Lull},
    clearance::Clearance,
    collector::Collector,
    ending::{Closing, Phase},
    history::History,
    interrupt::Interrupt,
    iteration::Iteration,
    orders::RunOrders,
    origin::Origin,
    position::Position,
    preparation::{Preparation, Restore},
    ranks::{RankSet, Stop},
    saves::Saves,
    stage::Stage,
    stopwatch::Stopwatch,
    survey::{self, Admission},
    writer::{Writer, Written},
};
use crate::{
    effects::{Effects, Millis},
    job::{Answer, Job, Survey},
    retention::{CheckpointSet, Policy},
};

pub struct TrialRun {
    orders: RunOrders,
    ranks: RankSet,
    stage: Stage,
    interrupt: Interrupt,
    abort: Option<Abort>,
    history: History,
    saves: Saves,
    writer: Writer,
    checkpoints: CheckpointSet,
    collector: Collector,
    lull: Lull,
    clearance: Clearance,
    stopwatch: Stopwatch,
    /// It is on record, or the run before it has left the recording of an ending to it.
    owes_ending: bool,
}

/// What the rest of the lead knows that bears on a run.
pub struct Surroundings {
    /// The trial's checkpoints that unacknowledged reports name.
    pub offered: BTreeSet<CheckpointId>,
    /// A pod is shutting down or another run is queued.
    pub hurry: bool,
    /// The operator has answered the last report.
    pub is_heard: bool,
}

impl TrialRun {
    /// `predecessor` is the trial's last run, if that has just left this slot.
    pub fn new(
        assignment: Assignment,
        orders: &Orders,
        hosts: Hosts,
        shape: Shape,
        grace: Millis,
        predecessor: Option<&Self>,
        effects: &mut Effects,
    ) -> Self {
        let mut run = Self {
            orders: RunOrders::new(assignment, orders.settings.clone(), shape.world_size()),
            ranks: RankSet::new(shape.world_size(), hosts),
            stage: Stage::Surveying,
            interrupt: Interrupt::new(grace),
            abort: None,
            history: History::default(),
            saves: Saves::new(grace),
            writer: Writer::default(),
            checkpoints: CheckpointSet::default(),
            collector: Collector::default(),
            lull: Lull::default(),
            clearance: Clearance::default(),
            stopwatch: Stopwatch::new(effects.now),
            owes_ending: predecessor.is_some_and(Self::hands_over),
        };
        run.collector.take_pins(&run.orders.assignment().trial, &orders.holds);
        if let Some(folder) = run.orders.trial_folder() {
            effects.store(Job::Open(folder));
            run.writer.survey(&run.orders, predecessor.map(Self::committed).unwrap_or_default(), effects);
        } else {
            run.take_survey(Survey::default(), effects);
        }
        run
    }

    pub fn assignment(&self) -> &Assignment {
        self.orders.assignment()
    }

    fn committed(&self) -> BTreeSet<CheckpointId> {
        self.checkpoints.committed().keys().copied().collect()
    }

    pub fn is_finishing(&self) -> bool {
        matches!(self.stage.closing_phase(), Some(Phase::Finishing { .. }))
    }

    /// Its processes wait until the operator has its progress.
    pub fn must_tell_start(&self) -> bool {
        matches!(&self.stage, Stage::Iterating(iteration) if iteration.is_parked())
            && self.clearance.must_tell_start(&self.orders, &self.history)
    }

    pub fn is_over(&self) -> bool {
        self.stage.closing_phase() == Some(Phase::Over)
    }

    pub fn is_withdrawn(&self) -> bool {
        self.orders.is_withdrawn()
    }

    pub fn hands_over(&self) -> bool {
        self.orders.hands_over(&self.ranks)
    }

    pub fn take_orders(&mut self, orders: &Orders, acknowledged: Option<&Report>, now: Millis) {
        let Assignment { trial, uid, run, .. } = self.orders.assignment();
        let heard = acknowledged.and_then(|report| report.trials.iter().find(|trial| trial.uid == *uid));
        // Orders that know nothing of this trial list no pins for it, which is not to say that it has none.
        if heard.is_some() || orders.assignments.iter().any(|assignment| assignment.uid == *uid) {
            self.collector.take_pins(trial, &orders.holds);
        }
        if let Stage::Closing(closing) = &mut self.stage
            && heard.is_some_and(|heard| heard.run == *run && heard.state == RunState::Finishing)
        {
            closing.note_fresh_pins();
        }
        if heard.is_some_and(|heard| heard.run == *run && heard.progress.is_some()) {
            self.clearance.note_start_known();
        }
        self.stage.note_limit(&self.orders);
        if !self.orders.update(orders) {
            self.interrupt.raise(now);
        }
    }

    pub fn take_event(&mut self, rank: usize, event: Event, effects: &mut Effects) {
        if self.ranks.is_lost(rank) {
            return;
        }
        match event {
            Event::Prepared { warm } => {
                self.ranks.take_warmth(rank, warm);
                self.stage.take_preparation(rank, None);
            }
            Event::RestoreFailed { cause } => self.stage.take_preparation(rank, Some(cause)),
            Event::Reported { metrics, offers, last } => {
                self.stage.take_stop(rank, Stop::Report { metrics, offers, last }, &mut self.ranks, effects);
            }
            Event::Leaving => self.stage.take_stop(rank, Stop::Leaving, &mut self.ranks, effects),
            Event::Staged { id } => self.saves.staged(rank, id),
            Event::Stored { id, files } => self.saves.stored(rank, id, files),
            Event::SaveFailed { id, cause } => self.saves.failed(rank, id, &cause),
            Event::Trouble(trouble) => {
                if trouble.is_some() {
                    self.clearance.note_trouble();
                }
                self.ranks.take_trouble(rank, trouble);
            }
            Event::Notice { reason, message } => self.orders.notice(&reason, message, effects),
            Event::Collected { folders } => self.collector.collected(rank, &folders),
            Event::Exited(exit) => self.take_exit(rank, exit, effects),
            Event::Finished => self.ranks.take_finish(rank),
            Event::Terminating => {
                self.ranks.take_termination(rank);
                self.interrupt.raise(effects.now);
            }
        }
    }

    fn take_exit(&mut self, rank: usize, exit: Exit, effects: &mut Effects) {
        let Some(iteration) = self.stage.training() else { return };
        self.saves.rank_exited(rank);
        iteration.rank_exited(rank);
        match exit.cause.as_ref().filter(|_| !self.ranks.was_signalled(rank)) {
            // Its work is done and saved, and another try would have nothing to add.
            Some(failure) if iteration.is_dismissed() => {
                let message = format!("rank {rank} {failure} after it was told to leave");
                self.orders.notice("ExitedUncleanly", message, effects);
            }
            Some(_) => _ = self.abort.get_or_insert(Abort::new(None, effects.now)),
            // A trial that will run again has its time for that at the end.
            None if exit.cause.is_some()
                && iteration.is_dismissed()
                && iteration.position().final_ending(&self.orders).is_some() =>
            {
                let message = format!(
                    "rank {rank} was ended, as it went on for too long after the trial's last report, so files that \
                     it was writing may be incomplete. Do long work, such as a test or an export, before that report"
                );
                self.orders.notice("ExitedUncleanly", message, effects);
            }
            None => {}
        }
        self.ranks.take_exit(rank, exit);
    }

    pub fn lose_pod(&mut self, rank: usize, effects: &mut Effects) {
        let unfinished = self.ranks.is_engaged(rank) || matches!(self.stage, Stage::Surveying);
        self.ranks.pod_lost(rank);
        self.saves.pod_lost(rank);
        self.collector.pod_lost(rank);
        if unfinished {
            self.abort.get_or_insert(Abort::new(None, effects.now));
            if let Stage::Closing(closing) = &mut self.stage {
                closing.note_lost_pod(&self.ranks);
            }
        }
    }

    pub fn take_answer(&mut self, answer: Answer, effects: &mut Effects) {
        match answer {
            Answer::Surveyed(survey) => self.take_survey(*survey, effects),
            Answer::Written => match (self.writer.finish(), &mut self.stage) {
                (Some(Written::Record(terms, lineage)), stage) => {
                    self.writer.owe_lineage(lineage.map(|entry| *entry));
                    if matches!(stage, Stage::Surveying) {
                        self.writer.await_predecessor(effects.now);
                    }
                    self.orders.put_in_effect(terms);
                }
                (Some(Written::Lineage), _) => self.writer.owe_lineage(None),
                (Some(Written::Commit), _) => self.saves.take_commit(&self.orders, &mut self.checkpoints, effects),
                (Some(Written::Seal), Stage::Closing(closing)) => closing.note_sealed(),
                (Some(Written::Survey | Written::Recall | Written::Results | Written::Seal) | None, _) => {}
            },
            Answer::Recalled(recap) => {
                self.writer.finish();
                self.history.take_recap(*recap);
            }
            Answer::Outdated if matches!(self.stage, Stage::Closing(_)) => self.yield_folder(effects),
            Answer::Outdated => self.writer.note_outdated(),
            Answer::Mended(loss) => {
                self.writer.finish();
                survey::take_loss(&loss, &mut self.checkpoints, &self.orders, effects);
            }
            Answer::Incomplete(cause) => {
                self.writer.finish();
                self.saves.take_refusal(cause);
            }
            Answer::Damage(cause) => {
                let message = format!("{cause}. The other rows and the checkpoints are as they were");
                self.orders.notice("ResultsDamaged", message, effects);
            }
            Answer::Trouble(cause) => {
                self.clearance.note_trouble();
                self.writer.take_trouble(cause);
            }
            Answer::Deleted(result) => {
                self.collector.take_deleted(result, &self.orders, &self.ranks, &mut self.checkpoints, effects);
            }
            Answer::Fenced(cause) => self.fence(Ending::Disrupted { cause }, None, effects),
        }
    }

    fn take_survey(&mut self, survey: Survey, effects: &mut Effects) {
        self.writer.finish();
        match survey::admit(&survey, &self.orders) {
            Admission::Refused(ending) => return self.fence(ending, None, effects),
            Admission::Found(stored) => {
                let cause = "the store already has a trial of this name".to_owned();
                return self.fence(Ending::Disrupted { cause }, Some(stored), effects);
            }
            Admission::RecordFirst => {
                self.owes_ending = true;
                return self.writer.record(&self.orders, effects);
            }
            Admission::Granted => {}
        }
        self.checkpoints = survey::take_inventory(survey.inventory, &self.orders, effects);
        let completed = survey.stored.and_then(|stored| survey::completed_before(stored, &self.orders));
        if let Some((state, ending, trained_by)) = completed {
            self.history.note_start_run(trained_by);
            self.history.recall(&state, false, &self.orders);
            self.history.go_back_to(state.iteration);
            let position = Position::new(state.iteration, state.metrics);
            self.stage = Stage::Closing(Closing::new(ending, Some(position), None));
            return;
        }
        if self.is_called_off() {
            return self.stage.close(self.ranks.early_ending());
        }
        let Self { orders, checkpoints, history, ranks, .. } = self;
        match Preparation::begin(survey.donor, orders, checkpoints, history, ranks, effects) {
            Ok(preparation) => self.stage = Stage::Preparing(preparation),
            Err(ending) => self.stage.close(ending),
        }
    }

    /// Another run owns the folder.
    fn fence(&mut self, ending: Ending, found: Option<Box<StoredTrial>>, effects: &mut Effects) {
        self.writer.fence(found, effects);
        self.saves.clear();
        self.history.cancel_recall();
        self.collector = Collector::default();
        self.stage.close(ending);
    }

    /// The run was ending before it had recorded itself, and what it knows of the folder no longer holds.
    fn yield_folder(&mut self, effects: &mut Effects) {
        let cause = "the trial's folder in the store changed as the run began".to_owned();
        let ending = if self.interrupt.is_raised() { self.ranks.early_ending() } else { Ending::Disrupted { cause } };
        self.fence(ending, None, effects);
    }

    /// Has every part take a step, again and again until none makes progress.
    pub fn advance(&mut self, around: &Surroundings, effects: &mut Effects) {
        while !self.is_over() {
            self.stopwatch.look_at(&self.stage, effects.now);
            let advance = self.advance_writer(effects)
                | self.advance_early_end(effects)
                | self.advance_start(around, effects)
                | self.advance_saves(effects)
                | self.advance_iteration(effects)
                | self.advance_collector(around, effects)
                | self.advance_ending(around, effects);
            if advance == Advance::Idle {
                break;
            }
        }
    }

    /// The most urgent write goes first.
    fn advance_writer(&mut self, effects: &mut Effects) -> Advance {
        if !self.orders.has_storage() {
            return self.orders.skip_recording();
        }
        if !self.writer.is_idle() || self.writer.is_fenced() {
            return Advance::Idle;
        }
        if self.writer.is_outdated() {
            if !matches!(self.stage, Stage::Closing(_)) {
                return Advance::Idle;
            }
            self.yield_folder(effects);
        } else if self.stage.is_live() && self.orders.has_unrecorded_terms() && self.writer.owed_lineage().is_none() {
            self.writer.record(&self.orders, effects);
        } else if let Some(query) = self.history.take_query() {
            self.writer.recall(query, effects);
        } else if let Some(entry) = self.writer.owed_lineage() {
            self.writer.record_lineage(entry, effects);
        } else if let Some(save) = self.saves.committable() {
            self.writer.commit(save, &mut self.history, effects);
        } else if self.saves.is_uploading() && self.history.has_unwritten_rows() && self.awaits_round() {
            self.writer.prepare_commit(&mut self.history, effects);
        } else if let Stage::Closing(closing) = &self.stage
            && closing.phase() == Phase::Sealing
        {
            let progress = self.progress(self.orders.retention(!closing.ending().is_final()));
            let report = TrialReport { progress, ..self.standing_as(self.ended(closing.ending())) };
            self.writer.seal(
                report,
                closing.has_ended_by_itself(&self.orders),
                &self.orders,
                &mut self.history,
                effects,
            );
        } else if self.stage.is_flush_due(self.hands_over(), &self.history, effects) && !self.is_in_lull(effects) {
            self.writer.flush_rows(&mut self.history, effects);
        } else {
            return Advance::Idle;
        }
        Advance::Progressed
    }

    fn awaits_round(&self) -> bool {
        matches!(&self.stage, Stage::Iterating(iteration) if iteration.awaits_round(&self.orders, &self.history))
    }

    fn is_in_lull(&mut self, effects: &mut Effects) -> bool {
        self.lull.lasts(self.awaits_round(), effects)
    }

    /// An abort takes over from an interrupt.
    fn advance_early_end(&mut self, effects: &mut Effects) -> Advance {
        if self.orders.must_leave() {
            self.interrupt.raise(effects.now);
        }
        let Some(iteration) = self.stage.training() else { return Advance::Idle };
        if let Some(abort) = &self.abort {
            return abort.advance(&mut self.ranks, effects);
        }
        if iteration.meets_deadline(&self.orders, &self.history, effects) {
            self.interrupt.raise(effects.now);
        }
        let activity = iteration.activity(&self.orders, &self.ranks, &self.history);
        self.interrupt.announce(iteration.has_announced_wish(), &self.orders, &self.ranks, effects)
            | self.interrupt.enforce(activity, &self.orders, &mut self.ranks, effects)
    }

    fn is_called_off(&self) -> bool {
        self.interrupt.is_raised() || self.abort.is_some()
    }

    /// Up to the start of the processes.
    fn advance_start(&mut self, around: &Surroundings, effects: &mut Effects) -> Advance {
        let called_off = self.is_called_off();
        let Self { orders, ranks, stage, history, checkpoints, .. } = self;
        match stage {
            Stage::Surveying
                if !self.owes_ending && (called_off || orders.assignment().directive == Directive::Leave) =>
            {
                let ending = ranks.early_ending();
                if ranks.any_engaged() {
                    self.fence(ending, None, effects);
                } else {
                    *stage = Stage::Closing(Closing::at_once(ending, effects));
                }
            }
            Stage::Surveying if self.writer.is_survey_due(effects) => {
                self.writer.survey(orders, BTreeSet::new(), effects);
            }
            Stage::Surveying | Stage::Closing(_) => return Advance::Idle,
            Stage::Iterating(iteration) if !iteration.is_parked() => return Advance::Idle,
            _ if called_off => stage.close(ranks.early_ending()),
            Stage::Preparing(preparation) if self.writer.is_outdated() && preparation.is_answered() => {
                history.cancel_recall();
                *stage = Stage::Surveying;
            }
            Stage::Preparing(preparation) => match preparation.advance(orders, checkpoints, history, ranks, effects) {
                Restore::Pending => return Advance::Idle,
                Restore::Retried => {}
                Restore::Done(origin, state) => {
                    orders.note_change(origin.change(&state, orders));
                    if let Origin::Own(id) = &origin {
                        history.note_start_run(id.run.number);
                    }
                    *stage =
                        Stage::Iterating(Iteration::restored(&origin, state, orders, checkpoints, history, effects));
                }
                Restore::Failed(ending) => stage.close(ending),
            },
            Stage::Iterating(_) if !orders.has_terms() => return Advance::Idle,

            Stage::Iterating(_) if !self.clearance.is_granted(around.is_heard, orders, history) => {
                return Advance::Idle;
            }
            Stage::Iterating(iteration) => match iteration.position().final_ending(orders) {
                Some(ending) => stage.close(ending),
                None => return iteration.start(orders, ranks, history, effects),
            },
        }
        Advance::Progressed
    }

    fn advance_saves(&mut self, effects: &mut Effects) -> Advance {
        let mut advance = Advance::Idle;
        while let Some((id, cause)) = self.saves.give_up_one(&self.orders, &self.ranks, effects) {
            self.collector.discard(id);
            self.stage.note_failed_save(id, cause);
            advance = Advance::Progressed;
        }
        advance
    }

    fn advance_iteration(&mut self, effects: &mut Effects) -> Advance {
        let Self { orders, ranks, interrupt, history, saves, .. } = self;
        let (Some(iteration), None) = (self.stage.training(), &self.abort) else { return Advance::Idle };
        iteration.advance(orders, interrupt, ranks, history, saves, effects).unwrap_or_else(|finding| {
            self.abort = Some(Abort::new(Some(finding), effects.now));
            Advance::Progressed
        })
    }

    fn advance_collector(&mut self, around: &Surroundings, effects: &mut Effects) -> Advance {
        // Until the restore has been verified, any older checkpoint may turn out to be the one to fall back on.
        let may_delete = !self.is_in_lull(effects) && self.reportable_position().is_some() && !self.hands_over();
        let policy = may_delete.then(|| self.stage.retention(&self.orders));
        self.collector.advance(policy, self.stage.have_pods_finished(), &around.offered, &mut self.checkpoints, effects)
    }

    fn advance_ending(&mut self, around: &Surroundings, effects: &mut Effects) -> Advance {
        let Self { orders, ranks, history, writer, collector, .. } = self;
        let policy = self.stage.retention(orders);
        let Stage::Closing(closing) = &mut self.stage else {
            return self.stage.conclude(orders, ranks, &self.interrupt, self.abort.as_ref(), effects);
        };
        match closing.phase() {
            Phase::Draining if self.saves.is_empty() && !history.is_recalling() => {
                closing.flush(orders, writer, history, ranks, effects)
            }
            Phase::Flushing => closing.seal(orders, writer, history, ranks, collector, effects),
            Phase::Collecting | Phase::Finishing { .. } if collector.is_idle() => {
                let pinned = self.checkpoints.surplus(policy).iter().any(|id| collector.is_pinned(id, &around.offered));
                closing.finish(pinned && !orders.hands_over(ranks), around.hurry, effects)
            }
            _ => Advance::Idle,
        }
    }

    pub fn report(&self) -> TrialReport {
        TrialReport { progress: self.progress(self.stage.retention(&self.orders)), ..self.standing() }
    }

    /// The report without its progress.
    pub fn standing(&self) -> TrialReport {
        self.standing_as(match &self.stage {
            Stage::Closing(closing) if self.is_over() => self.ended(closing.ending()),
            Stage::Closing(_) if self.is_finishing() => RunState::Finishing,
            Stage::Iterating(iteration) if self.abort.is_none() => {
                iteration.arrival(&self.orders, &self.history, &self.saves).map_or(RunState::Running, RunState::Waiting)
            }
            _ => RunState::Running,
        })
    }

    fn ended(&self, ending: &Ending) -> RunState {
        let tidy = self.collector.is_tidy(&self.checkpoints, self.orders.retention(!ending.is_final()));
        RunState::Ended { ending: ending.clone(), surplus: !tidy && !self.writer.is_fenced() }
    }

    /// Whoever has taken the folder over may delete anything that a fenced run would name.
    fn reportable_position(&self) -> Option<&Position> {
        self.stage.position().filter(|_| !self.writer.is_fenced() && !self.history.is_recalling())
    }

    fn progress(&self, policy: Policy) -> Option<Progress> {
        let position = self.reportable_position()?;
        let is_waiting = barrier::at(position, &self.orders, &self.history).is_some();
        Some(Progress {
            can_pause: is_waiting && position.can_pause(&self.orders),
            elapsed_ms: Some(self.stopwatch.elapsed()),
            at_ms: Some(self.stopwatch.read_at()),
            ..position.progress(&self.checkpoints, policy, &self.history, &self.orders)
        })
    }

    fn standing_as(&self, state: RunState) -> TrialReport {
        let Assignment { trial, uid, run, clone, .. } = self.assignment();
        let newest = self.reportable_position().and(self.checkpoints.committed().keys().next_back());
        let live = !matches!(state, RunState::Ended { .. });
        let problem = self.writer.trouble().or_else(|| self.ranks.trouble());
        let mut report = TrialReport {
            trial: trial.clone(),
            uid: uid.clone(),
            run: *run,
            state,
            progress: None,
            clone_saved: clone.as_ref().zip(newest).is_some_and(|(clone, newest)| newest.run >= clone.since),
            problem: problem.or_else(|| self.stage.problem(&self.orders, &self.ranks, &self.history)).filter(|_| live),
            setback: self.history.setback().map(str::to_owned),
            found: self.writer.found(),
        };
        report.summarize(self.orders.objective().map(|objective| objective.metric.as_str()));
        report
    }
}
