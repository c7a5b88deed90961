//! Population based training (Jaderberg et al. 2017): when members are compared, and who clones whom.

use std::time::Duration;

use super::{
    Pbt,
    pb2::{self, Bandit, Step},
    pbt::mutable,
};
use cultivar_model::{Rating, is_rankable, merits};

use crate::{
    Mode, Params, Space,
    dice::{Dice, Stream},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Population {
    /// From one decision to the next.
    pub interval: Span,
    /// No decision comes earlier.
    pub burn_in: Option<Span>,
    /// Members wait for each other and [`Self::plan_round`] decides, or else each goes by [`Self::decide_alone`].
    pub synchronous: bool,
    /// The share of the population that is replaced, and the share that donates. At most a half counts.
    pub quantile: f64,
    pub explore: Explore,
}

/// How a clone's parameters are found.
#[derive(Clone, Debug, PartialEq)]
pub enum Explore {
    Pbt(Pbt),
    Pb2,
}

/// An amount of training.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Iterations(u64),
    Time(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    Iteration(u64),
    /// With the first report after this much training since the last decision, or since the start.
    After(Duration),
}

/// A trial at a decision.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub index: u64,
    pub score: Option<f64>,
    /// It has a committed checkpoint from the iteration that it was scored at.
    pub has_checkpoint: bool,
    /// Those that earned the score.
    pub params: &'a Params,
    /// As [`Population::record`] keeps it, this decision's step included.
    pub trail: &'a [Step],
}

/// A trial that joins a synchronous round without having trained.
#[derive(Clone, Copy, Debug)]
pub struct Newcomer<'a> {
    pub index: u64,
    /// The parameters that a person gave it, if it isn't the search's.
    pub chosen: Option<&'a Params>,
}

/// `loser` goes on from `donor`'s checkpoint, with `params`.
#[derive(Clone, Debug, PartialEq)]
pub struct Exploit {
    pub loser: u64,
    pub donor: u64,
    pub params: Params,
}

/// A clone whose parameters are yet to be found, and the dice to find them with.
struct Pairing<'a> {
    loser: u64,
    donor: Member<'a>,
    dice: Dice,
}

impl Population {
    /// Each decision is counted from the one before, so a burn-in needn't be a multiple of the interval.
    ///
    /// After a clone, the last decision's iteration is the donor's.
    pub fn next_decision(&self, rounds_passed: u64, iteration_of_last_decision: u64) -> Due {
        let wait = match (self.interval, self.burn_in.filter(|_| rounds_passed == 0)) {
            (Span::Iterations(interval), Some(Span::Iterations(burn_in))) => Span::Iterations(interval.max(burn_in)),
            (Span::Time(interval), Some(Span::Time(burn_in))) => Span::Time(interval.max(burn_in)),
            (interval, None | Some(Span::Iterations(0) | Span::Time(Duration::ZERO))) => interval,
            (_, Some(burn_in)) => burn_in,
        };
        match wait {
            Span::Iterations(count) => Due::Iteration(iteration_of_last_decision.saturating_add(count.max(1))),
            Span::Time(time) => Due::After(time),
        }
    }

    /// Adds the interval that has just ended to a member's trail, which stays small. Only PB2 keeps one.
    pub fn record(&self, space: &Space, trail: &mut Vec<Step>, step: Step) {
        if self.explore == Explore::Pb2 {
            pb2::record(space, trail, step);
        }
    }

    /// A synchronous round's clones, in the order of the losers' indexes. The order of `members` plays no part.
    ///
    /// The worst quantile loses, and so does every member without a finite score. Each clones a random one of the
    /// best quantile of those that can donate, if that one is strictly better. No donor is also a loser.
    ///
    /// Only when the whole population is level does an equal score suffice, because it might otherwise stay level for
    /// good. The paper's own toy problem starts that way.
    pub fn plan_round(&self, space: &Space, mode: Mode, seed: u64, round: u64, members: &[Member]) -> Vec<Exploit> {
        self.plan_round_with(space, mode, seed, round, members, &[])
    }

    /// As [`Self::plan_round`], followed by a clone for each newcomer if any member can donate. They change nothing for
    /// the members.
    pub fn plan_round_with(
        &self,
        space: &Space,
        mode: Mode,
        seed: u64,
        round: u64,
        members: &[Member],
        newcomers: &[Newcomer],
    ) -> Vec<Exploit> {
        let (mut pairings, donors) = self.pair(mode, seed, round, members);
        let mut newcomers = newcomers.to_vec();
        newcomers.sort_by_key(|newcomer| newcomer.index);
        let mut with_chosen = Vec::new();
        for Newcomer { index, chosen } in newcomers {
            let mut dice = Dice::new(seed, Stream::Exploit { round, member: index });
            let Some(&donor) = dice.pick(&donors) else { break };
            match chosen {
                None => pairings.push(Pairing { loser: index, donor, dice }),
                Some(chosen) => {
                    let params = fit_to_donor(space, chosen, donor.params, &mut dice);
                    with_chosen.push(Exploit { loser: index, donor: donor.index, params });
                }
            }
        }
        [self.explore(space, mode, members, pairings), with_chosen].concat()
    }

