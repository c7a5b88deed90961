//! Which trials there are, and the parameters of each.
//!
//! Each combination of grid values is a cell, and each cell gets `samples` trials, or as many as it has distinct
//! points. Trials are numbered like this:
//!
//! 1. Each point, in every cell that it agrees with. It uses up one of that cell's samples.
//! 2. The first sample of every cell, then the second, and so on, less those that points used up.
//!
//! Raising `samples` therefore only appends trials. The algorithm chooses only what the cell and the point leave open.

mod adaptive;
mod bayesian;
mod branches;
mod draw;
mod forest;
mod frame;
mod grid;
mod history;
mod prior;
mod sobol;
mod tpe;
mod tradeoff;
mod warm_start;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::{
    adaptive::{Observation, Outcome, Rated},
    history::History,
    prior::{Confidence, Prior, PriorError},
    warm_start::{Earlier, TRIED_FIRST},
};
use self::{
    branches::Picks,
    grid::{Block, Grid},
    warm_start::WarmStart,
};
use crate::{
    Params, Space,
    dice::{Dice, Stream},
    scheduler::Scheduler,
};

const MAX_INDEXES: u64 = 1_000_000_000;
/// The trials that points ask for are listed in memory.
const MAX_POINT_TRIALS: usize = 10_000;
/// So are the settings of the parameters that conditions read.
const MAX_BRANCHES: usize = 10_000;
/// Listing either works out the conditions for each entry, so costly conditions lower both limits.
const MAX_LISTING_STEPS: u64 = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Random,
    Sobol,
    /// The tree-structured Parzen estimator. It starts as `Random`.
    Tpe,
    /// Expected improvement under a Gaussian process. It starts as `Sobol`.
    Bayesian,
    /// Randomised trees over the ranks of partial results. It starts as `Random`.
    Forest,
}

