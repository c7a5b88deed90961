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
    let barrier = due(position, orders, history)?;
    (lacks(barrier, position, orders).is_none() && position.final_ending(orders).is_none()).then_some(barrier)
}

fn due(position: &Position, orders: &RunOrders, history: &History) -> Option<Barrier> {
    orders.barrier().filter(|barrier| match barrier.due {
        Due::Iteration(iteration) => position.iteration() >= iteration,
        Due::TrainingTime { since, ms } => history.training_time_after(since) >= ms,
    })
}

/// What a decision would need that this state doesn't have. The trial goes on to one that does.
fn lacks(barrier: Barrier, position: &Position, orders: &RunOrders) -> Option<&'static str> {
    let is_scored = match (barrier.need, orders.objective()) {
        // A late member waits untrained.
        (Need::Checkpoint, _) if barrier.due == Due::Iteration(0) => return None,
        (Need::Checkpoint, _) if position.offered_by().is_empty() && position.saved_as().is_none() => false,
        (Need::Checkpoint, objective) => objective.is_none() || position.objective_value(orders).is_some(),
        (Need::Score, objective) => {
            position.measured().zip(objective).is_some_and(|(all, it)| all.contains_key(&it.metric))
        }
    };
    (!is_scored).then_some(match barrier.need {
        Need::Checkpoint => "both the objective and a checkpoint",
        Need::Score => "the objective",
    })
}

/// What keeps a decision that is due from being taken here.
pub fn overdue_for(position: &Position, orders: &RunOrders, history: &History) -> Option<&'static str> {
    lacks(due(position, orders, history)?, position, orders)
}

/// Says so if a trial that has completed was never part of a round.
pub fn missed_rounds(position: &Position, orders: &RunOrders, history: &History) -> Option<String> {
    let barrier = orders.barrier().filter(|barrier| barrier.number == 1 && barrier.need == Need::Checkpoint)?;
    let cause = match (overdue_for(position, orders, history), barrier.due) {
        (Some(lacking), _) => format!("no report had {lacking} once one was due"),
        // The operator warns of a spec that says so.
        (None, Due::Iteration(due)) if orders.is_limit(due) => return None,
        (None, _) => "it ended before the first; shorten the interval".to_owned(),
    };
    Some(format!("took part in no round, as {cause}"))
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
