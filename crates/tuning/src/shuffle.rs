//! A seeded order of all the combinations of some finite domains, read at any rank without listing the earlier ones.
//!
//! The combinations are halved again and again. Each split deals its draws to its two halves in proportion to their
//! weights, from a random starting phase, and a half that is used up gets no more. So a log scale keeps its shape,
//! which a plain permutation would flatten, and still nothing comes twice.

use crate::Domain;

/// How many combinations there are, unless a domain is continuous. Saturates.
pub(crate) fn size(domains: &[&Domain]) -> Option<u64> {
    domains.iter().try_fold(1u64, |size, domain| Some(size.saturating_mul(domain.len()?)))
}

/// One draw of a shuffle, on its way down through the splits.
#[derive(Clone, Copy)]
pub(crate) struct Deal {
    pub key: u64,
    /// Below the number of combinations that are left to choose from.
    pub rank: u64,
}

impl Deal {
    /// The draw's position in each domain.
    pub fn positions(mut self, domains: &[&Domain]) -> Vec<u64> {
        let position = |(i, domain): (usize, &&Domain)| {
            let (len, later) = domain.len().zip(size(&domains[i + 1..])).expect("only finite domains are shuffled");
            self.choose(len, |from, to| domain.weight(from, to), |from, to| (to - from).saturating_mul(later))
        };
        domains.iter().enumerate().map(position).collect()
    }

    /// Goes down into one of `len` parts. The parts `from..to` have a `weight`, and hold `size` combinations.
    pub fn choose(&mut self, len: u64, weight: impl Fn(u64, u64) -> f64, size: impl Fn(u64, u64) -> u64) -> u64 {
        let (mut from, mut to) = (0, len);
        while to - from > 1 {
            let middle = from.midpoint(to);
            let split = Split {
                lower_share: weight(from, middle) / weight(from, to),
                phase: self.key,
                lower_size: size(from, middle),
                upper_size: size(middle, to),
            };
            let lower_before = split.dealt_to_lower(self.rank);
            if split.dealt_to_lower(self.rank + 1) > lower_before {
                (to, self.rank, self.key) = (middle, lower_before, branch(self.key, 1));
            } else {
                (from, self.rank, self.key) = (middle, self.rank - lower_before, branch(self.key, 2));
            }
        }
        from
    }
}

struct Split {
    lower_share: f64,
    /// A fraction of one draw, in 64 bits.
    phase: u64,
    lower_size: u64,
    upper_size: u64,
}

impl Split {
    /// How many of the first `draws` go to the lower half. Each further draw adds 0 or 1, and the sum is done in
    /// fixed point so that rounding can't break that.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the share is between 0 and 1")]
    fn dealt_to_lower(&self, draws: u64) -> u64 {
        let share = (self.lower_share * 2f64.powi(64)) as u64;
        let due = (u128::from(draws) * u128::from(share) + u128::from(self.phase)) >> 64;
        (due as u64).max(draws.saturating_sub(self.upper_size)).min(self.lower_size)
    }
}

/// The key of one half of a split, by SplitMix64.
fn branch(key: u64, half: u64) -> u64 {
    let mut bits = key.wrapping_add(half.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}