    /// The clone of member `index`, if it would lose a round against the others' last entries.
    ///
    /// `round` is any number that differs between this member's decisions.
    pub fn decide_alone(
        &self,
        space: &Space,
        mode: Mode,
        seed: u64,
        round: u64,
        index: u64,
        members: &[Member],
    ) -> Option<Exploit> {
        // Another's entry without a score has been dealt with, and mustn't take up one of the losers' places.
        let ranked: Vec<_> = members.iter().copied().filter(|m| m.index == index || is_rankable(m.score)).collect();
        let own = self.pair(mode, seed, round, &ranked).0.into_iter().find(|pairing| pairing.loser == index)?;
        self.explore(space, mode, members, vec![own]).pop()
    }

    /// The losers with their donors, and all who may donate.
    fn pair<'a>(
        &self,
        mode: Mode,
        seed: u64,
        round: u64,
        members: &[Member<'a>],
    ) -> (Vec<Pairing<'a>>, Vec<Member<'a>>) {
        let mut ranked = members.to_vec();
        // Ties fall differently each round, so that no index is always the one to go.
        ranked.sort_by_cached_key(|m| (Dice::new(seed, Stream::TieBreak { round, member: m.index }).bits(), m.index));
        ranked.sort_by(|a, b| mode.compare(a.score, b.score));

        let quantile = self.quantile_size(ranked.len());
        let unscored = ranked.iter().filter(|member| !is_rankable(member.score)).count();
        let (losers, survivors) = ranked.split_at(quantile.max(unscored));
        // A lone member has no loser to donate to, but may have a newcomer.
        let donors: Vec<_> =
            survivors.iter().rev().filter(|member| member.has_checkpoint).take(quantile.max(1)).copied().collect();
        let is_level = ranked.is_sorted_by(|a, b| mode.compare(a.score, b.score).is_eq());

        let pair = |loser: &Member| {
            let mut dice = Dice::new(seed, Stream::Exploit { round, member: loser.index });
            let is_better = |donor: &&Member| is_level || mode.compare(donor.score, loser.score).is_gt();
            let better: Vec<_> = donors.iter().take(quantile).filter(is_better).collect();
            Some(Pairing { loser: loser.index, donor: **dice.pick(&better)?, dice })
        };
        let mut pairings: Vec<_> = losers.iter().filter_map(pair).collect();
        pairings.sort_by_key(|pairing| pairing.loser);
        (pairings, donors)
    }

    fn explore(&self, space: &Space, mode: Mode, members: &[Member], pairings: Vec<Pairing>) -> Vec<Exploit> {
        let mut bandit = None;
        let exploit = |Pairing { loser, donor, mut dice }| {
            let params = match &self.explore {
                Explore::Pbt(pbt) => pbt.mutate(space, donor.params, &mut dice),
                Explore::Pb2 => {
                    bandit.get_or_insert_with(|| Bandit::fit(space, mode, members)).choose(&donor, &mut dice)
                }
            };
            Exploit { loser, donor: donor.index, params }
        };
        pairings.into_iter().map(exploit).collect()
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
}

/// Where a result is more than one score, has a round go by these ratings, one for each member. One that breaks a
/// constraint can't donate.
pub fn rank_members(mode: Mode, members: &mut [Member], ratings: &[Option<Rating>]) {
    let mut merits = merits(&ratings.iter().flatten().collect::<Vec<_>>()).into_iter();
    for (member, rating) in members.iter_mut().zip(ratings) {
        member.score = rating.as_ref().and_then(|_| merits.next()).map(|merit| -mode.loss(merit));
        member.has_checkpoint &= rating.as_ref().is_some_and(Rating::is_feasible);
    }
}

/// A person's values stand, except those that a clone must have from its donor along with the weights.
fn fit_to_donor(space: &Space, chosen: &Params, donor: &Params, dice: &mut Dice) -> Params {
    let mut params = space.normalize(donor);
    let is_free = |name: &String| space.domain(name).is_none() || mutable(space).any(|it| it.name == *name);
    params.extend(space.normalize(chosen).into_iter().filter(|(name, _)| is_free(name)));
    space.settle(&mut params, dice);
    params
}
