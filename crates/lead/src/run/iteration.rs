//! One iteration: gather the ranks' reports, have them save if that is wanted, and give all the same verdict.

use std::collections::BTreeSet;

use cultivar_model::{CheckpointId, Metrics, results::Row, score};
use cultivar_protocol::{peer::Command, process::Verdict};

use super::{Stage, TrialRun, name_ranks};
use crate::effects::{Effects, Millis, describe_span};

/// How long some ranks may wait for the others before status names those.
const STRAGGLER_PATIENCE: Millis = 10_000;

/// Why a process waits for a verdict.
pub enum Stop {
    Report { metrics: Metrics, offers: bool, last: bool },
    Leaving,
}

pub enum Step {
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
    /// The verdict is due, unless a barrier holds it.
    Deciding,
    /// The ranks have been told to leave.
    Dismissed {
        since: Millis,
    },
}

impl Step {
    pub fn gathering(since: Millis) -> Self {
        Self::Gathering { since, first_stop: None, overdue: false }
    }
}

/// The state that the trial has reached, and what has become of saving it.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Position {
    pub iteration: u64,
    pub metrics: Metrics,
    /// The state has moved on since `metrics` were measured.
    pub mid_iteration: bool,
    /// The ranks that offered a checkpoint of it.
    pub offered_by: BTreeSet<usize>,
    /// Committed, or on its way.
    pub saved_as: Option<CheckpointId>,
    pub save_failure: Option<String>,
    /// The program has said that no report follows.
    pub last: bool,
    /// It was found to be at the iteration limit, which may have been raised since.
    pub at_limit: bool,
    /// Why a stop rule ends the trial here.
    pub stop_reason: Option<String>,
    /// The processes can't go on from here.
    pub leaving: bool,
    /// It came from a donor, and the program has yet to show that it could load it.
    pub untried_clone: bool,
}

impl Position {
    pub fn new(iteration: u64, metrics: Metrics) -> Self {
        Self { iteration, metrics, ..Self::default() }
    }
}

impl TrialRun {
    pub(super) fn position(&self) -> &Position {
        self.position.as_ref().expect("the run has restored")
    }

    pub(super) fn position_mut(&mut self) -> &mut Position {
        self.position.as_mut().expect("the run has restored")
    }

    pub(super) fn iteration(&self) -> u64 {
        self.position().iteration
    }

    pub(super) fn score(&self) -> Option<f64> {
        let position = Some(self.position()).filter(|position| !position.mid_iteration)?;
        score(&position.metrics, &self.settings.objective.as_ref()?.metric)
    }

    pub(super) fn take_stop(&mut self, rank: usize, stop: Stop, effects: &mut Effects) {
        match &mut self.step {
            _ if !matches!(self.stage, Stage::Training) => {}
            Step::Dismissed { .. } => effects.command(rank, Command::Verdict(Verdict::Leave)),
            Step::Gathering { first_stop, .. } => {
                first_stop.get_or_insert(effects.now);
                self.ranks[rank].has_offered |= matches!(stop, Stop::Leaving | Stop::Report { offers: true, .. });
                self.ranks[rank].stop = Some(stop);
            }
            Step::Queued(_) | Step::Staging { .. } | Step::Deciding => {}
        }
    }

    pub(super) fn advance_iteration(&mut self, effects: &mut Effects) {
        if !matches!(self.stage, Stage::Training) || self.abort.is_some() {
            return;
        }
        match &self.step {
            Step::Gathering { since, .. } if self.silent_ranks().is_empty() => self.end_iteration(*since, effects),
            Step::Gathering { since, first_stop, .. } => {
                let some_exited = self.ranks.iter().any(|rank| rank.reports && rank.is_gone());
                let (since, first_stop) = (*since, first_stop.or(some_exited.then_some(effects.now)));
                let overdue = first_stop.is_some_and(|time| effects.reached(time + STRAGGLER_PATIENCE));
                self.step = Step::Gathering { since, first_stop, overdue };
                self.check_progress(since, &self.silent_ranks(), "report", effects);
            }
            Step::Queued(ranks) if self.saves.has_room(self.settings.save.max_pending) => {
                self.save(ranks.clone(), effects);
            }
            Step::Staging { since } => match self.saves.staging() {
                None => self.step = Step::Deciding,
                Some(ranks) => {
                    let untroubled = ranks.iter().copied().filter(|rank| self.ranks[*rank].trouble.is_none()).collect();
                    self.check_progress(*since, &untroubled, "finish saving", effects);
                }
            },
            Step::Deciding => self.decide(effects),
            Step::Queued(_) | Step::Dismissed { .. } => {}
        }
    }

