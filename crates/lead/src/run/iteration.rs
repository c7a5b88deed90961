//! From the restore to the last process's exit, an iteration at a time: gather the ranks' reports, have them save if
//! that is wanted, and give all the same verdict.
//!
//! ```text
//! Parked → Gathering → (Queued → Staging →) Deciding → Dismissed
//!              ↑───────────────────────────────┘
//! ```

use std::collections::BTreeSet;

use cultivar_model::{Arrival, CauseKind, CheckpointId, Metrics, results::Row};
use cultivar_protocol::{
    control::{Need, Notice},
    peer::Command,
    process::Verdict,
};

use super::{
    abort::Finding,
    advance::Advance,
    barrier,
    history::History,
    interrupt::{Activity, Interrupt, Offers},
    orders::RunOrders,
    origin::Origin,
    pairing::{Pair, Pairing},
    position::Position,
    ranks::{RankSet, Stop, name_ranks},
    report_check::ReportCheck,
    resumption::{self, Check, Resumption},
    save_policy::SaveTriggers,
    saves::Saves,
    stopping::{self, Offer, Stopper},
};
use crate::{
    effects::{Effect, Effects, Millis, describe_span},
    job::Snapshot,
    retention::CheckpointSet,
};

/// How long some ranks may wait for the others before status names those.
const STRAGGLER_PATIENCE: Millis = 10_000;

pub struct Iteration {
    step: Step,
    position: Position,
    triggers: SaveTriggers,
    stopper: Stopper,
    resumption: Resumption,
    pairing: Pairing,
    check: ReportCheck,
}

enum Step {
    /// Restored, with no process yet.
    Parked,
    Gathering {
        since: Millis,
        first_stop: Option<Millis>,
        overdue: bool,
    },
    /// These ranks are to save as soon as the queue has room.
    Queued(BTreeSet<usize>),
    Staging {
        since: Millis,
    },
    /// The verdict is due, unless a barrier or a backlog of rows delays it.
    Deciding,
    /// The ranks have been told to leave.
    Dismissed {
        since: Millis,
    },
}

impl Step {
    fn gathering(since: Millis) -> Self {
        Self::Gathering { since, first_stop: None, overdue: false }
    }
}

impl Iteration {
    /// Every pod has restored `state`.
    pub fn restored(
        origin: &Origin,
        mut state: Snapshot,
        orders: &RunOrders,
        checkpoints: &CheckpointSet,
        history: &mut History,
        effects: &mut Effects,
    ) -> Self {
        if resumption::keeps_rows(origin, orders) {
            state.iteration = history.last_iteration();
        }
        if let Some(setback) = origin.describe_setback(state.iteration, orders, history) {
            orders.notice("ProgressLost", setback.clone(), effects);
            history.note_setback(setback);
        }
        let (last_row, watch) = history.take_memories();
        let mut stopper = Stopper::remembering(watch);
        let row = last_row.clone().filter(|_| history.last_iteration() == state.iteration);
        history.go_back_to(state.iteration);
        history.note_names(&state.metrics);
        let saved = checkpoints.committed().values();
        let triggers = SaveTriggers::new(origin, &state, effects.now, saved, orders);
        let metrics = last_row.as_ref().filter(|_| origin.starts_over()).unwrap_or(&state.metrics);
        let resumption = Resumption::new(origin, state.iteration, metrics, orders);
        let mut position = Position::restored(origin, state, last_row);
        match origin {
            // The run that saved it may have been cut short between that and recording that a rule had stopped it.
            Origin::Own(_) => stopper.judge(&mut position, row.as_ref(), Offer::NotAwaited, orders, history, effects),
            // If the clone won't load, the trial returns to its own checkpoint and needs all its rows again.
            Origin::Donor(_) => history.defer_rollback(),
            Origin::Initial(_) | Origin::Scratch => {}
        }
        let (pairing, check) = Default::default();
        Self { step: Step::Parked, position, triggers, stopper, resumption, pairing, check }
    }

