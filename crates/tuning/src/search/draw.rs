//! Random and Sobol draws, none of which repeats an earlier one of its cell.
//!
//! A shuffle of the cell's points sees to that. What is chosen in another way, the user's points and then the Sobol
//! sequence, stands in for its first ranks. A later rank that lands on one of those takes the draw that it displaced.

use std::collections::BTreeMap;

use super::{
    Algorithm, Search, Slot,
    branches::{Draw, Draws, Picks},
    sobol::Sobol,
};
use crate::{
    Params,
    dice::{Dice, Stream},
    shuffle::Deal,
};

/// Where draws can repeat, each goes through the Sobol sequence from its start, and so only this far.
const SOBOL_REPLAY: u64 = 1024;

/// The draws that stand in for the first ranks of a shuffle.
#[derive(Default)]
struct StandIns {
    len: u64,
    displaced: BTreeMap<Picks, u64>,
}

impl StandIns {
    fn push(&mut self, draw: Draw) {
        if !draw.endless {
            self.displaced.entry(draw.picks).or_insert(self.len);
        }
        self.len += 1;
    }

    fn holds(&self, draw: &Draw) -> bool {
        self.displaced.contains_key(&draw.picks)
    }
}

impl Search {
    pub(super) fn draw(&self, seed: u64, index: u64, cell: u64, slot: Slot) -> Params {
        let mut dice = Dice::new(seed, Stream::Draw { trial: index });
        let mut params = self.grid_values(cell);
        let mut placed = self.place_points(seed, cell);
        let sample = match slot {
            Slot::Sample(sample) => sample,
            Slot::Point(point) => {
                params.extend(self.values_of(&placed.remove(&point).expect("the point is in its cell").picks));
                params.extend(self.points[point].clone());
                self.space.settle(&mut params, &mut dice);
                return params;
            }
        };
        let mut stand_ins = StandIns::default();
        for draw in placed.into_values() {
            stand_ins.push(draw);
        }

        let draws = &self.grid.block(cell).draws;
        let evenly = match self.algorithm {
            Algorithm::Sobol | Algorithm::Bayesian => true,
            Algorithm::Random | Algorithm::Tpe | Algorithm::Forest => false,
        };
        if evenly && sample < draws.size() {
            let sobol = Sobol::new(&self.space, seed, cell);
            if let Some((picks, rank)) = self.follow(&sobol, draws, sample, &mut stand_ins) {
                params.extend(self.values_of(&picks));
                self.space.settle_with(&mut params, |i, domain| Some(domain.quantile(sobol.share(rank, i))));
                return params;
            }
        }

        let (lap, rank) = (sample / draws.size(), sample % draws.size());
        let key = Dice::new(seed, Stream::Shuffle { cell, lap }).bits();
        let mut draw = draws.deal(&self.space, Deal { key, rank });
        while let Some(&rank) = stand_ins.displaced.get(&draw.picks).filter(|_| lap == 0) {
            draw = draws.deal(&self.space, Deal { key, rank });
        }
        params.extend(self.values_of(&draw.picks));
        self.space.settle(&mut params, &mut dice);
        params
    }

    /// The sample's picks and its rank in the sequence, which is followed past repeats, unless it lies too far.
    fn follow(&self, sobol: &Sobol, draws: &Draws, sample: u64, stand_ins: &mut StandIns) -> Option<(Picks, u64)> {
        if !draws.can_repeat() {
            return Some((Picks::new(), sample - stand_ins.len));
        }
        for rank in 0..SOBOL_REPLAY {
            let draw = draws.at(|i| self.space.parameters()[i].domain.quantile_position(sobol.share(rank, i)));
            if stand_ins.holds(&draw) {
                continue;
            }
            if stand_ins.len == sample {
                return Some((draw.picks, rank));
            }
            stand_ins.push(draw);
        }
        None
    }

    /// Fills in what the cell's points leave open, so that they differ where they can.
    fn place_points(&self, seed: u64, cell: u64) -> BTreeMap<usize, Draw> {
        let draws = &self.grid.block(cell).draws;
        let narrow = |&point: &usize| (point, draws.narrowed(&self.space, &self.picks_of(&self.points[point])));
        let mut points: Vec<_> = self.points_by_cell.get(&cell).into_iter().flatten().map(narrow).collect();
        // Those with the least freedom choose first.
        points.sort_by_key(|(_, open)| open.size());

        let mut placed = BTreeMap::new();
        for (point, open) in points {
            let key = Dice::new(seed, Stream::Point { cell, point: point as u64 }).bits();
            let complete = |rank| open.deal(&self.space, Deal { key, rank });
            let is_unused = |draw: &Draw| draw.endless || placed.values().all(|taken| taken != draw);
            let unused = (0..open.size()).map(complete).find(is_unused);
            placed.insert(point, unused.unwrap_or_else(|| complete(0)));
        }
        placed
    }
}
