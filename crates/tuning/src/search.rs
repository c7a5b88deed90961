//! Grid and random search.
//!
//! Each combination of grid values is a cell, and each cell gets `samples` trials. Trials are numbered like this:
//!
//! 1. Each point, in every cell that it agrees with. It uses up one of that cell's samples.
//! 2. The first sample of every cell, then the second, and so on, less those that points used up.
//!
//! Raising `samples` therefore only appends trials.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::Value;

use crate::{
    Domain, Parameter, Params, Space,
    dice::{Dice, Stream},
    shuffle,
};

const MAX_TRIALS: u64 = 1_000_000_000;
/// The trials that points ask for are listed in memory.
const MAX_POINT_TRIALS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SearchError {
    #[error("no parameter is named {name:?}")]
    UnknownName { point: usize, name: String },
    #[error("{value} is not a value that parameter {name:?} can take")]
    OutsideSpace { point: usize, name: String, value: Value },
    #[error(
        "the points ask for more than {MAX_POINT_TRIALS} trials, as each runs with every grid value it leaves open"
    )]
    TooManyPointTrials,
    #[error("samples x grid size is more than {MAX_TRIALS} trials")]
    TooManyTrials,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    space: Space,
    /// Trials for each cell, unless its points ask for more.
    samples: u64,
    cells: u64,
    points: Vec<Params>,
    /// The first trials, as (cell, point).
    point_trials: Vec<(u64, usize)>,
    points_by_cell: BTreeMap<u64, Vec<usize>>,
}

