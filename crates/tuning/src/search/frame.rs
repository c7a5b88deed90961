//! Parameters as the coordinates that models work with.

use crate::{Domain, Params, Space, dice::Dice, domain::Axis};

/// A place on each axis. It is NaN where the parameter is inactive.
pub(super) type Coordinates = Vec<f64>;

/// The axes of a space, seen from one cell of its grid.
///
/// Grids are axes too, so that a model learns from every cell, but it can't move along them.
pub(super) struct Frame<'a> {
    pub dimensions: Vec<Dimension<'a>>,
    space: &'a Space,
    grid_values: Params,
}

pub(super) struct Dimension<'a> {
    pub axis: Axis,
    pub domain: &'a Domain,
    pub name: &'a str,
}

/// A point of the cell.
#[derive(Clone)]
pub(super) struct Candidate {
    pub params: Params,
    pub at: Coordinates,
}

impl<'a> Frame<'a> {
    pub fn new(space: &'a Space, grid_values: Params) -> Self {
        let parameters = space.parameters().iter();
        let dimensions =
            parameters.filter_map(|p| Some(Dimension { axis: p.domain.axis()?, domain: &p.domain, name: &p.name }));
        Self { dimensions: dimensions.collect(), space, grid_values }
    }

    pub fn encode(&self, params: &Params) -> Coordinates {
        let coordinate = |d: &Dimension| params.get(d.name).and_then(|value| d.domain.encode(value));
        self.dimensions.iter().map(|dimension| coordinate(dimension).unwrap_or(f64::NAN)).collect()
    }

    /// Not so for a trial that a person gave other values, whose coordinates are those of the nearest point.
    pub fn holds(&self, params: &Params) -> bool {
        self.dimensions.iter().all(|d| params.get(d.name).is_none_or(|value| d.domain.member(value).is_some()))
    }

    /// The cell's grid values alone.
    pub fn cell(&self) -> Coordinates {
        self.encode(&self.grid_values)
    }

    /// The point of the cell that is nearest to the coordinates. What they leave open is drawn.
    pub fn realize(&self, near: &[f64], dice: &mut Dice) -> Candidate {
        let mut params = self.grid_values.clone();
        let set = self.dimensions.iter().zip(near).filter(|(d, at)| !d.domain.is_grid() && !at.is_nan());
        params.extend(set.map(|(d, at)| (d.name.to_owned(), d.domain.decode(*at))));
        self.space.settle(&mut params, dice);
        Candidate { at: self.encode(&params), params }
    }
}

/// Equality under which inactive equals inactive.
pub(super) fn same(a: f64, b: f64) -> bool {
    a.partial_cmp(&b).map_or(a.is_nan() && b.is_nan(), std::cmp::Ordering::is_eq)
}
