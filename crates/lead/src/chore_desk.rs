//! When to take up a chore, and when to refresh the heartbeat.

use cultivar_protocol::{
    chore::{Chore, ChoreReport, Outcome},
    control::{Orders, Report},
};

use super::turn::{Effect, Millis, Turn};

const RETRY_INTERVAL: Millis = 3_000;
const HEARTBEAT_INTERVAL: Millis = 10_000;

#[derive(Default)]
pub struct ChoreDesk {
    busy: bool,
    done: Option<ChoreReport>,
    retry_at: Millis,
    heartbeat_at: Millis,
}

impl ChoreDesk {
    pub fn report(&self) -> Option<&ChoreReport> {
        self.done.as_ref()
    }

    pub fn take_orders(&mut self, orders: &Orders, acknowledged: Option<&Report>) {
        let heard = acknowledged.is_some_and(|report| report.chore == self.done);
        self.done.take_if(|done| heard && orders.chore.as_ref() != Some(&done.chore));
    }

    pub fn finish(&mut self, report: ChoreReport, now: Millis) {
        (self.busy, self.done, self.retry_at) = (false, Some(report), now + RETRY_INTERVAL);
    }

    pub fn advance(&mut self, orders: &Orders, turn: &mut Turn) {
        if let Some(chore) = orders.chore.as_ref().filter(|chore| self.is_due(chore, turn)) {
            self.busy = true;
            turn.effects
                .push(Effect::Chore { chore: Box::new(chore.clone()), settings: Box::new(orders.settings.clone()) });
        }
        let reclaiming = matches!(orders.chore, Some(Chore::Reclaim { .. }));
        if let (Some(owner), Some(folder), false) = (&orders.heartbeat, &orders.settings.folder, reclaiming) {
            // The second look asks to be woken for the next beat.
            while turn.reached(self.heartbeat_at) {
                self.heartbeat_at = turn.now + HEARTBEAT_INTERVAL;
                turn.effects.push(Effect::Heartbeat { folder: folder.clone(), owner: owner.clone() });
            }
        }
    }

    fn is_due(&self, chore: &Chore, turn: &mut Turn) -> bool {
        match &self.done {
            _ if self.busy => false,
            Some(done) if done.chore == *chore => {
                matches!(done.outcome, Outcome::Failed(_) | Outcome::Held(_)) && turn.reached(self.retry_at)
            }
            _ => true,
        }
    }
}
