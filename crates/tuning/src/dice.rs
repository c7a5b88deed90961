//! Seeded randomness that stays the same from release to release.
//!
//! Only ChaCha's raw output is used, because general-purpose samplers may change their results between versions.

use rand_chacha::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

/// One decision's own stream of random numbers, so that no decision depends on how many others were made before it.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    TrialSeeds,
    Draw { trial: u64 },
    Shuffle { cell: u64, lap: u64 },
    Point { cell: u64, point: u64 },
    TieBreak { round: u64, member: u64 },
    Exploit { round: u64, member: u64 },
    Bracket { trial: u64 },
    Probe,
    Scramble { cell: u64 },
    Model { trial: u64 },
    Complete { trial: u64 },
}

pub(crate) struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64, stream: Stream) -> Self {
        let words = match stream {
            Stream::TrialSeeds => [seed, 0, 0, 0],
            Stream::Draw { trial } => [seed, 1, trial, 0],
            Stream::Shuffle { cell, lap } => [seed, 2, cell, lap],
            Stream::Point { cell, point } => [seed, 3, cell, point],
            Stream::TieBreak { round, member } => [seed, 4, round, member],
            Stream::Exploit { round, member } => [seed, 5, round, member],
            Stream::Bracket { trial } => [seed, 6, trial, 0],
            Stream::Probe => [seed, 20, 0, 0],
            Stream::Scramble { cell } => [seed, 21, cell, 0],
            Stream::Model { trial } => [seed, 22, trial, 0],
            Stream::Complete { trial } => [seed, 23, trial, 0],
        };
        let mut key = [0; 32];
        key.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        Self(ChaCha8Rng::from_seed(key))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform in `[0, 1)`.
    pub fn fraction(&mut self) -> f64 {
        f64::from_bits(1f64.to_bits() | (self.bits() >> 12)) - 1.0
    }

    /// From the standard normal distribution.
    pub fn normal(&mut self) -> f64 {
        crate::normal::quantile(self.fraction() + f64::EPSILON / 2.0)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        let index = self.bits().checked_rem(items.len() as u64)?;
        items.get(usize::try_from(index).ok()?)
    }

    /// A position among the weights, of which there must be one.
    pub fn pick_weighted(&mut self, weights: &[f64]) -> usize {
        let mut rest = weights.iter().sum::<f64>() * self.fraction();
        let is_reached = |weight: &f64| {
            rest -= weight;
            rest < 0.0
        };
        weights.iter().position(is_reached).unwrap_or(weights.len() - 1)
    }
}

/// The seed for a trial's own program: different for every index, and below 2^31 so that every library accepts it.
pub fn trial_seed(seed: u64, index: u64) -> u64 {
    // An odd stride visits every value once. A long one keeps `seed + rank` clear of the next trial's seed.
    const STRIDE: u64 = 0x4F1B_BCDD;
    Dice::new(seed, Stream::TrialSeeds).bits().wrapping_add(index.wrapping_mul(STRIDE)) % (1 << 31)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn trial_seeds_are_distinct_and_fit_31_bits() {
        let seeds: BTreeSet<_> = (0..2000).map(|index| trial_seed(u64::MAX, index)).collect();
        assert_eq!(seeds.len(), 2000);
        assert!(seeds.iter().all(|seed| *seed < 1 << 31));
    }

    #[test]
    fn trial_seeds_follow_the_experiments_seed() {
        assert_eq!(trial_seed(1, 7), trial_seed(1, 7));
        assert_ne!(trial_seed(1, 7), trial_seed(2, 7));
    }
}
