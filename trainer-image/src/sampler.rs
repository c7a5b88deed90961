//! Which examples a rank takes. All of it is a pure function of the seed and the position, so a resume needs no more.

use std::ops::Range;

/// One rank's place among the ranks.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub rank: usize,
    pub world_size: usize,
}

impl Shard {
    /// This rank's part of `0..count`. Parts differ in length by at most one, and together hold each index once.
    pub fn of(self, count: usize) -> Range<usize> {
        count * self.rank / self.world_size..count * (self.rank + 1) / self.world_size
    }
}

/// One epoch's order of examples, which is the same on every rank and at every world size.
#[derive(Debug)]
pub struct Sampler {
    order: Vec<i64>,
    shard: Shard,
}

impl Sampler {
    pub fn new(examples: usize, seed: u64, epoch: u64, shard: Shard) -> Self {
        let mut order: Vec<i64> = (0..).take(examples).collect();
        let seed = mix(seed, epoch);
        for last in (1..examples).rev() {
            let draw = mix(seed, last as u64) % (last as u64 + 1);
            order.swap(last, usize::try_from(draw).expect("below the number of examples"));
        }
        Self { order, shard }
    }

    /// This rank's part of the batch that starts `position` examples into the epoch.
    ///
    /// `None` when no full batch is left: a short one would make the step before each evaluation the noisiest.
    pub fn batch(&self, position: usize, size: usize) -> Option<&[i64]> {
        self.places(position, size).map(|places| &self.order[places])
    }

    /// The whole order, to put on a device once.
    pub fn order(&self) -> &[i64] {
        &self.order
    }

    /// Where [`Self::batch`] lies in [`Self::order`].
    pub fn places(&self, position: usize, size: usize) -> Option<Range<usize>> {
        let mine = self.shard.of(size);
        (position.checked_add(size)? <= self.order.len()).then(|| position + mine.start..position + mine.end)
    }
}

/// The `index`th output of SplitMix64. Unlike a library's generator, it can't change under a stored checkpoint.
pub(crate) fn mix(seed: u64, index: u64) -> u64 {
    let mut z = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

pub(crate) fn index(count: usize) -> i64 {
    i64::try_from(count).expect("a tensor's index")
}

#[expect(clippy::cast_precision_loss, reason = "counts of examples are far below 2^53")]
pub(crate) fn float(count: usize) -> f64 {
    count as f64
}