    fn silent_ranks(&self) -> BTreeSet<usize> {
        self.ranks_where(|rank| rank.reports && !rank.is_gone() && rank.stop.is_none())
    }

    pub(super) fn stragglers(&self) -> Option<String> {
        let overdue = matches!((&self.stage, &self.step), (Stage::Training, Step::Gathering { overdue: true, .. }));
        let silent = overdue.then(|| self.silent_ranks()).filter(|silent| !silent.is_empty())?;
        if !self.ranks.iter().any(|rank| rank.stop.is_some()) {
            return Some(format!("waiting for {} to exit, as the other ranks have", name_ranks(&silent)));
        }
        Some(format!(
            "waiting for {} to report iteration {}; if only rank 0 reports, set metrics.ranks to First",
            name_ranks(&silent),
            self.iteration() + 1
        ))
    }

    fn check_progress(&mut self, since: Millis, awaited: &BTreeSet<usize>, deed: &str, effects: &mut Effects) {
        let (Some(timeout), Some(first)) = (self.settings.progress_timeout_ms, awaited.first()) else { return };
        if self.interrupt.is_none() && effects.reached(since + timeout) {
            let span = describe_span(timeout);
            let cause = format!("{} did not {deed} within the progress timeout of {span}", name_ranks(awaited));
            self.fail(cause, *first, effects.now);
        }
    }

    /// Every live rank that reports has stopped.
    fn end_iteration(&mut self, since: Millis, effects: &mut Effects) {
        let stopped = self.ranks_where(|rank| rank.stop.is_some());
        let leaving = self.ranks_where(|rank| matches!(rank.stop, Some(Stop::Leaving)));
        let offering = |stop: &Stop| matches!(stop, Stop::Leaving | Stop::Report { offers: true, .. });
        let mut offered_by = self.ranks_where(|rank| rank.stop.as_ref().is_some_and(offering));
        if stopped.is_empty() {
            // Every rank that reports has exited, so any other has nothing left to work for.
            return self.dismiss(effects);
        }
        self.step = Step::Deciding;
        if self.ranks[0].is_gone() && self.interrupt.is_none() {
            let cause = format!("rank 0 exited with code 0 while {} went on reporting", name_ranks(&stopped));
            return self.fail(cause, 0, effects.now);
        }
        if self.ranks[0].is_gone() || !(leaving.is_empty() || leaving == stopped) {
            let message = "the ranks stopped at different points, so no checkpoint was saved; they must agree on an \
                           interrupt through a collective";
            self.notice("CheckpointSkipped", message.to_owned(), effects);
            let position = self.position_mut();
            (position.leaving, position.offered_by) = (true, BTreeSet::new());
            return;
        }
        let departed = self.ranks_where(|rank| rank.is_gone() && rank.has_offered);
        if !departed.is_empty() && !offered_by.is_empty() {
            let message =
                format!("{} exited before the others, so no later checkpoint is whole", name_ranks(&departed));
            self.notice("CheckpointSkipped", message, effects);
            offered_by.clear();
        }
        self.move_on(offered_by, since, effects.now);
        self.judge(effects);
        let position = self.position();
        let offered = !position.offered_by.is_empty();
        let wanted = self.must_save()
            || position.last
            || position.leaving
            || self.triggers.wants(position.iteration, self.score(), effects.now, &self.settings);
        if offered {
            self.triggers.program_offers = Some(true);
        } else if self.triggers.announced == Some(true) {
            self.triggers.program_offers.get_or_insert(false);
        }
        match (wanted && self.settings.folder.is_some(), offered) {
            (true, true) => self.step = Step::Queued(stopped),
            (true, false) => self.triggers.owed = true,
            (false, _) => {}
        }
    }

