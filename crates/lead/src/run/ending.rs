//! From the last process's exit to a folder that is committed, flushed, recorded and tidy, in that order.

use cultivar_model::{CauseKind, CheckpointId, Ending};
use cultivar_protocol::{control::Notice, peer::Command};

use super::{
    abort::Finding, advance::Advance, barrier, collector::Collector, history::History, interrupt::Interrupt,
    orders::RunOrders, position::Position, ranks::RankSet, stopping::Stopper, writer::Writer,
};
use crate::{
    effects::{Effects, Millis},
    job::Job,
    outbox::OPERATOR_PATIENCE,
};

pub struct Closing {
    ending: Ending,
    phase: Phase,
    /// Absent if the run never restored.
    position: Option<Position>,
    /// Absent if the run never applied the rules.
    stopper: Option<Stopper>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The processes have gone, and their saves are being committed.
    Draining,
    /// The pods are flushing their output folders.
    Flushing,
    /// The final `trial.json` is being written.
    Sealing,
    Collecting,
    /// Collecting too, but pins keep some of the surplus, so the run waits for fresh ones.
    Finishing {
        since: Millis,
        fresh: bool,
    },
    Over,
}

/// How a run ends whose processes have all gone, with nothing more to save and no abort.
pub fn conclude(position: &Position, orders: &RunOrders, ranks: &RankSet, interrupt: &Interrupt) -> Ending {
    // Any failure that counts has aborted the run. A program that exits on seeing an interrupt has not finished.
    let undisturbed = !interrupt.is_raised() || (position.is_last() && !ranks.has_sent_signal());
    let by_choice = undisturbed && !position.is_leaving();
    if let Some(ending) = position.final_ending(orders) {
        ending
    } else if by_choice {
        Ending::Completed
    } else if let Some(disruption) = ranks.disruption() {
        disruption
    } else if interrupt.is_raised() {
        Ending::Left
    } else {
        Ending::Disrupted { cause: "the program left in the middle of an iteration without being asked".to_owned() }
    }
}

impl Closing {
    pub fn new(ending: Ending, position: Option<Position>, stopper: Option<Stopper>) -> Self {
        Self { ending, phase: Phase::Draining, position, stopper }
    }

    /// Goes straight to the end, for a run that has restored nothing and so has nothing to seal.
    pub fn at_once(ending: Ending, effects: &mut Effects) -> Self {
        effects.store(Job::Close);
        Self { phase: Phase::Over, ..Self::new(ending, None, None) }
    }

    /// Begins again with another ending.
    pub fn restart(self, ending: Ending) -> Self {
        Self::new(ending, self.position, self.stopper)
    }

