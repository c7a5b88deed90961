//! What earlier searches have found: the best of it is tried first, and what is of the same task is not trained again.

use cultivar_model::{Rating, merits, same_parameters};
use serde_json::Value;

use super::{Search, Slot};
use crate::{
    Params,
    dice::{Dice, Stream},
};

/// How many of the earlier results are tried.
pub const TRIED_FIRST: usize = 5;
/// How many of those that count are taken over at the start: the best, or else the front.
const TAKEN_OVER: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Earlier {
    pub params: Params,
    /// Present if the task is the same, so that the result counts as this search's own.
    pub rating: Option<Rating>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct WarmStart {
    /// Those that count here, each with its position among all that were given.
    pub known: Vec<(usize, Params, Rating)>,
    first: Vec<Params>,
}

impl Search {
    /// `results` come in the order in which they deserve a try. One counts only if it is a point of this space.
    #[must_use]
    pub fn with_earlier(self, results: Vec<Earlier>) -> Self {
        let (mut known, mut hints) = (Vec::new(), Vec::new());
        for (position, Earlier { params, rating }) in results.into_iter().enumerate() {
            match rating.filter(|_| self.has_point(&params)) {
                Some(rating) => known.push((position, self.space.normalize(&params), rating)),
                None if position < TRIED_FIRST => hints.push(params),
                None => {}
            }
        }
        let mut front: Vec<_> =
            merits(&known.iter().map(|(.., it)| it).collect::<Vec<_>>()).into_iter().zip(&known).collect();
        front.retain(|(merit, _)| *merit >= 0.0);
        front.sort_by(|a, b| b.0.total_cmp(&a.0));
        front.dedup_by(|a, b| a.1.2.losses == b.1.2.losses);
        let first = front.into_iter().take(TAKEN_OVER).map(|(_, (_, params, _))| params.clone()).chain(hints).collect();
        Self { warm_start: Some(WarmStart { known, first }), ..self }
    }

    /// The position of the earlier result that a trial would only repeat, if there is one.
    pub fn repeated_result(&self, index: u64, params: &Params) -> Option<usize> {
        let (cell, slot) = self.locate(index);
        // Where a cell has one point, its samples are runs under different seeds, and each result stands for one.
        let skipped = match slot {
            Slot::Sample(sample) if self.grid.block(cell).draws.size() == 1 => usize::try_from(sample).ok()?,
            _ => 0,
        };
        let equal = self.warm_start.as_ref()?.known.iter().filter(|(_, known, _)| same_parameters(known, params));
        equal.map(|(position, ..)| *position).nth(skipped)
    }

    /// The prior or an earlier result, for the samples that follow a cell's points.
    pub(super) fn first_guess(&self, seed: u64, cell: u64, slot: Slot) -> Option<Params> {
        self.guess(seed, cell, self.turn(cell, slot)?)
    }

    /// The first that hasn't been tried, which may be one whose turn has passed, as when a source is added midway.
    pub(super) fn untried_guess(
        &self,
        (seed, cell, slot): (u64, u64, Slot),
        is_untried: impl Fn(&Params) -> bool,
    ) -> Option<Params> {
        (0..=self.turn(cell, slot)?).map_while(|turn| self.guess(seed, cell, turn)).find(is_untried)
    }

    fn turn(&self, cell: u64, slot: Slot) -> Option<usize> {
        let Slot::Sample(sample) = slot else { return None };
        usize::try_from(sample).ok()?.checked_sub(self.points_by_cell.get(&cell).map_or(0, Vec::len))
    }

    /// What it lacks is drawn alike whichever trial asks, or it would never seem tried.
    fn guess(&self, seed: u64, cell: u64, turn: usize) -> Option<Params> {
        let prior = self.prior_values();
        let guess = prior.iter().chain(self.warm_start.iter().flat_map(|it| &it.first)).nth(turn)?;
        let fitted = |(name, value): (&String, &Value)| Some((name.clone(), self.space.domain(name)?.nearest(value)?));
        let mut params: Params = guess.iter().filter_map(fitted).collect();
        params.extend(self.grid_values(cell));
        self.space.settle(&mut params, &mut Dice::new(seed, Stream::Model { trial: turn as u64 }));
        Some(params)
    }

    fn has_point(&self, params: &Params) -> bool {
        let member = |(name, value): (&String, &Value)| Some((name.clone(), self.space.domain(name)?.member(value)?));
        let mut settled: Params = params.iter().filter_map(member).collect();
        let mut lacks_one = false;
        self.space.settle_with(&mut settled, |_, _| {
            lacks_one = true;
            None
        });
        !lacks_one && same_parameters(&settled, params)
    }
}
