//! Ending a run that can't go on, and telling the first cause from those that it brought about. An abort stops the
//! iteration, kills the ranks, and names the ending once they have all gone.

use cultivar_model::{Cause, CauseKind, Ending, Failure};
use cultivar_protocol::peer::Exit;

use super::{
    advance::Advance,
    interrupt::Interrupt,
    position::Position,
    ranks::{RankSet, Signal},
};
use crate::effects::{Effects, Millis};

/// How long news of a terminating or lost pod may lag behind the failures that it causes.
const SETTLING_TIME: Millis = 200;
/// A failing rank closes its connections before it exits, so its peers often exit first. Killing it at once would
/// put our signal in the place of its own exit code.
const CULPRIT_PATIENCE: Millis = 2_000;
/// What Gloo, NCCL and the C library say when the other end has gone.
const BROKEN_CONNECTION: [&str; 5] = [
    "connection reset",
    "connection closed by",
    "broken pipe",
    "remote process exited",
    "connection was likely closed",
];

pub struct Abort {
    since: Millis,
    /// Absent if a rank has failed or a pod was lost.
    finding: Option<Finding>,
}

/// What the lead itself found wrong.
#[derive(Clone)]
pub struct Finding {
    pub cause: Cause,
    /// Whose output belongs with it.
    pub rank: usize,
}

impl Finding {
    pub fn new(kind: CauseKind, detail: String, rank: usize) -> Self {
        Self { cause: Cause::new(kind, detail), rank }
    }

    pub fn into_ending(self, ranks: &RankSet, position: &Position) -> Ending {
        let output = ranks.exit(self.rank).map(|exit| exit.output.clone()).unwrap_or_default();
        Ending::Failed(Failure { loading_clone: position.is_untried_clone(), ..Failure::new(self.cause, output) })
    }
}

impl Abort {
    pub fn new(finding: Option<Finding>, now: Millis) -> Self {
        Self { since: now, finding }
    }

    pub fn advance(&self, ranks: &mut RankSet, effects: &mut Effects) -> Advance {
        if self.is_culprit_unknown(ranks) && !effects.reached(self.since + CULPRIT_PATIENCE) {
            return Advance::Idle;
        }
        ranks.signal(Signal::Kill, effects)
    }

    /// Asked once every rank has exited or been lost. Absent while the first cause may be still to come.
    pub fn ending(
        &self,
        ranks: &RankSet,
        position: &Position,
        interrupt: &Interrupt,
        effects: &mut Effects,
    ) -> Option<Ending> {
        if let Some(disruption) = ranks.disruption() {
            return Some(disruption);
        }
        if !effects.reached(self.since + SETTLING_TIME) {
            return None;
        }
        // A rank that exits on seeing an interrupt cuts off its peers, and that is no fault of the trial's.
        if interrupt.is_raised() && self.is_culprit_unknown(ranks) {
            // A trial that its deadline has interrupted would otherwise run into it again for ever.
            return Some(position.stopped().unwrap_or(Ending::Left));
        }
        let finding = self.finding.clone().or_else(|| {
            let (rank, exit) = first_failure(ranks)?;
            Some(Finding { cause: Cause { rank: rank.try_into().ok(), ..exit.cause.clone()? }, rank })
        })?;
        Some(finding.into_ending(ranks, position))
    }

    /// So far there is nothing but a broken connection.
    fn is_culprit_unknown(&self, ranks: &RankSet) -> bool {
        self.finding.is_none()
            && !ranks.any_lost()
            && first_failure(ranks).is_some_and(|(_, exit)| is_broken_connection(exit))
    }
}

/// Clocks differ between nodes, so the time counts only among failures that look alike.
fn first_failure(ranks: &RankSet) -> Option<(usize, &Exit)> {
    ranks.exits().filter(|(_, exit)| exit.cause.is_some()).min_by_key(|(rank, exit)| {
        let by_signal = exit.cause.as_ref().is_some_and(|cause| cause.kind == CauseKind::Signal && cause.was_sigkill());
        (ranks.was_signalled(*rank) && by_signal, is_broken_connection(exit), exit.at_ms)
    })
}

fn is_broken_connection(exit: &Exit) -> bool {
    let output = exit.output.to_lowercase();
    BROKEN_CONNECTION.iter().any(|words| output.contains(words))
}
