//! Bringing processes to an end without losing their work: ask first, and signal only when asking can't help or the
//! grace period runs out. An interrupt may be raised at any stage, and takes steps only while the ranks train.

use cultivar_protocol::peer::Command;

use super::{
    advance::Advance,
    orders::RunOrders,
    ranks::{RankSet, Signal},
};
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
    grace: Millis,
    /// When it was raised.
    since: Option<Millis>,
    announced: bool,
}

/// What the processes are doing, which decides how long they are given.
#[derive(Clone, Copy)]
pub enum Activity {
    Working(Offers),
    /// Saving, or waiting for a verdict.
    Stopped,
    Dismissed {
        since: Millis,
    },
}

/// Whether waiting for the next report would bring a checkpoint.
#[derive(Clone, Copy)]
pub enum Offers {
    Yes,
    No,
    /// It has reported without one, but may offer a checkpoint only when `wants-checkpoint` says so.
    Perhaps,
    /// It has not reported yet.
    Unknown,
}

impl Interrupt {
    pub fn new(grace: Millis) -> Self {
        Self { grace, since: None, announced: false }
    }

    pub fn raise(&mut self, now: Millis) {
        self.since.get_or_insert(now);
    }

    pub fn is_raised(&self) -> bool {
        self.since.is_some()
    }

    /// When an interrupted run stops hoping for a checkpoint, so that its processes can still end in good order.
    pub fn last_call(&self) -> Option<Millis> {
        Some(self.since? + self.grace * 3 / 5)
    }

    /// Tells the ranks, once. With `wish_announced`, they already know that a checkpoint is wanted.
    pub fn announce(
        &mut self,
        wish_announced: bool,
        orders: &RunOrders,
        ranks: &RankSet,
        effects: &mut Effects,
    ) -> Advance {
        if !self.is_raised() || self.announced {
            return Advance::Idle;
        }
        self.announced = true;
        // This is not noted as announced: the program may have asked before, and would then seem to offer nothing.
        if orders.has_storage() && !wish_announced {
            ranks.tell_live(&Command::Expect { wants_checkpoint: true }, effects);
        }
        ranks.tell_live(&Command::Interrupt, effects);
        Advance::Progressed
    }

    /// Signals the ranks if their time is up. That of dismissed ones runs out even with no interrupt.
    pub fn enforce(
        &self,
        activity: Activity,
        orders: &RunOrders,
        ranks: &mut RankSet,
        effects: &mut Effects,
    ) -> Advance {
        let (terminate_at, kill_at) = self.deadlines(activity, orders.hands_over(ranks));
        if kill_at.is_some_and(|time| effects.reached(time)) {
            ranks.signal(Signal::Kill, effects)
        } else if terminate_at.is_some_and(|time| effects.reached(time)) {
            ranks.signal(Signal::Terminate, effects)
        } else {
            Advance::Idle
        }
    }

    /// When the ranks get SIGTERM, and when SIGKILL.
    fn deadlines(&self, activity: Activity, hands_over: bool) -> (Option<Millis>, Option<Millis>) {
        let reserve = (self.grace / 5).min(LONGEST_RESERVE);
        let kill_at = self.since.map(|since| since + self.grace - reserve);
        match activity {
            Activity::Dismissed { since } => {
                let linger = since + if hands_over { HANDOVER_LINGER } else { LINGER };
                let earlier = |time: Millis, other: Option<Millis>| Some(other.map_or(time, |other| other.min(time)));
                let late = self.last_call().filter(|late| *late > since);
                (earlier(linger, late), earlier(linger + TERMINATE_TO_KILL, kill_at.map(|time| time.max(since + 500))))
            }
            // Killing a rank that is saving would lose for certain what might still be kept.
            Activity::Stopped => (None, kill_at.map(|time| time + reserve / 2)),
            Activity::Working(offers) => {
                let terminate_at = match offers {
                    Offers::No => self.since,
                    Offers::Yes => None,
                    Offers::Perhaps => self.last_call(),
                    Offers::Unknown => self.last_call().min(self.since.map(|since| since + FIRST_REPORT_PATIENCE)),
                };
                (terminate_at, kill_at)
            }
        }
    }
}