    /// Takes rank 0's word for where the trial now stands.
    fn move_on(&mut self, offered_by: BTreeSet<usize>, since: Millis, now: Millis) {
        let Position { iteration, metrics, .. } = std::mem::take(self.position_mut());
        let position = if let Some(Stop::Report { metrics, last, .. }) = &self.ranks[0].stop {
            let (iteration, params) = (iteration + 1, self.assignment.params.clone());
            let row = Row { iteration, metrics: metrics.clone(), params, at_ms: now, duration_ms: now - since };
            self.history.append(row, self.settings.objective.as_ref());
            Position { last: *last, ..Position::new(iteration, metrics.clone()) }
        } else {
            Position { mid_iteration: true, leaving: true, ..Position::new(iteration, metrics) }
        };
        self.position = Some(Position { offered_by, ..position });
    }

    fn must_save(&self) -> bool {
        self.interrupt.is_some() || self.final_ending().is_some() || self.barrier_needs_checkpoint()
    }

    /// The last report's offer was passed over, as nothing called for it at the time.
    pub(super) fn has_unsaved_offer(&self) -> bool {
        let position = self.position();
        let untried = position.saved_as.is_none() && position.save_failure.is_none();
        untried && !position.offered_by.is_empty() && self.settings.folder.is_some()
    }

    fn decide(&mut self, effects: &mut Effects) {
        let position = self.position();
        let stopped = self.ranks_where(|rank| rank.stop.is_some());
        // A rank that has exited while it waited has taken its offer with it.
        if self.must_save() && self.has_unsaved_offer() && position.offered_by.is_subset(&stopped) {
            self.step = Step::Queued(stopped);
        } else if position.leaving || self.final_ending().is_some() {
            self.dismiss(effects);
        } else if position.last {
            self.resume(effects);
        } else if self.interrupt.is_some() {
            if self.awaits_offer(effects) { self.resume(effects) } else { self.dismiss(effects) }
        } else if self.barrier().is_none() {
            self.resume(effects);
        } else if let Some(cause) = position.save_failure.as_ref().filter(|_| self.barrier_needs_checkpoint()) {
            self.fail(format!("the checkpoint at the barrier could not be saved: {cause}"), 0, effects.now);
        }
    }

    fn resume(&mut self, effects: &mut Effects) {
        self.announce_wish(effects);
        self.tell(|rank| rank.stop.is_some(), &Command::Verdict(Verdict::Continue), effects);
        self.ranks.iter_mut().for_each(|rank| rank.stop = None);
        self.step = Step::gathering(effects.now);
    }

    fn dismiss(&mut self, effects: &mut Effects) {
        self.tell(|rank| !rank.is_gone(), &Command::Verdict(Verdict::Leave), effects);
        self.ranks.iter_mut().for_each(|rank| rank.stop = None);
        self.step = Step::Dismissed { since: effects.now };
    }

    /// Tells the ranks whether the next report may want a checkpoint, if that has changed.
    pub(super) fn announce_wish(&mut self, effects: &mut Effects) {
        let next = self.iteration() + 1;
        let may_leave = self.interrupt.is_some() || self.may_end_at(next) || self.may_wait_at(next);
        let wants_checkpoint =
            self.settings.folder.is_some() && (may_leave || self.triggers.may_want(next, effects.now, &self.settings));
        if self.triggers.announced.replace(wants_checkpoint) != Some(wants_checkpoint) {
            self.tell(|rank| !rank.is_gone(), &Command::Expect { wants_checkpoint }, effects);
        }
    }
}