impl Algorithm {
    /// The one that does best for a search of this many trials that has an objective.
    pub fn best_for(scheduler: Option<&Scheduler>, trials: u64) -> Self {
        /// A Gaussian process is fitted to no more than about half as many.
        const MOST_BAYESIAN_TRIALS: u64 = 256;
        match scheduler {
            // A population is drawn before it has any result.
            Some(Scheduler::Population(_) | Scheduler::Replay { .. }) => Self::Sobol,
            Some(Scheduler::Pruner(_)) => Self::Forest,
            None if trials <= MOST_BAYESIAN_TRIALS => Self::Bayesian,
            None => Self::Tpe,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SearchError {
    #[error("no parameter is named {name:?}")]
    UnknownName { point: usize, name: String },
    #[error("{value} is not a value that parameter {name:?} can take")]
    OutsideSpace { point: usize, name: String, value: Value },
    #[error("parameter {name:?} is not active here; the point must also give values that make its `when` true")]
    Inactive { point: usize, name: String },
    #[error("the points ask for more than {limit} trials, as each runs with every grid value it leaves open")]
    TooManyPointTrials { limit: usize },
    #[error("samples x grid size is more than {MAX_INDEXES} trials")]
    TooManyTrials,
    #[error("conditions read more than {limit} combinations of grid values")]
    TooManyBranches { limit: usize },
    #[error(
        "must be at most {most}: conditions read too many combinations of values to count, so only the \
         parameters that are always active can keep trials apart"
    )]
    Uncountable { most: u64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    space: Space,
    algorithm: Algorithm,
    samples: u64,
    /// A cell gets all its samples, even where it has fewer distinct points.
    repeats: bool,
    grid: Grid,
    points: Vec<Params>,
    /// The first trials, as (cell, point).
    point_trials: Vec<(u64, usize)>,
    points_by_cell: BTreeMap<u64, Vec<usize>>,
    priors: Vec<Prior>,
    warm_start: Option<WarmStart>,
}

/// Which of its cell's trials a trial is.
#[derive(Clone, Copy)]
enum Slot {
    Point(usize),
    /// Counts the cell's points as its first samples.
    Sample(u64),
}

/// How many of `wanted` entries can be listed.
fn affordable(space: &Space, wanted: usize) -> usize {
    usize::try_from(MAX_LISTING_STEPS / space.steps().max(1)).map_or(wanted, |most| most.min(wanted))
}

impl Search {
    /// A random search. `points` are tried first and may leave parameters open. With `fill_population` there are
    /// `samples` trials for each cell even where a finite space must be drawn twice for that.
    pub fn new(space: Space, samples: u64, points: &[Params], fill_population: bool) -> Result<Self, SearchError> {
        let grid = Grid::new(&space)?;
        let is_single = |block: &Block| block.draws.size() == 1 && !block.draws.is_undercounted;
        let mut search = Self {
            space,
            algorithm: Algorithm::Random,
            samples,
            repeats: fill_population || grid.blocks.iter().all(is_single),
            grid,
            points: Vec::new(),
            point_trials: Vec::new(),
            points_by_cell: BTreeMap::new(),
            priors: Vec::new(),
            warm_start: None,
        };
        let undercounted = search.grid.blocks.iter().filter(|block| block.draws.is_undercounted);
        if let Some(most) = undercounted.map(|block| search.capacity(block)).min().filter(|most| *most < samples) {
            return Err(SearchError::Uncountable { most });
        }
        if search.total() > MAX_INDEXES {
            return Err(SearchError::TooManyTrials);
        }
        points.iter().try_fold(0, |visited, point| search.add_point(point, visited))?;
        Ok(search)
    }

    #[must_use]
    pub fn with_algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The number of trials. Every point runs, even where there are more points than samples.
    pub fn total(&self) -> u64 {
        let quota = |block| self.samples.min(self.capacity(block));
        let sampled = self.grid.blocks.iter().map(|block| block.len().saturating_mul(quota(block)));
        let extra =
            |(&cell, points): (&u64, &Vec<_>)| (points.len() as u64).saturating_sub(quota(self.grid.block(cell)));
        sampled.chain(self.points_by_cell.iter().map(extra)).fold(0, u64::saturating_add)
    }

    /// The parameters of the trial with this index, from 0, where no results are known. They don't depend on
    /// `samples`.
    pub fn suggest(&self, seed: u64, index: u64) -> Params {
        let (cell, slot) = self.locate(index);
        let guess = self.first_guess(seed, cell, slot);
        guess.unwrap_or_else(|| self.draw(seed, index, cell, slot))
    }

    /// The parameters of a trial that a person wrote: all that they gave, and whatever else is active beside that.
    pub fn complete(&self, seed: u64, index: u64, given: &Params) -> Params {
        let mut suggested = self.suggest(seed, index);
        let mut dice = Dice::new(seed, Stream::Complete { trial: index });
        let mut params = given.clone();
        self.space.fill(&mut params, |i, domain| {
            suggested.remove(&self.space.parameters()[i].name).or_else(|| Some(domain.draw(&mut dice)))
        });
        params
    }

    /// The most trials that a cell of this block can have.
    fn capacity(&self, block: &Block) -> u64 {
        if self.repeats { u64::MAX } else { block.draws.size() }
    }

    fn locate(&self, index: u64) -> (u64, Slot) {
        if let Some(&(cell, point)) = usize::try_from(index).ok().and_then(|i| self.point_trials.get(i)) {
            return (cell, Slot::Point(point));
        }
        let mut rest = index - self.point_trials.len() as u64;
        let mut sample = 0;
        loop {
            let has_room = |block: &Block| self.capacity(block) > sample;
            let open = || self.grid.blocks.iter().filter(|block| has_room(block));
            let Some(until) = open().map(|block| self.capacity(block)).min() else {
                // Beyond the last trial of an exhausted space.
                let cells = self.grid.blocks.iter().map(Block::len).sum::<u64>();
                return (rest % cells, Slot::Sample(sample + rest / cells));
            };
            let used_up = self.points_by_cell.iter().filter(|(_, points)| points.len() as u64 > sample);
            let used_up: Vec<_> = used_up.filter(|(cell, _)| has_room(self.grid.block(**cell))).collect();
            // The same cells take part in every round before `until`.
            let until = used_up.iter().map(|(_, points)| points.len() as u64).fold(until, u64::min);
            let cells = open().map(Block::len).sum::<u64>() - used_up.len() as u64;
            let trials = cells.saturating_mul(until - sample);
            if rest < trials {
                let closed = self.grid.blocks.iter().filter(|block| !has_room(block));
                let mut gaps: Vec<_> = closed.map(|block| (block.cells.start, block.len())).collect();
                gaps.extend(used_up.iter().map(|(cell, _)| (**cell, 1)));
                gaps.sort_unstable();
                let cell =
                    gaps.iter().fold(rest % cells, |cell, &(at, len)| if at <= cell { cell + len } else { cell });
                return (cell, Slot::Sample(sample + rest / cells));
            }
            (rest, sample) = (rest - trials, until);
        }
    }

    /// A point runs in the cells where all that it names is active. Returns `visited` plus the cells it looked at.
    fn add_point(&mut self, values: &Params, visited: usize) -> Result<usize, SearchError> {
        let point = self.points.len();
        let values = self.spell_point(point, values)?;
        let picks = self.picks_of(&values);
        let limit = affordable(&self.space, MAX_POINT_TRIALS);
        let mut cells: Vec<_> = self.grid.cells_with(&self.space, &picks).take(limit + 1).collect();
        let visited = visited + cells.len();
        if visited > limit {
            return Err(SearchError::TooManyPointTrials { limit });
        }
        let mut inactive = None;
        cells.retain(|&cell| self.first_inactive(&values, cell).map(|name| inactive = Some(name)).is_none());
        if let Some(name) = inactive.filter(|_| cells.is_empty()) {
            return Err(SearchError::Inactive { point, name });
        }
        for cell in cells {
            self.point_trials.push((cell, point));
            self.points_by_cell.entry(cell).or_default().push(point);
        }
        self.points.push(values);
        Ok(visited)
    }

    /// The point, in the space's own spelling. Derived values are left out, so that a result can be pasted in.
    fn spell_point(&self, point: usize, values: &Params) -> Result<Params, SearchError> {
        let mut spelled = Params::new();
        for (name, value) in values.clone() {
            let Some(domain) = self.space.domain(&name) else { return Err(SearchError::UnknownName { point, name }) };
            if domain.formula().is_none() {
                let Some(member) = domain.member(&value) else {
                    return Err(SearchError::OutsideSpace { point, name, value });
                };
                spelled.insert(name, member);
            }
        }
        Ok(spelled)
    }

    fn first_inactive(&self, point: &Params, cell: u64) -> Option<String> {
        if !self.space.parameters().iter().any(|p| p.when.is_some() && point.contains_key(&p.name)) {
            return None;
        }
        // A condition may also hold only for as long as what is still to be drawn is absent.
        [None, Some(0.0), Some(1.0)].into_iter().find_map(|share| {
            let mut known = self.grid_values(cell);
            known.extend(point.clone());
            self.space.settle_with(&mut known, |_, domain| match domain.axis() {
                None => Some(domain.at(0)),
                Some(_) => share.map(|share| domain.quantile(share)),
            });
            point.keys().find(|name| !known.contains_key(*name)).cloned()
        })
    }

    fn grid_values(&self, cell: u64) -> Params {
        self.values_of(&self.grid.picks(&self.space, cell))
    }

    fn values_of(&self, picks: &Picks) -> Params {
        let parameters = self.space.parameters();
        picks.iter().map(|(&i, &position)| (parameters[i].name.clone(), parameters[i].domain.at(position))).collect()
    }

    fn picks_of(&self, values: &Params) -> Picks {
        let parameters = self.space.parameters().iter().enumerate();
        parameters.filter_map(|(i, p)| Some((i, p.domain.position(values.get(&p.name)?)?))).collect()
    }
}