    /// The program has resumed by itself from before the last row. The history has the recap of those that stay.
    fn go_back(&mut self, orders: &RunOrders, history: &mut History, effects: &mut Effects) {
        let (from, iteration) = (self.position.iteration(), history.last_iteration());
        let setback = format!("the program went back from iteration {from} to {iteration}, and trains the rest again");
        orders.notice("ProgressLost", setback.clone(), effects);
        history.note_setback(setback);
        let (last_row, watch) = history.take_memories();
        history.go_back_to(iteration);
        self.stopper = Stopper::remembering(watch);
        let state = Snapshot { iteration, ..Snapshot::default() };
        self.triggers = SaveTriggers::new(&Origin::Scratch, &state, effects.now, [].iter(), orders);
        self.position = Position::restored(&Origin::Scratch, state, last_row);
    }

    /// What the ending goes on to judge.
    pub fn finish(self) -> (Position, Stopper) {
        (self.position, self.stopper)
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    pub fn is_parked(&self) -> bool {
        matches!(self.step, Step::Parked)
    }

    pub fn is_saving(&self) -> bool {
        matches!(self.step, Step::Queued(_) | Step::Staging { .. })
    }

    pub fn is_dismissed(&self) -> bool {
        matches!(self.step, Step::Dismissed { .. })
    }

    pub fn has_announced_wish(&self) -> bool {
        self.triggers.has_announced_wish()
    }

    pub fn activity(&self, orders: &RunOrders, ranks: &RankSet, history: &History) -> Activity {
        match self.step {
            Step::Gathering { .. } => Activity::Working(match self.triggers.program_offers() {
                _ if !orders.has_storage() => Offers::No,
                Some(false) => Offers::No,
                Some(true) => Offers::Yes,
                None if ranks.any_has_offered() => Offers::Yes,
                None if history.has_grown() => Offers::Perhaps,
                None => Offers::Unknown,
            }),
            Step::Parked | Step::Queued(_) | Step::Staging { .. } | Step::Deciding => Activity::Stopped,
            Step::Dismissed { since } => Activity::Dismissed { since },
        }
    }

    /// Present while the trial waits at the barrier with all that the decision needs.
    pub fn arrival(&self, orders: &RunOrders, history: &History, saves: &Saves) -> Option<Arrival> {
        let waiting = matches!(self.step, Step::Parked | Step::Deciding);
        waiting.then(|| barrier::arrival(&self.position, orders, history, saves))?
    }

    /// The ranks stand still for a decision that needs their checkpoint.
    pub fn awaits_round(&self, orders: &RunOrders, history: &History) -> bool {
        matches!(self.step, Step::Queued(_) | Step::Staging { .. } | Step::Deciding)
            && barrier::needs_checkpoint(&self.position, orders, history)
    }

    pub fn stragglers(&self, ranks: &RankSet) -> Option<String> {
        let overdue = matches!(self.step, Step::Gathering { overdue: true, .. });
        let silent = overdue.then(|| ranks.silent()).filter(|silent| !silent.is_empty())?;
        if ranks.stopped().is_empty() {
            return Some(format!("waiting for {} to exit, as the other ranks have", name_ranks(&silent)));
        }
        Some(format!(
            "waiting for {} to report iteration {}; if only rank 0 reports, set metrics.ranks to First",
            name_ranks(&silent),
            self.position.iteration() + 1
        ))
    }

    /// Whether the iteration that is under way has run into the trial's deadline, which then stops the trial.
    pub fn meets_deadline(&mut self, orders: &RunOrders, history: &History, effects: &mut Effects) -> bool {
        let (Step::Gathering { since, .. }, false) = (&self.step, self.position.is_last()) else { return false };
        let deadline = stopping::deadline(orders, history).filter(|(left, _)| effects.reached(since + left));
        deadline.map(|(_, reason)| self.position.note_stop_reason(Some(reason))).is_some()
    }

    pub fn note_limit(&mut self, orders: &RunOrders) {
        self.position.note_limit(orders);
    }

    pub fn note_failed_save(&mut self, id: CheckpointId, cause: String) {
        self.triggers.owe();
        self.position.note_failed_save(id, cause);
    }

    pub fn take_stop(&mut self, rank: usize, stop: Stop, ranks: &mut RankSet, effects: &mut Effects) {
        match &mut self.step {
            Step::Dismissed { .. } => effects.command(rank, Command::Verdict(Verdict::Leave)),
            Step::Gathering { first_stop, .. } => {
                first_stop.get_or_insert(effects.now);
                ranks.take_stop(rank, stop);
            }
            Step::Parked | Step::Queued(_) | Step::Staging { .. } | Step::Deciding => {}
        }
    }

    pub fn rank_exited(&mut self, rank: usize) {
        if matches!(&self.step, Step::Queued(ranks) if ranks.contains(&rank)) {
            self.position.note_unsavable(format!("rank {rank} ended before it could save"));
            self.step = Step::Deciding;
        }
    }

    /// Starts the processes of a parked run that is not interrupted, unless it stands at a barrier.
    pub fn start(&mut self, orders: &RunOrders, ranks: &RankSet, history: &History, effects: &mut Effects) -> Advance {
        if barrier::at(&self.position, orders, history).is_some() {
            return Advance::Idle;
        }
        self.announce_wish(false, orders, ranks, effects);
        effects.list.push(Effect::StartRanks { slot: effects.slot, warm: ranks.all_warm() });
        self.step = Step::gathering(effects.now);
        Advance::Progressed
    }

    /// Fails with what should abort the run.
    pub fn advance(
        &mut self,
        orders: &RunOrders,
        interrupt: &Interrupt,
        ranks: &mut RankSet,
        history: &mut History,
        saves: &mut Saves,
        effects: &mut Effects,
    ) -> Result<Advance, Finding> {
        match &mut self.step {
            &mut Step::Gathering { since, .. } if ranks.silent().is_empty() => {
                if let Some(Stop::Report { metrics, .. }) = ranks.stop(0) {
                    match self.resumption.check(metrics, orders, history, effects) {
                        Check::Asked => return Ok(Advance::Progressed),
                        Check::Pending => return Ok(Advance::Idle),
                        Check::WentBack => self.go_back(orders, history, effects),
                        Check::Passed => {}
                    }
                }
                let checkpoint = self.position.saved_as();
                self.end_iteration(since, interrupt.is_raised(), orders, ranks, history, effects)?;
                // The same checkpoint stands for the new report only if that brought its score.
                if let Some(id) =
                    checkpoint.filter(|_| self.position.saved_as() == checkpoint && !self.position.is_leaving())
                    && !self.is_dismissed()
                {
                    let state = self.position.snapshot(orders);
                    self.triggers.note_save(&state, effects.now, orders);
                    saves.rescore(id, state, effects.now);
                }
            }
            Step::Gathering { since, first_stop, overdue } => {
                *first_stop = first_stop.or(ranks.any_reporter_gone().then_some(effects.now));
                *overdue = first_stop.is_some_and(|time| effects.reached(time + STRAGGLER_PATIENCE));
                return wait_for(&ranks.silent(), "report", *since, orders, interrupt, effects);
            }
            Step::Queued(queued) if saves.has_room(orders.settings().save.max_pending) => {
                let state = self.position.snapshot(orders);
                self.triggers.note_save(&state, effects.now, orders);
                self.position.note_save(saves.begin(orders.assignment().run, state, queued.clone(), effects));
                self.step = Step::Staging { since: effects.now };
            }
            Step::Staging { since } => match saves.staging() {
                None => self.step = Step::Deciding,
                Some(staging) => {
                    let untroubled = staging.iter().copied().filter(|rank| !ranks.is_troubled(*rank)).collect();
                    return wait_for(&untroubled, "finish saving", *since, orders, interrupt, effects);
                }
            },
            Step::Deciding => return self.decide(orders, interrupt, ranks, history, effects),
            Step::Parked | Step::Queued(_) | Step::Dismissed { .. } => return Ok(Advance::Idle),
        }
        Ok(Advance::Progressed)
    }

    /// Once the processes have gone, saves the state of the last report if all that offered it have left it behind.
    pub fn save_leftover_offer(&mut self, orders: &RunOrders, ranks: &RankSet) -> Advance {
        let offered_by = self.position.offered_by();
        if !self.position.has_unsaved_offer(orders) || !offered_by.is_subset(&ranks.exited_offering()) {
            return Advance::Idle;
        }
        self.step = Step::Queued(offered_by.clone());
        Advance::Progressed
    }

    /// Every live rank that reports has stopped.
    fn end_iteration(
        &mut self,
        since: Millis,
        interrupted: bool,
        orders: &RunOrders,
        ranks: &mut RankSet,
        history: &mut History,
        effects: &mut Effects,
    ) -> Result<(), Finding> {
        let (stopped, leaving, mut offered_by) = (ranks.stopped(), ranks.leaving(), ranks.offering());
        if stopped.is_empty() {
            // Every rank that reports has exited, so any other has nothing left to work for.
            self.dismiss(ranks, effects);
            return Ok(());
        }
        self.step = Step::Deciding;
        if ranks.is_gone(0) && !interrupted {
            let cause = format!("rank 0 exited with code 0 while {} went on reporting", name_ranks(&stopped));
            return Err(Finding::new(CauseKind::Reports, cause, 0));
        }
        if ranks.is_gone(0) || !(leaving.is_empty() || leaving == stopped) {
            let message = "the ranks stopped at different points, so no checkpoint was saved; they must agree on an \
                           interrupt through a collective";
            orders.notice("CheckpointSkipped", message.to_owned(), effects);
            self.position.leave_unsaved();
            return Ok(());
        }
        let departed = ranks.departed();
        if !departed.is_empty() && !offered_by.is_empty() {
            let message =
                format!("{} exited before the others, so no later checkpoint is whole", name_ranks(&departed));
            orders.notice("CheckpointSkipped", message, effects);
            offered_by.clear();
        }
        let (offered, now) = (!offered_by.is_empty(), effects.now);
        // Rank 0's word is taken for where the trial now stands.
        if let Some(Stop::Report { metrics, last, .. }) = ranks.stop(0) {
            let pair = self.pair(metrics, offered, now - since, orders, effects);
            self.position.move_to_report(metrics.clone(), *last, offered_by, pair);
            let (iteration, params) = (self.position.iteration(), orders.spec().parameters.clone());
            let row = Row { iteration, metrics: metrics.clone(), params, at_ms: now, duration_ms: now - since };
            history.append(&row, orders);
            self.check.look_at(&self.position, orders, history, effects);
        } else {
            self.position.move_past_report(offered_by);
        }
        let offer = self.next_offer(orders);
        self.stopper.judge(&mut self.position, None, offer, orders, history, effects);
        let wanted = self.must_save(interrupted, orders, history)
            || self.position.is_last()
            || self.position.is_leaving()
            || (self.pairing.awaits_score() && self.next_score_may_want(orders))
            || self.triggers.wants(
                self.position.iteration(),
                self.position.feasible_score(orders),
                now,
                orders.settings(),
            );
        self.triggers.note_report(offered);
        match (wanted && orders.has_storage(), offered) {
            (true, true) => self.step = Step::Queued(stopped),
            (true, false) => self.triggers.owe(),
            (false, _) => {}
        }
        Ok(())
    }

    fn pair(
        &mut self,
        metrics: &Metrics,
        offers: bool,
        took: Millis,
        orders: &RunOrders,
        effects: &mut Effects,
    ) -> Option<Pair> {
        let objective = orders.objective().filter(|_| orders.has_storage())?;
        let pair = self.pairing.take(metrics.get(&objective.metric), offers, took);
        if let Some(warning) = self.pairing.warning(pair.as_ref()) {
            orders.notice(Notice::SCORE_AND_SAVE_APART, warning, effects);
        }
        pair
    }

    fn next_offer(&self, orders: &RunOrders) -> Offer {
        let is_awaited = orders.has_storage() && self.triggers.program_offers() == Some(true);
        match &self.position {
            position if !is_awaited || position.is_last() || position.can_pause(orders) => Offer::NotAwaited,
            _ if self.pairing.awaits_offer() => Offer::Next,
            _ => Offer::Later,
        }
    }

    /// By then it would be too late to save.
    fn next_score_may_want(&self, orders: &RunOrders) -> bool {
        let next = self.position.iteration() + 1;
        let is_round = orders.barrier().is_some_and(|barrier| barrier.need == Need::Checkpoint);
        orders.settings().save.on_improvement
            || orders.may_end_at(next)
            || (is_round && barrier::may_wait_at(next, orders))
    }

    fn must_save(&self, interrupted: bool, orders: &RunOrders, history: &History) -> bool {
        interrupted
            || self.position.final_ending(orders).is_some()
            || barrier::needs_checkpoint(&self.position, orders, history)
    }

    fn decide(
        &mut self,
        orders: &RunOrders,
        interrupt: &Interrupt,
        ranks: &mut RankSet,
        history: &History,
        effects: &mut Effects,
    ) -> Result<Advance, Finding> {
        let (position, stopped, interrupted) = (&self.position, ranks.stopped(), interrupt.is_raised());
        let at_barrier = barrier::at(position, orders, history).is_some();
        let may_go_on = |effects| !interrupted || self.awaits_offer(orders, interrupt, ranks, effects);
        // A rank that has exited while it waited has taken its offer with it.
        let can_save = position.has_unsaved_offer(orders) && position.offered_by().is_subset(&stopped);
        if can_save && self.must_save(interrupted, orders, history) {
            self.step = Step::Queued(stopped);
        } else if position.is_leaving() || position.final_ending(orders).is_some() {
            self.dismiss(ranks, effects);
        } else if !history.has_room() && !interrupted {
            return Ok(Advance::Idle);
        } else if position.is_last() || (!at_barrier && may_go_on(effects)) {
            self.announce_wish(interrupted, orders, ranks, effects);
            ranks.resume(effects);
            self.step = Step::gathering(effects.now);
        } else if interrupted {
            self.dismiss(ranks, effects);
        } else if let Some(cause) = position.save_failure()
            && barrier::needs_checkpoint(position, orders, history)
        {
            let cause = format!("the checkpoint at the barrier could not be saved: {cause}");
            return Err(Finding::new(CauseKind::Store, cause, 0));
        } else {
            return Ok(Advance::Idle);
        }
        Ok(Advance::Progressed)
    }

    /// Whether an interrupted program that has just reported without an offer should go on to its next one.
    fn awaits_offer(&self, orders: &RunOrders, interrupt: &Interrupt, ranks: &RankSet, effects: &mut Effects) -> bool {
        orders.has_storage()
            && self.position.offered_by().is_empty()
            && self.triggers.program_offers() != Some(false)
            && !ranks.any_gone_or_signalled()
            && interrupt.last_call().is_some_and(|time| !effects.reached(time))
    }

    fn dismiss(&mut self, ranks: &mut RankSet, effects: &mut Effects) {
        ranks.dismiss(effects);
        self.step = Step::Dismissed { since: effects.now };
    }

    /// Tells the ranks whether the next report may want a checkpoint, if that has changed.
    fn announce_wish(&mut self, interrupted: bool, orders: &RunOrders, ranks: &RankSet, effects: &mut Effects) {
        let next = self.position.iteration() + 1;
        let may_leave = interrupted || orders.may_end_at(next) || barrier::may_wait_at(next, orders);
        let may_want = may_leave || self.triggers.may_want(next, effects.now, orders.settings());
        self.triggers.announce(orders.has_storage() && may_want, ranks, effects);
    }
}

/// Waits for the `awaited` ranks to do their `deed`, up to the progress timeout. An interrupt has its own deadlines.
fn wait_for(
    awaited: &BTreeSet<usize>,
    deed: &str,
    since: Millis,
    orders: &RunOrders,
    interrupt: &Interrupt,
    effects: &mut Effects,
) -> Result<Advance, Finding> {
    if let (Some(timeout), Some(&rank)) = (orders.settings().progress_timeout_ms, awaited.first())
        && !interrupt.is_raised()
        && effects.reached(since + timeout)
    {
        let span = describe_span(timeout);
        let cause = format!("{} did not {deed} within the progress timeout of {span}", name_ranks(awaited));
        return Err(Finding::new(CauseKind::Timeout, cause, rank));
    }
    Ok(Advance::Idle)
}
