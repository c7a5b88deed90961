//! Numeric ranges, with and without steps.

use serde_json::Value;

use crate::normal;

/// How the chances are spread over a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spread {
    Even,
    Log,
    Normal { mean: f64, std: f64 },
}

impl Spread {
    pub fn log_if(log: bool) -> Self {
        if log { Self::Log } else { Self::Even }
    }

    /// Onto a line where the chances are even.
    fn flatten(self, number: f64) -> f64 {
        match self {
            Self::Even => number,
            Self::Log => number.ln(),
            Self::Normal { mean, std } => normal::below((number - mean) / std),
        }
    }

    fn unflatten(self, flat: f64) -> f64 {
        match self {
            Self::Even => flat,
            Self::Log => flat.exp(),
            Self::Normal { mean, std } => mean + std * normal::quantile(flat),
        }
    }
}

/// Every float from `min` to `max`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub min: f64,
    pub max: f64,
    pub spread: Spread,
}

impl Interval {
    /// The number that this share of all draws lies below.
    pub fn quantile(self, share: f64) -> f64 {
        // The way there and back may miss an end by a rounding error.
        if share <= 0.0 || share >= 1.0 {
            return if share <= 0.0 { self.min } else { self.max };
        }
        let flat = self.spread.flatten(self.min) * (1.0 - share) + self.spread.flatten(self.max) * share;
        self.spread.unflatten(flat).clamp(self.min, self.max)
    }

    /// The inverse of [`Self::quantile`]. A number outside the range counts as the nearer end.
    pub fn share(self, number: f64) -> f64 {
        // Halved, so that the widest range doesn't overflow.
        let flat = |number| self.spread.flatten(number) / 2.0;
        let (low, high) = (flat(self.min), flat(self.max));
        if low < high { (flat(number.clamp(self.min, self.max)) - low) / (high - low) } else { 0.5 }
    }

    /// Multiplies, within the bounds. No factor moves zero, so zero moves by the same share of the range.
    pub fn scale(self, value: f64, factor: f64) -> f64 {
        let scaled = if value == 0.0 { (factor - 1.0) * (self.max - self.min).min(f64::MAX) } else { value * factor };
        // The last digits are rounding noise: 0.1 x 0.8 should read 0.08.
        reparse(&format!("{scaled:.14e}")).clamp(self.min, self.max)
    }
}

/// Evenly spaced numbers, each known by its position from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ladder {
    pub bounds: Interval,
    step: f64,
    len: u64,
    integer: bool,
    /// As many decimal places as `min` and `step` were written with.
    decimals: usize,
}

#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "positions and integer values stay below 2^53, where floats are exact, and casts saturate"
)]
impl Ladder {
    /// Fails if there are too many steps for floats to tell apart.
    pub fn floats(bounds: Interval, step: f64) -> Option<Self> {
        let steps = ((bounds.max - bounds.min) / step).round();
        let finest = bounds.min.abs().max(bounds.max.abs()) * f64::EPSILON * 4.0;
        if !steps.is_finite() || (steps > 0.0 && step < finest) {
            return None;
        }
        let decimals = decimal_places(bounds.min).max(decimal_places(step));
        let mut ladder = Self { bounds, step, len: steps as u64 + 1, integer: false, decimals };
        if ladder.unclamped(ladder.len - 1) > bounds.max + ladder.tolerance() {
            ladder.len -= 1;
        }
        Some(ladder)
    }

    /// The multiples of `step` that the numbers within the bounds round to.
    pub fn multiples(bounds: Interval, step: f64) -> Option<Self> {
        let round = |number: f64| reparse(&format!("{:.*}", decimal_places(step), (number / step).round() * step));
        Self::floats(Interval { min: round(bounds.min), max: round(bounds.max), ..bounds }, step)
    }

    pub fn integers(min: i64, max: i64, step: i64, log: bool) -> Self {
        let bounds = Interval { min: min as f64, max: max as f64, spread: Spread::log_if(log) };
        Self { bounds, step: step as f64, len: max.abs_diff(min) / step.unsigned_abs() + 1, integer: true, decimals: 0 }
    }

    pub fn len(self) -> u64 {
        self.len
    }

    pub fn value(self, position: u64) -> Value {
        self.typed(self.number(position))
    }

    /// The number as the declared type. A fraction is no integer, and stays as it is.
    pub fn typed(self, number: f64) -> Value {
        let whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
        if self.integer && whole { (number as i64).into() } else { number.into() }
    }

    pub fn position(self, number: f64) -> Option<u64> {
        let position = self.nearest(number);
        ((self.number(position) - number).abs() <= self.tolerance()).then_some(position)
    }

    /// Multiplies and rounds to a step. Where rounding would undo the move, it takes one step instead.
    pub fn scale(self, number: f64, factor: f64) -> u64 {
        let (from, to) = (self.nearest(number), self.nearest(number * factor));
        let upward = if number < 0.0 { 1.0 - factor } else { factor - 1.0 };
        if upward > 0.0 {
            to.max(from + 1).min(self.len - 1)
        } else if upward < 0.0 {
            to.min(from.saturating_sub(1))
        } else {
            from
        }
    }

    /// How likely the positions `from..to` are, in arbitrary units.
    pub fn weight(self, from: u64, to: u64) -> f64 {
        let count = (to - from) as f64;
        match self.bounds.spread {
            Spread::Even => count,
            Spread::Log => (count * self.step / self.edge(from)).ln_1p(),
            spread @ Spread::Normal { .. } => spread.flatten(self.edge(to)) - spread.flatten(self.edge(from)),
        }
    }

    /// The position that this share of all draws lies below.
    pub fn quantile(self, share: f64) -> u64 {
        (((self.span().quantile(share) - self.edge(0)) / self.step) as u64).min(self.len - 1)
    }

    /// The shares whose [`Self::quantile`] is this position.
    pub fn shares(self, position: u64) -> [f64; 2] {
        [position, position + 1].map(|position| self.span().share(self.edge(position)))
    }

    pub fn nearest(self, number: f64) -> u64 {
        (((number - self.bounds.min) / self.step).round() as u64).min(self.len - 1)
    }

    fn span(self) -> Interval {
        Interval { min: self.edge(0), max: self.edge(self.len), ..self.bounds }
    }

    /// Where the numbers that a position stands for begin. It has the step above it, but a normal draw is rounded.
    fn edge(self, position: u64) -> f64 {
        let below = if matches!(self.bounds.spread, Spread::Normal { .. }) { 0.5 } else { 0.0 };
        self.bounds.min + (position as f64 - below) * self.step
    }

    fn number(self, position: u64) -> f64 {
        self.unclamped(position).min(self.bounds.max)
    }

    fn unclamped(self, position: u64) -> f64 {
        // Adding zero turns -0.0 into 0.0.
        reparse(&format!("{:.*}", self.decimals, self.bounds.min + position as f64 * self.step)) + 0.0
    }

    fn tolerance(self) -> f64 {
        if self.integer { 0.0 } else { self.step.min(self.bounds.max - self.bounds.min) * 1e-9 }
    }
}

fn decimal_places(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len())
}

fn reparse(formatted: &str) -> f64 {
    formatted.parse().expect("a formatted float parses")
}
