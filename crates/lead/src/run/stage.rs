//! Where a run is in its life. Each stage has the state that exists only there, and hands on what the next one needs.

use std::mem;

use cultivar_model::{CheckpointId, Ending};

use super::{
    abort::Abort,
    advance::Advance,
    ending::{self, Closing, Phase},
    history::History,
    interrupt::Interrupt,
    iteration::Iteration,
    orders::RunOrders,
    position::Position,
    preparation::Preparation,
    ranks::{RankSet, Stop},
};
use crate::{effects::Effects, retention::Policy};

pub enum Stage {
    Surveying,
    Preparing(Preparation),
    Iterating(Iteration),
    Closing(Closing),
}

impl Stage {
    /// From any stage, to the beginning of the end.
    pub fn close(&mut self, ending: Ending) {
        *self = Self::Closing(match mem::replace(self, Self::Surveying) {
            Self::Surveying | Self::Preparing(_) => Closing::new(ending, None, None),
            Self::Iterating(iteration) => {
                let (position, stopper) = iteration.finish();
                Closing::new(ending, Some(position), Some(stopper))
            }
            Self::Closing(closing) => closing.restart(ending),
        });
    }

    /// Closes once every process has gone, unless a last save or the first cause is still to come.
    pub fn conclude(
        &mut self,
        orders: &RunOrders,
        ranks: &RankSet,
        interrupt: &Interrupt,
        abort: Option<&Abort>,
        effects: &mut Effects,
    ) -> Advance {
        let Some(iteration) = self.training().filter(|_| ranks.all_gone()) else { return Advance::Idle };
        let ending = if let Some(abort) = abort {
            abort.ending(ranks, iteration.position(), interrupt, effects)
        } else if iteration.is_saving() {
            None
        } else if iteration.save_leftover_offer(orders, ranks) == Advance::Progressed {
            return Advance::Progressed;
        } else {
            Some(ending::conclude(iteration.position(), orders, ranks, interrupt))
        };
        let Some(ending) = ending else { return Advance::Idle };
        self.close(ending);
        Advance::Progressed
    }

    /// The iteration, once its processes have been started.
    pub fn training(&mut self) -> Option<&mut Iteration> {
        match self {
            Self::Iterating(iteration) if !iteration.is_parked() => Some(iteration),
            _ => None,
        }
    }

    /// Past the survey, and not yet closing.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Preparing(_) | Self::Iterating(_))
    }

    pub fn closing_phase(&self) -> Option<Phase> {
        if let Self::Closing(closing) = self { Some(closing.phase()) } else { None }
    }

    /// No upload can land any more.
    pub fn have_pods_finished(&self) -> bool {
        matches!(self.closing_phase(), Some(Phase::Sealing | Phase::Collecting | Phase::Finishing { .. }))
    }

    /// Known once every pod has restored.
    pub fn position(&self) -> Option<&Position> {
        match self {
            Self::Surveying | Self::Preparing(_) => None,
            Self::Iterating(iteration) => Some(iteration.position()),
            Self::Closing(closing) => closing.position(),
        }
    }

    /// The newest checkpoint stays until `trial.json` says that no resume will need it.
    pub fn retention<'a>(&self, orders: &'a RunOrders) -> Policy<'a> {
        let sealed = matches!(self.closing_phase(), Some(Phase::Collecting | Phase::Finishing { .. } | Phase::Over));
        let is_final = matches!(self, Self::Closing(closing) if closing.ending().is_final());
        orders.retention(!(sealed && is_final))
    }

    /// A run that hands over is not sealed, and its successor knows only the rows that are in the store.
    pub fn is_flush_due(&self, hands_over: bool, history: &History, effects: &mut Effects) -> bool {
        if hands_over {
            self.closing_phase() == Some(Phase::Flushing) && history.has_unwritten_rows()
        } else {
            self.is_live() && history.is_flush_due(effects)
        }
    }

    /// What status should say is wrong with the program's reports.
    pub fn problem(&self, orders: &RunOrders, ranks: &RankSet, history: &History) -> Option<String> {
        let stragglers = if let Self::Iterating(iteration) = self { iteration.stragglers(ranks) } else { None };
        stragglers.or_else(|| self.position()?.missing_objective(orders, history))
    }

    pub fn take_stop(&mut self, rank: usize, stop: Stop, ranks: &mut RankSet, effects: &mut Effects) {
        if let Self::Iterating(iteration) = self {
            iteration.take_stop(rank, stop, ranks, effects);
        }
    }

    pub fn take_preparation(&mut self, rank: usize, failure: Option<String>) {
        if let Self::Preparing(preparation) = self {
            preparation.take_answer(rank, failure);
        }
    }

    /// Asked before new settings replace the old.
    pub fn note_limit(&mut self, orders: &RunOrders) {
        match self {
            Self::Surveying | Self::Preparing(_) => {}
            Self::Iterating(iteration) => iteration.note_limit(orders),
            Self::Closing(closing) => closing.note_limit(orders),
        }
    }

    pub fn note_failed_save(&mut self, id: CheckpointId, cause: String) {
        match self {
            Self::Surveying | Self::Preparing(_) => {}
            Self::Iterating(iteration) => iteration.note_failed_save(id, cause),
            Self::Closing(closing) => closing.note_failed_save(id, cause),
        }
    }
}
