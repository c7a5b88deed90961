//! Examples on the device, and the batches that are drawn from them.

use anyhow::{Context, Result};
use tch::{Device, Kind, Tensor};

/// In the type that the file had, as bytes are a quarter of the size of floats. Each batch is converted as it is drawn.
pub struct Examples {
    /// A row of features for each, or an image with its channel last.
    pub inputs: Tensor,
    /// A label for each, or a row of targets.
    pub targets: Tensor,
}

impl Examples {
    pub fn on(device: Device, inputs: &Tensor, targets: &Tensor) -> Result<Self> {
        let moved = |tensor: &Tensor| tensor.f_to_device(device).context("cannot put the data into the GPU's memory");
        Ok(Self { inputs: moved(inputs)?, targets: moved(targets)? })
    }

    pub fn count(&self) -> i64 {
        self.targets.size()[0]
    }

    /// Of one example, as a model gets it.
    pub fn shape(&self) -> Vec<i64> {
        match self.inputs.size()[1..] {
            [height, width, channels] => vec![channels, height, width],
            ref features => features.to_vec(),
        }
    }
}

/// What is taken from each feature or channel, and what it is then divided by.
pub struct Scaling {
    pub mean: Tensor,
    pub deviation: Tensor,
}

impl Scaling {
    /// In the type and shape of one example, so that scaling a batch is vectorised.
    fn fitted_to(&self, inputs: &Tensor) -> Self {
        // A float can't hold every such value, and may lose all that tells two apart.
        let is_wide = matches!(inputs.kind(), Kind::Double | Kind::Int | Kind::Int64);
        let kind = if is_wide { Kind::Double } else { Kind::Float };
        let fit = |values: &Tensor| {
            values.to_device_(inputs.device(), kind, false, false).expand(&inputs.size()[1..], false).contiguous()
        };
        Self { mean: fit(&self.mean), deviation: fit(&self.deviation) }
    }
}

/// Some of a file's examples, which it shares with the other splits.
pub struct Split {
    examples: Examples,
    rows: Tensor,
    scaling: Scaling,
}

impl Split {
    pub fn new(inputs: &Tensor, targets: &Tensor, rows: Tensor, scaling: &Scaling) -> Self {
        let examples = Examples { inputs: inputs.shallow_clone(), targets: targets.shallow_clone() };
        Self { examples, rows, scaling: scaling.fitted_to(inputs) }
    }

    pub fn first(&self, count: i64) -> Self {
        Self::new(&self.examples.inputs, &self.examples.targets, self.rows.slice(0, 0, count, 1), &self.scaling)
    }

    pub fn len(&self) -> usize {
        self.rows.numel()
    }

    /// Scaled inputs and their targets.
    ///
    /// An image's channel is last in memory. Convolutions keep that layout, and pooling is several times as fast in it.
    pub fn batch(&self, indices: &Tensor) -> (Tensor, Tensor) {
        let (rows, Scaling { mean, deviation }) = (self.rows.index_select(0, indices), &self.scaling);
        let mut inputs = self.examples.inputs.index_select(0, &rows).to_kind(mean.kind());
        inputs -= mean;
        inputs /= deviation;
        let inputs = inputs.to_kind(Kind::Float);
        let inputs = if inputs.dim() == 4 { inputs.permute([0, 3, 1, 2]) } else { inputs };
        (inputs, self.examples.targets.index_select(0, &rows))
    }
}
