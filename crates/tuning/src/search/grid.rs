//! The cells of a grid: one for each combination of the grid values that are active together.

use std::ops::Range;

use super::{
    MAX_BRANCHES, MAX_INDEXES, SearchError, affordable,
    branches::{self, Branch, Draws, Picks},
};
use crate::{Params, Space};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Grid {
    pub blocks: Vec<Block>,
}

/// Cells in which the same parameters are active.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Block {
    pub cells: Range<u64>,
    pub draws: Draws,
    branch: Branch,
}

impl Block {
    pub fn len(&self) -> u64 {
        self.cells.end - self.cells.start
    }
}

impl Grid {
    pub fn new(space: &Space) -> Result<Self, SearchError> {
        let (gridded, drawn) = space.stages();
        let limit = affordable(space, MAX_BRANCHES);
        let listed =
            branches::list(space, &gridded, Params::new(), limit).ok_or(SearchError::TooManyBranches { limit })?;
        let limit = limit / listed.len();
        let mut blocks = Vec::new();
        let mut start = 0u64;
        for (branch, values) in listed {
            let end = start.saturating_add(branch.size(space));
            if end > MAX_INDEXES {
                return Err(SearchError::TooManyTrials);
            }
            blocks.push(Block { cells: start..end, draws: Draws::new(space, &drawn, values, limit), branch });
            start = end;
        }
        Ok(Self { blocks })
    }

    pub fn block(&self, cell: u64) -> &Block {
        &self.blocks[self.blocks.partition_point(|block| block.cells.end <= cell)]
    }

    /// Within a block, the last grid parameter varies fastest.
    pub fn picks(&self, space: &Space, cell: u64) -> Picks {
        let Block { cells, branch, .. } = self.block(cell);
        let mut picks = branch.fixed.clone();
        let mut rest = cell - cells.start;
        for &i in branch.free.iter().rev() {
            picks.insert(i, rest % len(space, i));
            rest /= len(space, i);
        }
        picks
    }

    /// The cells that agree with the picks, in order.
    pub fn cells_with<'a>(&'a self, space: &'a Space, given: &'a Picks) -> impl Iterator<Item = u64> + 'a {
        self.blocks.iter().filter(|block| block.branch.agrees_with(given)).flat_map(move |block| {
            let open = block.branch.free.iter().filter(|i| !given.contains_key(i));
            (0..open.map(|&i| len(space, i)).product()).map(move |mut rest: u64| {
                let (mut cell, mut stride) = (block.cells.start, 1);
                for &i in block.branch.free.iter().rev() {
                    let len = len(space, i);
                    cell += stride * given.get(&i).copied().unwrap_or(rest % len);
                    rest /= if given.contains_key(&i) { 1 } else { len };
                    stride *= len;
                }
                cell
            })
        })
    }
}

fn len(space: &Space, i: usize) -> u64 {
    space.parameters()[i].domain.len().expect("grids are finite")
}
