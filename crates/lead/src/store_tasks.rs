//! When to take up a store task, and when to refresh the heartbeat.

use cultivar_protocol::{
    control::{Orders, Report},
    store_task::{Outcome, StoreTask, StoreTaskReport},
};

use super::effects::{Effect, Effects, Millis};

const RETRY_INTERVAL: Millis = 3_000;
const HEARTBEAT_INTERVAL: Millis = 10_000;

#[derive(Default)]
pub struct StoreTaskState {
    busy: bool,
    done: Option<StoreTaskReport>,
    retry_at: Millis,
    heartbeat_at: Millis,
    claim_in_doubt: bool,
}

impl StoreTaskState {
    pub fn report(&self) -> Option<&StoreTaskReport> {
        self.done.as_ref()
    }

    pub fn is_claim_in_doubt(&self) -> bool {
        self.claim_in_doubt
    }

    pub fn take_heartbeat(&mut self, is_owner: bool) {
        self.claim_in_doubt = !is_owner;
    }

    pub fn take_orders(&mut self, orders: &Orders, acknowledged: Option<&Report>) {
        let heard = acknowledged.is_some_and(|report| report.chore == self.done);
        self.done.take_if(|done| heard && orders.chore.as_ref() != Some(&done.chore));
    }

    pub fn finish(&mut self, report: StoreTaskReport, now: Millis) {
        // The audit's own outcome says more, and the doubt would only ask for another.
        self.claim_in_doubt &=
            !matches!(report, StoreTaskReport { chore: StoreTask::Audit(_), outcome: Outcome::Found(_) });
        (self.busy, self.done, self.retry_at) = (false, Some(report), now + RETRY_INTERVAL);
    }

    pub fn advance(&mut self, orders: &Orders, effects: &mut Effects) {
        if let Some(task) = orders.chore.as_ref().filter(|task| self.is_due(task, effects)) {
            self.busy = true;
            effects
                .list
                .push(Effect::StoreTask { task: Box::new(task.clone()), settings: Box::new(orders.settings.clone()) });
        }
        // No later beat of this lead would lift it.
        self.claim_in_doubt &= orders.heartbeat.is_some();
        let reclaiming = matches!(orders.chore, Some(StoreTask::Reclaim { .. }));
        if let (Some(owner), Some(folder), false) = (&orders.heartbeat, &orders.settings.folder, reclaiming) {
            // The second look asks to be woken for the next beat.
            while effects.reached(self.heartbeat_at) {
                self.heartbeat_at = effects.now + HEARTBEAT_INTERVAL;
                effects.list.push(Effect::Heartbeat { folder: folder.clone(), owner: owner.clone() });
            }
        }
    }

    fn is_due(&self, task: &StoreTask, effects: &mut Effects) -> bool {
        match &self.done {
            _ if self.busy => false,
            Some(done) if done.chore == *task => {
                matches!(done.outcome, Outcome::Failed(_) | Outcome::Held(_)) && effects.reached(self.retry_at)
            }
            _ => true,
        }
    }
}
