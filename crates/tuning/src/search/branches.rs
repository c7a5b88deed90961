//! Counts and shuffles the distinct points of a conditional space.
//!
//! A switch is a parameter that decides whether others are active. Each setting of the switches is a branch, and
//! within a branch the other active parameters combine freely.

use std::collections::BTreeMap;

use crate::{
    Domain, Params, Space,
    shuffle::{self, Deal},
};

/// Positions in finite domains, by the parameter's place in the space.
pub(super) type Picks = BTreeMap<usize, u64>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Branch {
    pub fixed: Picks,
    pub free: Vec<usize>,
    /// A continuous parameter is active, so draws don't repeat and the rest of the branch needs no counting.
    pub endless: bool,
    /// The chance that a random draw lands here.
    weight: f64,
}

impl Branch {
    fn whole(endless: bool) -> Self {
        Self { fixed: Picks::new(), free: Vec::new(), endless, weight: 1.0 }
    }

    /// Saturates.
    pub fn size(&self, space: &Space) -> u64 {
        shuffle::size(&self.domains(space)).filter(|_| !self.endless).unwrap_or(u64::MAX)
    }

    pub fn agrees_with(&self, picks: &Picks) -> bool {
        self.fixed.iter().all(|(i, position)| picks.get(i).is_none_or(|picked| picked == position))
    }

    fn domains<'a>(&self, space: &'a Space) -> Vec<&'a Domain> {
        self.free.iter().map(|&i| &space.parameters()[i].domain).collect()
    }

    fn draw(&self, free_positions: impl IntoIterator<Item = u64>) -> Draw {
        let mut picks = self.fixed.clone();
        picks.extend(self.free.iter().copied().zip(free_positions));
        Draw { picks, endless: self.endless }
    }
}

/// The branches over the parameters of `stage`, each with the values of its switches, unless there are over `limit`.
pub(super) fn list(space: &Space, stage: &[usize], known: Params, limit: usize) -> Option<Vec<(Branch, Params)>> {
    let mut listed = Vec::new();
    let mut unfinished = vec![(Branch::whole(false), known, stage)];
    while let Some((mut branch, mut values, rest)) = unfinished.pop() {
        let Some((&i, rest)) = rest.split_first() else {
            listed.push((branch, values));
            continue;
        };
        let (name, domain) = (&space.parameters()[i].name, &space.parameters()[i].domain);
        match domain.len() {
            Some(1) if space.is_switch(i) => drop(space.settle_one(i, &mut values, |_, domain| Some(domain.at(0)))),
            Some(1) => {}
            _ if space.is_active(i, &values) != Ok(true) => {}
            None => {
                listed.push((Branch { free: Vec::new(), endless: true, ..branch }, values));
                continue;
            }
            Some(len) if space.is_switch(i) => {
                if (listed.len() + unfinished.len()) as u64 + len > limit as u64 {
                    return None;
                }
                for position in (0..len).rev() {
                    let (mut branch, mut values) = (branch.clone(), values.clone());
                    branch.fixed.insert(i, position);
                    branch.weight *= domain.weight(position, position + 1) / domain.weight(0, len);
                    values.insert(name.clone(), domain.at(position));
                    unfinished.push((branch, values, rest));
                }
                continue;
            }
            Some(_) => branch.free.push(i),
        }
        unfinished.push((branch, values, rest));
    }
    Some(listed)
}

/// What must be chosen with care so that a point is not repeated. Everything else is drawn freely.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Draw {
    pub picks: Picks,
    /// Equal picks still give different points.
    pub endless: bool,
}

/// All that can be drawn in one cell of the grid.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Draws {
    branches: Vec<Branch>,
    /// The weight and size of the first 0, 1, 2... branches.
    sums: Vec<(f64, u128)>,
    /// There were too many branches to list, so only the parameters that are always active are counted.
    pub is_undercounted: bool,
}

impl Draws {
    pub fn new(space: &Space, stage: &[usize], known: Params, limit: usize) -> Self {
        let varies = |i: &usize| space.parameters()[*i].domain.can_mutate();
        let always_active = stage.iter().copied().filter(varies).filter(|&i| space.is_always_active(i, &known));
        let trunk = Branch { free: always_active.collect(), ..Branch::whole(false) };
        if shuffle::size(&trunk.domains(space)).is_none() {
            return Self::of(space, vec![Branch::whole(true)]);
        }
        match list(space, stage, known, limit) {
            Some(listed) if listed.iter().all(|(branch, _)| branch.endless) => {
                Self::of(space, vec![Branch::whole(true)])
            }
            Some(listed) => Self::of(space, listed.into_iter().map(|(branch, _)| branch).collect()),
            None => Self { is_undercounted: true, ..Self::of(space, vec![trunk]) },
        }
    }

    fn of(space: &Space, branches: Vec<Branch>) -> Self {
        let mut sums = vec![(0.0, 0)];
        for branch in &branches {
            let (weight, size) = sums[sums.len() - 1];
            sums.push((weight + branch.weight, size + u128::from(branch.size(space))));
        }
        Self { branches, sums, is_undercounted: false }
    }

    /// Saturates.
    pub fn size(&self) -> u64 {
        self.size_between(0, self.branches.len() as u64)
    }

    pub fn can_repeat(&self) -> bool {
        self.branches.iter().any(|branch| !branch.endless)
    }

    /// Deals with the same key and different ranks below [`Self::size`] give different points.
    pub fn deal(&self, space: &Space, mut deal: Deal) -> Draw {
        let weight = |from, to| self.sum(to).0 - self.sum(from).0;
        let chosen = deal.choose(self.branches.len() as u64, weight, |from, to| self.size_between(from, to));
        let branch = &self.branches[usize::try_from(chosen).expect("a position in a list")];
        branch.draw(deal.positions(&branch.domains(space)))
    }

    /// The draw at which each parameter has the `position` given for it.
    pub fn at(&self, position: impl Fn(usize) -> u64) -> Draw {
        let mut known = Picks::new();
        let mut matches = |(&i, fixed): (&usize, &u64)| known.entry(i).or_insert_with(|| position(i)) == fixed;
        let branch = self.branches.iter().find(|branch| branch.fixed.iter().all(&mut matches));
        let branch = branch.expect("the branches cover the space");
        branch.draw(branch.free.iter().map(|&i| position(i)))
    }

    /// The draws that agree with these picks. There is at least one.
    pub fn narrowed(&self, space: &Space, given: &Picks) -> Self {
        let narrow = |branch: &Branch| {
            let (set, free): (Vec<_>, _) = branch.free.iter().partition(|i| given.contains_key(i));
            let mut fixed = branch.fixed.clone();
            fixed.extend(set.into_iter().map(|i| (i, given[&i])));
            Branch { fixed, free, ..*branch }
        };
        Self::of(space, self.branches.iter().filter(|branch| branch.agrees_with(given)).map(narrow).collect())
    }

    fn size_between(&self, from: u64, to: u64) -> u64 {
        u64::try_from(self.sum(to).1 - self.sum(from).1).unwrap_or(u64::MAX)
    }

    fn sum(&self, branches: u64) -> (f64, u128) {
        self.sums[usize::try_from(branches).expect("a position in a list")]
    }
}
