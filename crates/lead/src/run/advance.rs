//! What each part's step tells the loop that drives a run.

use std::ops::BitOr;

#[must_use = "the run steps again only if it hears of progress"]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Advance {
    /// Something has changed that this part or another may act on, so all take another step.
    Progressed,
    /// The part waits for an input, or for a time that it has asked to be woken at.
    Idle,
}

impl BitOr for Advance {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        if self == Self::Progressed { self } else { other }
    }
}
