//! Where a run stands, and `progress.json`.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::{
    Error, Result,
    sampler::{float, mix},
};

pub const FILE: &str = "progress.json";

/// Where a run stands. It is the same on every rank, and all randomness derives from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub seed: u64,
    /// Epochs finished.
    pub epoch: u32,
    /// Examples of this epoch that are done. Unlike a count of steps, it stays true if the batch size changes.
    pub position: usize,
    /// The loss summed over this iteration's examples. JSON writes the sum of a diverged run as null.
    pub loss_sum: Option<f64>,
}

impl Progress {
    pub fn start(seed: u64, epoch: u32) -> Self {
        Self { seed, epoch, position: 0, loss_sum: Some(0.0) }
    }

    /// One by one, so that the sum doesn't depend on where a run was interrupted.
    pub(crate) fn add_losses(&mut self, losses: &mut Vec<Tensor>, batch_size: usize) -> Result<()> {
        if !losses.is_empty() {
            for loss in Vec::<f64>::try_from(Tensor::f_hstack(losses)?)? {
                self.loss_sum = self.loss_sum.map(|sum| sum + loss * float(batch_size));
            }
        }
        losses.clear();
        Ok(())
    }

    pub(crate) fn seed_libtorch(&self, rank: usize) {
        let path = [self.epoch.into(), self.position as u64, rank as u64];
        tch::manual_seed(path.into_iter().fold(!self.seed, mix).cast_signed());
    }
}

/// What epochs and positions don't tell, once an iteration is a number of steps or the batch size has changed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub iterations: u32,
    /// Of the optimizer.
    pub steps: u32,
    pub steps_in_iteration: u32,
    /// Where this iteration began, as a position in this epoch. It is negative if that was in an earlier one.
    pub iteration_start: i64,
}

impl Counts {
    /// Of a run whose every iteration has been an epoch, and whose every step has taken `step_size` examples.
    pub fn implied_by(progress: &Progress, examples: usize, step_size: usize) -> Self {
        let steps = |examples: usize| u32::try_from(examples / step_size).unwrap_or(u32::MAX);
        Self {
            iterations: progress.epoch,
            steps: progress.epoch.saturating_mul(steps(examples)).saturating_add(steps(progress.position)),
            steps_in_iteration: steps(progress.position),
            iteration_start: 0,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    #[serde(flatten)]
    pub progress: Progress,
    /// 0.1.0 wrote none.
    pub counts: Option<Counts>,
}

impl Saved {
    pub fn write(&self, dir: &Path) -> Result<()> {
        let path = dir.join(FILE);
        fs::write(&path, serde_json::to_vec(self).expect("progress is plain data")).map_err(Error::file("write", path))
    }

    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(FILE);
        let read = || Ok::<_, io::Error>(serde_json::from_slice(&fs::read(&path)?)?);
        path.exists().then(read).transpose().map_err(Error::file("read", &path))
    }
}
