//! A scrambled Sobol sequence, with a dimension for each parameter that is drawn.

use sobol_burley::NUM_DIMENSIONS;

use crate::{
    Space,
    dice::{Dice, Stream},
};

/// The sequence has this many points. Then it starts over with another scramble.
const LENGTH: u64 = 1 << 16;

pub(super) struct Sobol {
    scramble: u32,
    /// By the parameter's place in the space.
    dimensions: Vec<u32>,
}

#[expect(clippy::cast_possible_truncation, reason = "any 32 bits make a scramble")]
impl Sobol {
    pub fn new(space: &Space, seed: u64, cell: u64) -> Self {
        let mut next = 0;
        let dimension = |is_drawn| {
            let dimension = next;
            next += u32::from(is_drawn);
            dimension
        };
        let dimensions = space.parameters().iter().map(|p| p.domain.can_mutate()).map(dimension).collect();
        Self { scramble: Dice::new(seed, Stream::Scramble { cell }).bits() as u32, dimensions }
    }

    /// A parameter's share, in `[0, 1)`, at the point with this rank.
    pub fn share(&self, rank: u64, parameter: usize) -> f64 {
        let dimension = self.dimensions[parameter];
        let lap = (rank / LENGTH) as u32 ^ (dimension / NUM_DIMENSIONS).reverse_bits();
        let (rank, dimension, scramble) = ((rank % LENGTH) as u32, dimension % NUM_DIMENSIONS, self.scramble ^ lap);
        let sample = |scramble| f64::from(sobol_burley::sample(rank, dimension, scramble));
        // One sample has 23 bits, too few to keep the points of different laps apart.
        sample(scramble) + sample(!scramble) * f64::from(f32::EPSILON)
    }
}
