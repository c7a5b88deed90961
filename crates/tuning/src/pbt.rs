//! Population based training (Jaderberg et al. 2017), one synchronous round at a time.

use crate::{
    Mode, Params, Space,
    dice::{Dice, Stream},
    mode::is_rankable,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Pbt {
    /// The share of the population that is replaced, and the share that donates. At most a half counts.
    pub quantile: f64,
    /// The chance that a parameter is drawn afresh instead of moved.
    pub resample_probability: f64,
    /// A number moves by one of these, picked for each parameter.
    pub factors: Vec<f64>,
}

/// A trial at the end of a round.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub index: u64,
    pub score: Option<f64>,
    /// It has a committed checkpoint from the iteration that it was scored at.
    pub has_checkpoint: bool,
    pub params: &'a Params,
}

/// `loser` goes on from `donor`'s checkpoint, with `params`.
#[derive(Clone, Debug, PartialEq)]
pub struct Exploit {
    pub loser: u64,
    pub donor: u64,
    pub params: Params,
}

impl Pbt {
    /// The round's clones, in the order of the losers' indexes. The order of `members` plays no part.
    ///
    /// The worst quantile loses, and so does every member without a finite score. Each clones a random one of the
    /// best quantile of those that can donate, if that one is strictly better. No donor is also a loser.
    ///
    /// Only when the whole population is level does an equal score suffice, because it might otherwise stay level for
    /// good. The paper's own toy problem starts that way.
    pub fn plan_round(&self, space: &Space, mode: Mode, seed: u64, round: u64, members: &[Member]) -> Vec<Exploit> {
        let mut ranked: Vec<_> = members.iter().collect();
        // Ties fall differently each round, so that no index is always the one to go.
        ranked.sort_by_cached_key(|m| (Dice::new(seed, Stream::TieBreak { round, member: m.index }).bits(), m.index));
        ranked.sort_by(|a, b| mode.compare(a.score, b.score));

        let quantile = self.quantile_size(ranked.len());
        let unscored = ranked.iter().filter(|member| !is_rankable(member.score)).count();
        let (losers, survivors) = ranked.split_at(quantile.max(unscored));
        let donors: Vec<_> = survivors.iter().rev().filter(|member| member.has_checkpoint).take(quantile).collect();
        let is_level = ranked.is_sorted_by(|a, b| mode.compare(a.score, b.score).is_eq());

        let exploit = |loser: &&Member| {
            let mut dice = Dice::new(seed, Stream::Exploit { round, member: loser.index });
            let is_better = |donor: &Member| is_level || mode.compare(donor.score, loser.score).is_gt();
            let better: Vec<_> = donors.iter().filter(|donor| is_better(donor)).collect();
            let donor = dice.pick(&better)?;
            let params = self.explore(space, donor.params, &mut dice);
            Some(Exploit { loser: loser.index, donor: donor.index, params })
        };
        let mut exploits: Vec<_> = losers.iter().filter_map(exploit).collect();
        exploits.sort_by_key(|exploit| exploit.loser);
        exploits
    }

    #[expect(
        clippy::cast_precision_loss,
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "populations are small, and the cast saturates"
    )]
    fn quantile_size(&self, population: usize) -> usize {
        // Without the allowance, 0.28 of 25 would round up to 8.
        let size = (population as f64 * self.quantile * (1.0 - 1e-12)).ceil() as usize;
        size.min(population / 2)
    }

    fn explore(&self, space: &Space, donor: &Params, dice: &mut Dice) -> Params {
        let mut params = space.normalize(donor);
        for parameter in space.parameters().iter().filter(|p| p.mutable && p.domain.can_mutate()) {
            let kept = params.get(&parameter.name).filter(|_| !dice.chance(self.resample_probability));
            let moved = kept.and_then(|value| parameter.domain.perturb(value, &self.factors, dice));
            params.insert(parameter.name.clone(), moved.unwrap_or_else(|| parameter.domain.draw(dice)));
        }
        params
    }
}
