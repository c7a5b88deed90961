//! How long a run has had its slot. The reading moves only with the iterations and the ending, or every look at it would
//! be progress to report.

use std::mem;

use super::{ending::Phase, position::Position, stage::Stage};
use crate::effects::Millis;

pub struct Stopwatch {
    began: Millis,
    read_at: Millis,
    iteration: Option<u64>,
}

impl Stopwatch {
    pub fn new(now: Millis) -> Self {
        Self { began: now, read_at: now, iteration: None }
    }

    pub fn look_at(&mut self, stage: &Stage, now: Millis) {
        let iteration = stage.position().map(Position::iteration);
        // It stops with the final record, so that the store has the same figure as the Trial.
        let is_ending = matches!(stage.closing_phase(), Some(Phase::Draining | Phase::Flushing));
        if mem::replace(&mut self.iteration, iteration) != iteration || is_ending {
            self.read_at = now;
        }
    }

    pub fn read_at(&self) -> Millis {
        self.read_at
    }

    pub fn elapsed(&self) -> Millis {
        self.read_at.saturating_sub(self.began)
    }
}
