//! Where a trial waits for the operator's decision. The iteration asks before it starts the ranks and before each
//! verdict.

use cultivar_model::Arrival;
use cultivar_protocol::control::{Barrier, Due, Need};

use super::{history::History, orders::RunOrders, position::Position, saves::Saves};
use crate::effects::{Effects, Millis};

const LULL: Millis = 1_000;

/// The first moment at a barrier, when most decisions come. Tidying up rests then, or a clone would wait for it to end.
#[derive(Default)]
pub struct Lull {
    since: Option<Millis>,
}

impl Lull {
    pub fn lasts(&mut self, is_at_barrier: bool, effects: &mut Effects) -> bool {
        self.since = is_at_barrier.then(|| self.since.unwrap_or(effects.now));
        self.since.is_some_and(|since| !effects.reached(since + LULL))
    }
}

/// The barrier that keeps the trial where it stands. None keeps one that is ending anyway.
pub fn at(position: &Position, orders: &RunOrders, history: &History) -> Option<Barrier> {
    let barrier = orders.barrier()?;
    let due = match barrier.due {
        Due::Iteration(iteration) => position.iteration() >= iteration,
        Due::TrainingTime { since, ms } => history.training_time_after(since) >= ms,
    };
    let scoring = position.measured().zip(orders.objective());
    let has_score = scoring.is_some_and(|(metrics, objective)| metrics.contains_key(&objective.metric));
    let decidable = barrier.need == Need::Checkpoint || has_score;
    (due && decidable && position.final_ending(orders).is_none()).then_some(barrier)
}

pub fn needs_checkpoint(position: &Position, orders: &RunOrders, history: &History) -> bool {
    at(position, orders, history).is_some_and(|barrier| barrier.need == Need::Checkpoint)
}

/// Whether the report of `iteration`, which is still to come, may have to wait at a barrier.
pub fn may_wait_at(iteration: u64, orders: &RunOrders) -> bool {
    orders.barrier().is_some_and(|barrier| match barrier.due {
        Due::Iteration(due) => iteration >= due,
        Due::TrainingTime { .. } => true,
    })
}

/// Present if the trial stands at the barrier with all that the decision needs.
pub fn arrival(position: &Position, orders: &RunOrders, history: &History, saves: &Saves) -> Option<Arrival> {
    let barrier = at(position, orders, history)?;
    let checkpoint = match barrier.need {
        Need::Checkpoint if !saves.is_empty() => return None,
        Need::Checkpoint => position.saved_as(),
        Need::Score => None,
    };
    let (iteration, score) = (position.iteration(), position.score(orders));
    Some(Arrival { barrier: barrier.number, iteration, score, checkpoint })
}
