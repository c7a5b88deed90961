//! What a trainer's author writes.

use std::{io, path::Path};

use tch::Tensor;

use crate::{Evaluation, Result};

/// A model with its data.
pub trait Task {
    /// The size of the training set.
    fn examples(&self) -> usize;

    /// The mean loss, in training mode, over the training examples with these indices, which are on the device.
    ///
    /// Random numbers drawn through libtorch, as dropout's are, repeat exactly after a resume.
    fn loss(&self, indices: &Tensor) -> Tensor;

    /// Records the metrics of an iteration.
    fn evaluate(&self, evaluation: &mut Evaluation) -> Result<()>;

    /// The fewest examples that one rank can train on at a time. Batch norm needs two.
    fn fewest_in_batch(&self) -> usize {
        1
    }

    /// Adds files to a checkpoint, such as how the inputs were scaled. Only rank 0 is asked.
    fn write_beside_checkpoint(&self, _dir: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Refuses a checkpoint that this run can't truthfully go on from. It is not asked of an `initialCheckpoint`.
    fn check_checkpoint(&self, _dir: &Path) -> io::Result<()> {
        Ok(())
    }
}