    pub fn ending(&self) -> &Ending {
        &self.ending
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    /// The program completed short of the iteration limit, so raising the limit won't make it go on.
    pub fn has_ended_by_itself(&self, orders: &RunOrders) -> bool {
        self.ending == Ending::Completed && self.position().is_some_and(|position| !position.has_met_limit(orders))
    }

    pub fn note_limit(&mut self, orders: &RunOrders) {
        if let Some(position) = &mut self.position {
            position.note_limit(orders);
        }
    }

    pub fn note_failed_save(&mut self, id: CheckpointId, cause: String) {
        if let Some(position) = &mut self.position {
            position.note_failed_save(id, cause);
        }
    }

    /// A pod was lost before it had finished.
    pub fn note_lost_pod(&mut self, ranks: &RankSet) {
        // Its last files may not have reached the store. A failure that was settled before stays the first cause.
        if let (Some(disruption), Phase::Draining | Phase::Flushing) = (ranks.disruption(), self.phase)
            && !matches!(self.ending, Ending::Failed(_))
        {
            self.ending = disruption;
        }
    }

    pub fn note_sealed(&mut self) {
        self.phase = Phase::Collecting;
    }

    /// The operator has heard that the run is finishing, and has listed its pins since.
    pub fn note_fresh_pins(&mut self) {
        if let Phase::Finishing { fresh, .. } = &mut self.phase {
            *fresh = true;
        }
    }

    /// The step from [`Phase::Draining`], once nothing more can be committed.
    pub fn flush(
        &mut self,
        orders: &RunOrders,
        writer: &Writer,
        history: &History,
        ranks: &mut RankSet,
        effects: &mut Effects,
    ) -> Advance {
        ranks.finish(if writer.is_fenced() { &Command::Abandon } else { &Command::Finish }, effects);
        if let Err(ending) = self.check_completion(orders, ranks, history, effects) {
            self.ending = ending;
        }
        self.phase = Phase::Flushing;
        Advance::Progressed
    }

    /// The step from [`Phase::Flushing`].
    pub fn seal(
        &mut self,
        orders: &RunOrders,
        writer: &Writer,
        history: &History,
        ranks: &RankSet,
        collector: &mut Collector,
        effects: &mut Effects,
    ) -> Advance {
        if ranks.any_engaged() || !writer.is_idle() {
            Advance::Idle
        } else if writer.is_fenced() || !orders.has_storage() {
            self.end(effects)
        } else if !orders.hands_over(ranks) {
            collector.retry_now();
            self.phase = Phase::Sealing;
            Advance::Progressed
        } else if !collector.is_deleting_manifests() && !history.has_unwritten_rows() {
            self.end(effects)
        } else {
            Advance::Idle
        }
    }

    /// The last step, once the collector is idle. `awaits_pins` says that fresh ones might let it delete more.
    pub fn finish(&mut self, awaits_pins: bool, hurry: bool, effects: &mut Effects) -> Advance {
        match self.phase {
            _ if !awaits_pins || self.position.is_none() => self.end(effects),
            Phase::Collecting => {
                self.phase = Phase::Finishing { since: effects.now, fresh: false };
                Advance::Progressed
            }
            Phase::Finishing { since, fresh } if fresh || (hurry && effects.reached(since + OPERATOR_PATIENCE)) => {
                self.end(effects)
            }
            _ => Advance::Idle,
        }
    }

    fn end(&mut self, effects: &mut Effects) -> Advance {
        effects.store(Job::Close);
        self.phase = Phase::Over;
        Advance::Progressed
    }

    /// Fails with the ending that takes the place of a final one that doesn't stand.
    fn check_completion(
        &self,
        orders: &RunOrders,
        ranks: &RankSet,
        history: &History,
        effects: &mut Effects,
    ) -> Result<(), Ending> {
        let Some(position) = self.position().filter(|_| self.ending.is_final()) else { return Ok(()) };
        let failure = |kind, cause| Finding::new(kind, cause, 0).into_ending(ranks, position);
        if let Some(cause) = position.save_failure() {
            // A pod that is taken away while the save waits for a slow store is no fault of the trial's.
            let unsaved = || failure(CauseKind::Store, format!("the final checkpoint could not be saved: {cause}"));
            return Err(ranks.disruption().unwrap_or_else(unsaved));
        }
        // A rule may stop a trial before the objective is first due.
        let objective = orders.objective().filter(|_| self.ending == Ending::Completed);
        if let Some(cause) = objective.and_then(|objective| history.never_reported(&objective.metric)) {
            return Err(failure(CauseKind::Reports, cause));
        }
        if let Some(message) = objective.and_then(|_| barrier::missed_rounds(position, orders, history)) {
            orders.notice(Notice::SCHEDULER_IDLE, message, effects);
        }
        if position.has_unsaved_offer(orders) {
            let iteration = position.iteration();
            let message = if ranks.has_sent_signal() {
                format!(
                    "the program had to be ended before its next report, so the checkpoint of iteration {iteration} \
                     was not saved; have it save when it is interrupted, or raise terminationGracePeriodSeconds"
                )
            } else {
                format!(
                    "the program exited after iteration {iteration} without having marked that report as its last, so \
                     that checkpoint was not saved; stop.iterations also marks it"
                )
            };
            orders.notice("CheckpointSkipped", message, effects);
        }
        if let Some(stopper) = self.stopper.as_ref().filter(|_| history.has_grown()) {
            stopper.warn_of_idle_rules(orders, effects);
        }
        Ok(())
    }
}
