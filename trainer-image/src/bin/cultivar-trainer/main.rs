//! Trains an MLP or a convnet on Fashion-MNIST.

mod data;
mod network;

use cultivar_trainer::{Evaluation, Kept, Result, Task};
use tch::{Kind, Tensor};

use crate::{
    data::Dataset,
    network::{Architecture, Network},
};

fn main() {
    let mut files = Kept::default();
    cultivar_trainer::run(|mut session| -> anyhow::Result<()> {
        let architecture = Architecture::read(&mut session.params)?;
        let device = session.device();
        let data = Dataset::load(&mut session.params, device, &mut files)?;
        Ok(session.fit(|path| Classifier { network: architecture.build(path), data })?)
    })
}

struct Classifier {
    network: Network,
    data: Dataset,
}

impl Task for Classifier {
    fn examples(&self) -> usize {
        self.data.train.len()
    }

    fn loss(&self, indices: &Tensor) -> Tensor {
        let (images, labels) = self.data.train.batch(indices);
        self.network.logits(&images, true).cross_entropy_for_logits(&labels)
    }

    fn evaluate(&self, evaluation: &mut Evaluation) -> Result<()> {
        let Dataset { validation, test, .. } = &self.data;
        evaluation.means(["accuracy", "loss"], validation.len(), |indices| {
            let (images, labels) = validation.batch(indices);
            let logits = self.network.logits(&images, false);
            [accuracy(&logits, &labels), logits.cross_entropy_for_logits(&labels)]
        })?;
        evaluation.means(["test_accuracy"], test.len(), |indices| {
            let (images, labels) = test.batch(indices);
            [accuracy(&self.network.logits(&images, false), &labels)]
        })
    }
}

/// In double precision, so that 0.8852 is not reported as 0.88520002.
fn accuracy(logits: &Tensor, labels: &Tensor) -> Tensor {
    logits.argmax(-1, false).eq_tensor(labels).mean(Kind::Double)
}