impl Search {
    /// `points` are tried first and may leave parameters open. With `fill_population` there are `samples` trials for
    /// each cell even where a finite space must be drawn twice for that.
    pub fn new(space: Space, samples: u64, points: &[Params], fill_population: bool) -> Result<Self, SearchError> {
        let cells = shuffle::size(&domains(grid(&space))).expect("grids are finite");
        let samples = match shuffle::size(&domains(drawn(&space))) {
            Some(size) if size > 1 && !fill_population => samples.min(size),
            _ => samples,
        };
        if cells.saturating_mul(samples.max(1)) > MAX_TRIALS {
            return Err(SearchError::TooManyTrials);
        }
        let points: Vec<_> =
            points.iter().enumerate().map(|(i, point)| check_point(&space, i, point)).collect::<Result<_, _>>()?;

        let mut point_trials = Vec::new();
        let mut points_by_cell = BTreeMap::<_, Vec<_>>::new();
        for (i, point) in points.iter().enumerate() {
            for cell in cells_of(&space, point, MAX_POINT_TRIALS - point_trials.len())? {
                point_trials.push((cell, i));
                points_by_cell.entry(cell).or_default().push(i);
            }
        }
        Ok(Self { space, samples, cells, points, point_trials, points_by_cell })
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The number of trials. Every point runs, even where there are more points than samples.
    pub fn total(&self) -> u64 {
        let extra = self.points_by_cell.values().map(|points| (points.len() as u64).saturating_sub(self.samples));
        self.cells * self.samples + extra.sum::<u64>()
    }

    /// The parameters of the trial with this index, from 0. They don't depend on `samples`.
    pub fn suggest(&self, seed: u64, index: u64) -> Params {
        let (cell, slot) = self.locate(index);
        let mut params = self.grid_values(cell);
        let domains = domains(drawn(&self.space));
        if let Some(size) = shuffle::size(&domains) {
            let positions = self.draw_once(&domains, size, seed, cell, slot);
            params.extend(drawn(&self.space).zip(positions).map(|(p, at)| (p.name.clone(), p.domain.at(at))));
        } else {
            let mut dice = Dice::new(seed, Stream::Draw { trial: index });
            params.extend(drawn(&self.space).map(|p| (p.name.clone(), p.domain.draw(&mut dice))));
            if let Slot::Point(point) = slot {
                params.extend(self.points[point].clone());
            }
        }
        params
    }

    fn locate(&self, index: u64) -> (u64, Slot) {
        if let Some(&(cell, point)) = usize::try_from(index).ok().and_then(|i| self.point_trials.get(i)) {
            return (cell, Slot::Point(point));
        }
        let mut rest = index - self.point_trials.len() as u64;
        let mut sample = 0;
        let mut used_up: Vec<_> = self.points_by_cell.iter().collect();
        while !used_up.is_empty() {
            let free = self.cells - used_up.len() as u64;
            if rest < free {
                let cell = used_up.iter().fold(rest, |cell, (used, _)| cell + u64::from(**used <= cell));
                return (cell, Slot::Sample(sample));
            }
            rest -= free;
            sample += 1;
            used_up.retain(|(_, points)| points.len() as u64 > sample);
        }
        (rest % self.cells, Slot::Sample(sample + rest / self.cells))
    }

    /// The last grid parameter varies fastest.
    fn grid_values(&self, mut cell: u64) -> Params {
        let mut params = Params::new();
        for parameter in grid(&self.space).rev() {
            let len = grid_len(parameter);
            params.insert(parameter.name.clone(), parameter.domain.at(cell % len));
            cell /= len;
        }
        params
    }

    /// A combination of finite domains that no other trial of the cell has, until all have been drawn.
    fn draw_once(&self, domains: &[&Domain], size: u64, seed: u64, cell: u64, slot: Slot) -> Vec<u64> {
        let mut placed = self.place_points(domains, seed, cell);
        let (lap, rank) = match slot {
            Slot::Point(point) => return placed.remove(&point).expect("the point is in its cell"),
            Slot::Sample(sample) => (sample / size, sample % size),
        };
        let key = Dice::new(seed, Stream::Shuffle { cell, lap }).bits();
        let mut positions = shuffle::nth(domains, key, rank);
        if lap == 0 {
            // The cell's points stand in for the first ranks of the shuffle. A draw that lands on a point takes the
            // one that this point displaced.
            while let Some(displaced) = placed.values().position(|taken| *taken == positions) {
                positions = shuffle::nth(domains, key, displaced as u64);
            }
        }
        positions
    }

    /// Fills in what the cell's points leave open, so that they differ where they can.
    fn place_points(&self, domains: &[&Domain], seed: u64, cell: u64) -> BTreeMap<usize, Vec<u64>> {
        let given = |point: usize| -> Vec<_> {
            drawn(&self.space).map(|p| p.domain.position(self.points[point].get(&p.name)?)).collect()
        };
        let points = self.points_by_cell.get(&cell).into_iter().flatten();
        let mut points: Vec<_> = points.map(|&point| (point, given(point))).collect();
        // Those with the least freedom choose first.
        points.sort_by_key(|(_, given)| Reverse(given.iter().flatten().count()));

        let mut placed = BTreeMap::new();
        for (point, given) in points {
            let open: Vec<_> = domains.iter().zip(&given).filter(|(_, at)| at.is_none()).map(|(d, _)| *d).collect();
            let key = Dice::new(seed, Stream::Point { cell, point: point as u64 }).bits();
            let complete = |rank| -> Vec<_> {
                let mut draws = shuffle::nth(&open, key, rank).into_iter();
                given.iter().filter_map(|at| at.or_else(|| draws.next())).collect()
            };
            let ranks = 0..shuffle::size(&open).expect("a part of a finite space");
            let unused = ranks.map(complete).find(|positions| placed.values().all(|taken| taken != positions));
            placed.insert(point, unused.unwrap_or_else(|| complete(0)));
        }
        placed
    }
}

/// Which of its cell's trials a trial is.
#[derive(Clone, Copy)]
enum Slot {
    Point(usize),
    /// Counts the cell's points as its first samples.
    Sample(u64),
}

fn grid(space: &Space) -> impl DoubleEndedIterator<Item = &Parameter> {
    space.parameters().iter().filter(|parameter| parameter.domain.is_grid())
}

fn drawn(space: &Space) -> impl Iterator<Item = &Parameter> {
    space.parameters().iter().filter(|parameter| !parameter.domain.is_grid())
}

fn domains<'a>(parameters: impl Iterator<Item = &'a Parameter>) -> Vec<&'a Domain> {
    parameters.map(|parameter| &parameter.domain).collect()
}

fn grid_len(parameter: &Parameter) -> u64 {
    parameter.domain.len().expect("grids are finite")
}

/// The point, in the space's own spelling.
fn check_point(space: &Space, point: usize, values: &Params) -> Result<Params, SearchError> {
    let check = |(name, value): (&String, &Value)| {
        let name = name.clone();
        match space.domain(&name).map(|domain| domain.member(value)) {
            None => Err(SearchError::UnknownName { point, name }),
            Some(None) => Err(SearchError::OutsideSpace { point, name, value: value.clone() }),
            Some(Some(member)) => Ok((name, member)),
        }
    };
    values.iter().map(check).collect()
}

/// The cells that agree with the point, in order.
fn cells_of(space: &Space, point: &Params, limit: usize) -> Result<Vec<u64>, SearchError> {
    let mut cells = vec![0];
    for parameter in grid(space) {
        let len = grid_len(parameter);
        let given = point.get(&parameter.name).and_then(|value| parameter.domain.position(value));
        let positions = given.map_or(0..len, |position| position..position + 1);
        let extended = cells.iter().flat_map(|cell| positions.clone().map(move |position| cell * len + position));
        cells = extended.take(limit + 1).collect();
    }
    if cells.len() > limit { Err(SearchError::TooManyPointTrials) } else { Ok(cells) }
}
