//! Warns, early in a run, of reports that nothing can be ranked or decided by. The iteration shows it each one.

use std::mem;

use cultivar_model::{is_number, text::clip};
use cultivar_protocol::control::Notice;

use super::{barrier, history::History, orders::RunOrders, position::Position};
use crate::effects::Effects;

/// Some programs evaluate or save only every so often.
const OVERDUE_PATIENCE: u64 = 10;

#[derive(Default)]
pub struct ReportCheck {
    has_told_of_text: bool,
    has_told_of_gap: bool,
    /// Reports in a row at which a decision was due and could not be taken.
    overdue: u64,
}

impl ReportCheck {
    pub fn look_at(&mut self, position: &Position, orders: &RunOrders, history: &History, effects: &mut Effects) {
        if let Some(value) = position.objective_value(orders).filter(|value| !is_number(value) && !value.is_null())
            && !mem::replace(&mut self.has_told_of_text, true)
        {
            let (value, iteration) = (value.to_string(), position.iteration());
            let message = format!(
                "the objective came as {} at iteration {iteration}, which is not a number, so that report can't be \
                 ranked",
                clip(&value, 80)
            );
            orders.notice(Notice::OBJECTIVE_NOT_NUMERIC, message, effects);
        }
        if !self.has_told_of_gap
            && !orders.assessor().is_idle()
            && position.score(orders).is_some()
            && let Some(gap) = orders.assessor().gap(position.snapshot(orders).measured())
        {
            self.has_told_of_gap = true;
            let advice = format!(
                "Objectives and constraints can read only the report that has the score, which has {}. A parameter is params.NAME, and a metric \
                 with a slash is metrics[\"a/b\"]",
                clip(&position.snapshot(orders).metrics.into_keys().collect::<Vec<_>>().join(", "), 200)
            );
            orders.notice(
                Notice::CRITERIA_MISSING,
                format!("at iteration {}, {gap}. {advice}", position.iteration()),
                effects,
            );
        }
        let lacking = barrier::overdue_for(position, orders, history);
        self.overdue = lacking.map_or(0, |_| self.overdue + 1);
        if let Some(lacking) = lacking.filter(|_| self.overdue == OVERDUE_PATIENCE) {
            let message = format!(
                "the scheduler has waited {OVERDUE_PATIENCE} iterations to decide, as that takes a report with {lacking}"
            );
            orders.notice(Notice::SCHEDULER_IDLE, message, effects);
        }
    }
}
