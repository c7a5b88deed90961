//! The loss and the metrics of a classifier and of a regression.

use std::{io, path::Path};

use cultivar_trainer::{Evaluation, Params, Result, Task};
use tch::{Kind, Reduction, Tensor};

use crate::{
    data::{Dataset, Split},
    model::Model,
};

/// PyTorch's default, which no label is.
const IGNORED_LABEL: i64 = -100;

pub enum Criterion {
    CrossEntropy {
        label_smoothing: f64,
    },
    /// The model works in standardised targets. A `unit` is what 1 means there, for each target.
    SquaredError {
        units: Tensor,
    },
}

impl Criterion {
    pub fn read(params: &mut Params, data: &Dataset) -> Result<Self> {
        let Some(units) = &data.target_units else {
            return Ok(Self::CrossEntropy { label_smoothing: params.fraction("label_smoothing")?.unwrap_or(0.0) });
        };
        params.get("label_smoothing", "0 for a regression", |smoothing: &f64| *smoothing == 0.0)?;
        // bfloat16 has under three digits, which would be a floor under every error.
        params.set_default("precision", "float32");
        Ok(Self::SquaredError { units: units.shallow_clone() })
    }
}

pub struct Supervised {
    pub model: Box<dyn Model>,
    pub criterion: Criterion,
    pub data: Dataset,
}

impl Supervised {
    fn predict(&self, split: &Split, indices: &Tensor, training: bool) -> (Tensor, Tensor) {
        let (inputs, targets) = split.batch(indices);
        (self.model.forward(&inputs, training), targets)
    }

    /// The validation loss is never smoothed, so that trials can be compared by it.
    fn evaluate_classes(&self, evaluation: &mut Evaluation) -> Result<()> {
        let Dataset { validation, test, .. } = &self.data;
        evaluation.means(["accuracy", "loss"], validation.len(), |indices| {
            let (logits, labels) = self.predict(validation, indices, false);
            [accuracy(&logits, &labels), logits.cross_entropy_for_logits(&labels)]
        })?;
        let Some(test) = test else { return Ok(()) };
        evaluation.means(["test_accuracy"], test.len(), |indices| {
            let (logits, labels) = self.predict(test, indices, false);
            [accuracy(&logits, &labels)]
        })
    }

    fn evaluate_errors(&self, evaluation: &mut Evaluation, units: &Tensor) -> Result<()> {
        let Dataset { train_sample, validation, test, .. } = &self.data;
        let others = test.iter().map(|test| ("test_", test));
        for (prefix, split) in [("", validation), ("train_", train_sample)].into_iter().chain(others) {
            let [mae, rmse, worst, loss] = ["mae", "rmse", "max_error", "loss"].map(|name| format!("{prefix}{name}"));
            // That one is the loss of the batches, as they were trained on.
            let train_loss = evaluation.get(&loss);
            evaluation.means_and_maxima([&mae, &rmse, &loss], [&worst], split.len(), |indices| {
                let (outputs, targets) = self.predict(split, indices, false);
                let scaled = outputs.to_kind(Kind::Double) - targets;
                let errors = (&scaled * units).abs();
                ([errors.mean(None), errors.square().mean(None), scaled.square().mean(None)], [errors.max()])
            })?;
            evaluation.record(&rmse, evaluation.get(&rmse).map_or(f64::NAN, f64::sqrt));
            if let Some(value) = train_loss {
                evaluation.record(&loss, value);
            }
        }
        Ok(())
    }
}

impl Task for Supervised {
    fn examples(&self) -> usize {
        self.data.train.len()
    }

    fn loss(&self, indices: &Tensor) -> Tensor {
        let (outputs, targets) = self.predict(&self.data.train, indices, true);
        match self.criterion {
            Criterion::CrossEntropy { label_smoothing: 0.0 } => outputs.cross_entropy_for_logits(&targets),
            Criterion::CrossEntropy { label_smoothing } => {
                outputs.cross_entropy_loss(&targets, None::<Tensor>, Reduction::Mean, IGNORED_LABEL, label_smoothing)
            }
            Criterion::SquaredError { .. } => outputs.mse_loss(&targets, Reduction::Mean),
        }
    }

    fn evaluate(&self, evaluation: &mut Evaluation) -> Result<()> {
        match &self.criterion {
            Criterion::CrossEntropy { .. } => self.evaluate_classes(evaluation),
            Criterion::SquaredError { units } => self.evaluate_errors(evaluation, units),
        }
    }

    fn fewest_in_batch(&self) -> usize {
        self.model.fewest_in_batch()
    }

    fn write_beside_checkpoint(&self, dir: &Path) -> io::Result<()> {
        self.data.preprocessing.as_ref().map_or(Ok(()), |it| it.write(dir))
    }

    fn check_checkpoint(&self, dir: &Path) -> io::Result<()> {
        self.data.preprocessing.as_ref().map_or(Ok(()), |it| it.check_split_of(dir))
    }
}

/// In double precision, so that 0.8852 is not reported as 0.88520002.
fn accuracy(logits: &Tensor, labels: &Tensor) -> Tensor {
    logits.argmax(-1, false).eq_tensor(labels).mean(Kind::Double)
}
