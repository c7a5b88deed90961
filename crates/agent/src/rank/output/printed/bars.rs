//! Finds the drawing of a progress bar that has its final numbers: the last at 100% before the bar starts again.
//!
//! A newline doesn't show that. Lightning prints one to make room for its validation bar, while its main bar still has
//! the last epoch's score, and prints none when the epoch ends.

use std::time::{Duration, Instant};

use super::terminal::Bar;

/// How soon after its newline a nested bar shows that a bar is still in use.
const NESTING_TIME: Duration = Duration::from_millis(250);

/// Of one stream.
#[derive(Default)]
pub struct Bars {
    held: Option<Held>,
    has_nested: bool,
}

struct Held {
    label: String,
    drawing: Drawing,
    /// It was ended by a newline of its own, and stands at this time.
    final_at: Option<Instant>,
    /// What comes next is drawn over it.
    is_under_cursor: bool,
    had_nested: bool,
}

pub struct Drawing {
    pub text: String,
    pub at: Instant,
    /// Earlier bars had a nested one and this didn't, as in an epoch without a validation.
    pub may_be_stale: bool,
}

/// What came after a bar's text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    Return,
    Newline,
    Text,
}

impl Bars {
    /// Gives an earlier drawing that has turned out final.
    pub fn take_bar(&mut self, bar: &Bar, then: Then, at: Instant) -> Option<Drawing> {
        let redraws = |held: &mut Held| bar.is_full && held.label == bar.label && held.final_at.is_none();
        let had_nested = self.held.take_if(redraws).is_some_and(|held| held.had_nested);
        let released = self.release();
        self.held = bar.is_full.then(|| Held {
            label: bar.label.to_owned(),
            drawing: Drawing { text: bar.text.to_owned(), at, may_be_stale: false },
            final_at: (then == Then::Newline).then(|| at + NESTING_TIME),
            is_under_cursor: then == Then::Return,
            had_nested,
        });
        released
    }

    pub fn take_nested(&mut self) {
        if let Some(held) = &mut self.held {
            (held.final_at, held.is_under_cursor, held.had_nested) = (None, false, true);
        }
    }

    /// Anything that is no bar. A bar that it is drawn over was erased, and one that had ended comes before it.
    pub fn take_text(&mut self) -> Option<Drawing> {
        self.held.take_if(|held| held.is_under_cursor);
        self.deadline().and_then(|_| self.release())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.held.as_ref()?.final_at
    }

    pub fn release(&mut self) -> Option<Drawing> {
        let Held { drawing, had_nested, .. } = self.held.take()?;
        self.has_nested |= had_nested;
        Some(Drawing { may_be_stale: self.has_nested && !had_nested, ..drawing })
    }
}
