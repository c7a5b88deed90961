//! The two cases in which a run that has restored waits for the operator before it starts its processes.

use super::{history::History, orders::RunOrders};

#[derive(Default)]
pub struct Clearance {
    /// The store has refused the lead or a rank at least once.
    was_held_up: bool,
    /// The operator has recorded the iteration that the run begins after.
    is_start_known: bool,
}

impl Clearance {
    pub fn note_trouble(&mut self) {
        self.was_held_up = true;
    }

    pub fn note_start_known(&mut self) {
        self.is_start_known = true;
    }

    /// A pod that has reached neither the store nor the operator may have been given up, and would train for nothing.
    /// `is_heard` says that the last report has been answered.
    pub fn is_granted(&self, is_heard: bool, orders: &RunOrders, history: &History) -> bool {
        (is_heard || !self.was_held_up) && !self.must_tell_start(orders, history)
    }

    /// Only this run knows where the old code's work ends. If it trained and was then lost unheard, nobody would.
    pub fn must_tell_start(&self, orders: &RunOrders, history: &History) -> bool {
        let takes_over = || match &orders.assignment().typed_record().status.revisions[..] {
            [_, .., last] => history.start_run().is_none_or(|run| run < last.run),
            _ => false,
        };
        !self.is_start_known && takes_over()
    }
}
