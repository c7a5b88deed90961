//! From the last process's exit to a folder that is committed, flushed, recorded and tidy, in that order.

use std::collections::BTreeSet;

use cultivar_model::{Ending, RunState};
use cultivar_protocol::peer::Command;

use super::{Rank, Stage, Step, Surroundings, TrialRun, interrupt::Signal};
use crate::{effects::Effects, job::Job, outbox::OPERATOR_PATIENCE};

impl TrialRun {
    pub(super) fn advance_ending(&mut self, around: &Surroundings, effects: &mut Effects) {
        match &self.stage {
            Stage::Training if self.ranks.iter().all(Rank::is_gone) => {
                if let Some(ending) = self.conclude(effects) {
                    self.stage = Stage::Draining(ending);
                }
            }
            Stage::Draining(ending) if self.saves.is_empty() => {
                let command = if self.fenced.is_some() { Command::Abandon } else { Command::Finish };
                for rank in self.tell(|rank| rank.engaged, &command, effects) {
                    self.ranks[rank].told_to_finish = true;
                }
                let ending = if ending.is_final() { self.check_completion(ending, effects) } else { ending.clone() };
                self.stage = Stage::Flushing(ending);
            }
            Stage::Flushing(ending) if !self.ranks.iter().any(|rank| rank.engaged) && self.writer.is_idle() => {
                if self.fenced.is_some() || self.settings.folder.is_none() {
                    self.end(ending.clone(), effects);
                } else if !self.hands_over() {
                    self.collector.retry_now();
                    self.stage = Stage::Sealing(ending.clone());
                } else if self.collector.is_idle() && !self.history.has_unwritten_rows() {
                    self.end(ending.clone(), effects);
                }
            }
            Stage::Collecting { ending, finishing } if self.collector.is_idle() => {
                let surplus = self.checkpoints.surplus(self.policy());
                let pinned = self.position.is_some() && surplus.iter().any(|id| self.collector.is_pinned(id, around));
                match *finishing {
                    _ if !pinned || self.hands_over() => self.end(ending.clone(), effects),
                    None => {
                        self.stage = Stage::Collecting { ending: ending.clone(), finishing: Some((effects.now, false)) }
                    }
                    Some(_) => {}
                }
                if let Stage::Collecting { ending, finishing: Some((since, fresh)) } = &self.stage
                    && (*fresh || (around.hurry && effects.reached(since + OPERATOR_PATIENCE)))
                {
                    self.end(ending.clone(), effects);
                }
            }
            _ => {}
        }
    }

    /// How the run ends now that every process has gone, unless a last save or the first cause is still to come.
    fn conclude(&mut self, effects: &mut Effects) -> Option<Ending> {
        if let Some(abort) = &self.abort {
            return self.aborted_ending(abort, effects);
        }
        if matches!(self.step, Step::Queued(_) | Step::Staging { .. }) {
            return None;
        }

        if let Some(ranks) = self.leftover_offer() {
            self.step = Step::Queued(ranks);
            return None;
        }
        let position = self.position();
        // Any failure that counts has aborted the run. A program that exits on seeing an interrupt has not finished.
        let undisturbed = self.interrupt.is_none() || (position.last && self.signal == Signal::None);
        let by_choice = undisturbed && !position.leaving;
        Some(if let Some(ending) = self.final_ending() {
            ending
        } else if by_choice {
            Ending::Completed
        } else if let Some(disruption) = self.disruption() {
            disruption
        } else if self.interrupt.is_some() {
            Ending::Left
        } else {
            Ending::Disrupted { cause: "the program left in the middle of an iteration without being asked".to_owned() }
        })
    }

    /// The ranks whose folders still hold the unsaved state of the last report, if all that offered it do.
    fn leftover_offer(&self) -> Option<BTreeSet<usize>> {
        let position = self.position();
        let intact =
            self.ranks_where(|rank| rank.exit.as_ref().is_some_and(|exit| exit.still_offers && exit.failure.is_none()));
        (self.has_unsaved_offer() && position.offered_by.is_subset(&intact)).then(|| position.offered_by.clone())
    }

    /// Asked once nothing more can be committed.
    fn check_completion(&self, ending: &Ending, effects: &mut Effects) -> Ending {
        let position = self.position();
        if let Some(cause) = &position.save_failure {
            // A pod that is taken away while the save waits for a slow store is no fault of the trial's.
            let failure = || self.failure(format!("the final checkpoint could not be saved: {cause}"), 0);
            return self.disruption().unwrap_or_else(failure);
        }
        // A rule may stop a trial before the objective is first due.
        let objective = self.settings.objective.as_ref().filter(|_| *ending == Ending::Completed);
        if let Some(cause) = objective.and_then(|objective| self.history.never_reported(&objective.metric)) {
            return self.failure(cause, 0);
        }
        if self.settings.folder.is_some() && position.saved_as.is_none() && !position.offered_by.is_empty() {
            let message = format!(
                "the program exited after iteration {} without having marked that report as its last, so that \
                 checkpoint was not saved; stop.iterations also marks it",
                position.iteration
            );
            self.notice("CheckpointSkipped", message, effects);
        }
        if self.history.has_grown() {
            self.warn_of_idle_rules(effects);
        }
        ending.clone()
    }

    pub(super) fn end(&mut self, ending: Ending, effects: &mut Effects) {
        effects.store(Job::Close);
        self.stage = Stage::Over(ending);
    }

    pub(super) fn ended(&self, ending: &Ending) -> RunState {
        let untidy = !self.checkpoints.surplus(self.final_policy(ending)).is_empty()
            || !self.collector.is_idle()
            || !self.collector.discarded.is_empty();
        RunState::Ended { ending: ending.clone(), surplus: untidy && self.fenced.is_none() }
    }
}
