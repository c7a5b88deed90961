//! Bringing processes to an end without losing their work: ask first, and signal only when asking can't help or the
//! grace period runs out.

use cultivar_protocol::{control::Directive, peer::Command};

use super::{Stage, Step, TrialRun};
use crate::effects::{Effects, Millis};

/// How long a program that has not reported yet may take to show that it offers checkpoints.
const FIRST_REPORT_PATIENCE: Millis = 30_000;
/// How long a process may take to exit after it was told to leave, and the same when a clone waits for its place.
const LINGER: Millis = 30_000;
const HANDOVER_LINGER: Millis = 5_000;
const TERMINATE_TO_KILL: Millis = 10_000;
/// The most of the grace period that is set aside for committing and flushing.
const LONGEST_RESERVE: Millis = 30_000;

pub struct Interrupt {
    since: Millis,
    announced: bool,
}

/// The last signal sent to the ranks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    None,
    Terminate,
    Kill,
}

impl TrialRun {
    pub(super) fn interrupt(&mut self, now: Millis) {
        self.interrupt.get_or_insert(Interrupt { since: now, announced: false });
    }

    pub(super) fn advance_interrupt(&mut self, effects: &mut Effects) {
        if self.terms.is_some_and(|terms| terms.directive == Directive::Leave) {
            self.interrupt(effects.now);
        }
        if !matches!(self.stage, Stage::Training) || self.abort.is_some() {
            return;
        }
        if let Some(Interrupt { announced: announced @ false, .. }) = &mut self.interrupt {
            *announced = true;
            // This is not noted as announced: the program may have asked before, and would then seem to offer nothing.
            if self.settings.folder.is_some() && self.triggers.announced != Some(true) {
                self.tell(|rank| !rank.is_gone(), &Command::Expect { wants_checkpoint: true }, effects);
            }
            self.tell(|rank| !rank.is_gone(), &Command::Interrupt, effects);
        }
        let (terminate_at, kill_at) = self.deadlines();
        if kill_at.is_some_and(|time| effects.reached(time)) {
            self.signal(Signal::Kill, effects);
        } else if terminate_at.is_some_and(|time| effects.reached(time)) {
            self.signal(Signal::Terminate, effects);
        }
    }

    /// When the ranks get SIGTERM, and when SIGKILL.
    fn deadlines(&self) -> (Option<Millis>, Option<Millis>) {
        let reserve = (self.grace / 5).min(LONGEST_RESERVE);
        let since = self.interrupt.as_ref().map(|interrupt| interrupt.since);
        let kill_at = since.map(|since| since + self.grace - reserve);
        match self.step {
            Step::Dismissed { since } => {
                let linger = since + if self.hands_over() { HANDOVER_LINGER } else { LINGER };
                let earlier = |time: Millis, other: Option<Millis>| Some(other.map_or(time, |other| other.min(time)));
                let late = self.last_call().filter(|late| *late > since);
                (earlier(linger, late), earlier(linger + TERMINATE_TO_KILL, kill_at.map(|time| time.max(since + 500))))
            }
            // Killing a rank that is saving would lose for certain what might still be kept.
            Step::Queued(_) | Step::Staging { .. } | Step::Deciding => (None, kill_at.map(|time| time + reserve / 2)),
            Step::Gathering { .. } => {
                let terminate_at = match self.triggers.program_offers {
                    _ if self.settings.folder.is_none() => since,
                    Some(false) => since,
                    Some(true) => None,
                    None if self.ranks.iter().any(|rank| rank.has_offered) => None,
                    // It may be one that offers a checkpoint only when `wants-checkpoint` says so.
                    None if self.history.has_grown() => self.last_call(),
                    None => self.last_call().min(since.map(|since| since + FIRST_REPORT_PATIENCE)),
                };
                (terminate_at, kill_at)
            }
        }
    }

    /// When an interrupted run stops hoping for a checkpoint, so that its processes can still end in good order.
    fn last_call(&self) -> Option<Millis> {
        Some(self.interrupt.as_ref()?.since + self.grace * 3 / 5)
    }

    /// Whether an interrupted program that has just reported without an offer should go on to its next one.
    pub(super) fn awaits_offer(&self, effects: &mut Effects) -> bool {
        let position = self.position();
        self.settings.folder.is_some()
            && position.offered_by.is_empty()
            && self.triggers.program_offers != Some(false)
            && self.barrier().is_none()
            && !self.ranks.iter().any(|rank| rank.is_gone() || rank.signalled)
            && self.last_call().is_some_and(|time| !effects.reached(time))
    }

    pub(super) fn signal(&mut self, signal: Signal, effects: &mut Effects) {
        if signal > self.signal {
            self.signal = signal;
            let command = if signal == Signal::Kill { Command::Kill } else { Command::Terminate };
            for rank in self.tell(|rank| !rank.is_gone(), &command, effects) {
                self.ranks[rank].signalled = true;
            }
        }
    }
}
