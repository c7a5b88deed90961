//! Where a program with a `metrics.step` goes on from, which only its first report shows.
//!
//! One that keeps its own checkpoint in its output folder is taken to go on from the last row, so that nothing is lost
//! if it reports no more. If its first step says otherwise, the rows from that step on are dropped then.

use cultivar_model::{Metrics, score};
use cultivar_protocol::control::Notice;

use super::{history::History, orders::RunOrders, origin::Origin};
use crate::effects::Effects;

pub enum Resumption {
    Known,
    /// From the last row, which has this step.
    Assumed(Option<f64>),
    /// From the checkpoint that was put back, which has this step.
    Ordered(f64),
    /// From an earlier row, which is being looked for.
    Recalling,
}

#[derive(PartialEq, Eq)]
pub enum Check {
    Passed,
    /// The history has a new query for the writer.
    Asked,
    Pending,
    /// The history's recap is now of the rows that stay.
    WentBack,
}

/// Whether the rows stay although there is no checkpoint.
pub fn keeps_rows(origin: &Origin, orders: &RunOrders) -> bool {
    let rule = orders.settings().stdout.as_ref();
    origin.starts_over() && orders.has_storage() && rule.is_some_and(|it| it.step.is_some() && it.files.is_empty())
}

impl Resumption {
    /// `metrics` are those of the position that the run starts from.
    pub fn new(origin: &Origin, iteration: u64, metrics: &Metrics, orders: &RunOrders) -> Self {
        let step = step_name(orders).and_then(|name| score(metrics, name));
        match step {
            _ if iteration > 0 && keeps_rows(origin, orders) => Self::Assumed(step),
            Some(step) => Self::Ordered(step),
            None => Self::Known,
        }
    }

    /// Asked before a report counts, and again while it is pending.
    pub fn check(
        &mut self,
        report: &Metrics,
        orders: &RunOrders,
        history: &mut History,
        effects: &mut Effects,
    ) -> Check {
        let name = step_name(orders).unwrap_or_default();
        match (std::mem::replace(self, Self::Known), score(report, name)) {
            (Self::Assumed(Some(last)), Some(first)) if first > last => {}
            (Self::Assumed(_), first) => {
                history.recall_before(name, first.unwrap_or(f64::NEG_INFINITY), orders);
                *self = Self::Recalling;
                return Check::Asked;
            }
            (Self::Recalling, _) if history.is_recalling() => {
                *self = Self::Recalling;
                return Check::Pending;
            }
            (Self::Recalling, _) => return Check::WentBack,
            (Self::Ordered(saved), Some(first)) if first <= saved => {
                let message = format!(
                    "the checkpoint of {name} {saved} was put back, but the program went on with {name} {first}; it \
                     must load checkpoints.files when they are there, and count on from them"
                );
                orders.notice(Notice::RESTORE_IGNORED, message, effects);
            }
            (Self::Known | Self::Ordered(_), _) => {}
        }
        Check::Passed
    }
}

fn step_name(orders: &RunOrders) -> Option<&str> {
    orders.settings().stdout.as_ref()?.step.as_deref()
}
