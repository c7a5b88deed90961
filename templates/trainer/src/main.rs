//! A whole trainer: it tells two spirals apart. Put your own data and model in their place.
//!
//! In an Experiment this program is distributed, checkpointed, interrupted and cloned, on CPUs or GPUs.

use cultivar_trainer::{
    Evaluation, Kept, Result, Task,
    tch::{Device, Kind, Tensor, nn},
};

const TRAIN: u16 = 4000;
const VALIDATION: u16 = 1000;

struct Spirals<'a> {
    network: nn::Sequential,
    points: &'a Tensor,
    labels: &'a Tensor,
}

impl Spirals<'_> {
    fn logits_and_labels(&self, indices: &Tensor) -> (Tensor, Tensor) {
        (self.points.index_select(0, indices).apply(&self.network), self.labels.index_select(0, indices))
    }
}

impl Task for Spirals<'_> {
    fn examples(&self) -> usize {
        TRAIN.into()
    }

    fn loss(&self, indices: &Tensor) -> Tensor {
        let (logits, labels) = self.logits_and_labels(indices);
        logits.cross_entropy_for_logits(&labels)
    }

    fn evaluate(&self, evaluation: &mut Evaluation) -> Result<()> {
        evaluation.means(["accuracy"], VALIDATION.into(), |indices| {
            let (logits, labels) = self.logits_and_labels(&(indices + i64::from(TRAIN)));
            [logits.accuracy_for_logits(&labels)]
        })
    }
}

/// Drawn without the trial's seed, so that every trial and every clone sees the same data.
fn spirals(device: Device) -> Result<(Tensor, Tensor)> {
    let index = Tensor::f_arange(i64::from(TRAIN + VALIDATION), (Kind::Float, device))?;
    let labels = index.remainder(2).to_kind(Kind::Int64);
    let radius = (index * 0.618).frac() * 3.0 + 0.2;
    let angle = &radius * 2.0 + &labels * std::f64::consts::PI;
    Ok((Tensor::stack(&[&radius * angle.cos(), &radius * angle.sin()], 1), labels))
}

fn main() {
    // With `workers.reuse: Process`, the closure runs for many trials, and the data is made for the first only.
    let mut data = Kept::default();
    cultivar_trainer::run(|mut session| {
        let (points, labels) = data.get(session.device(), |device| spirals(*device))?;
        // The library reads `lr`, `batch_size`, `optimizer` and the like by itself.
        let width = session.params.count("width")?.unwrap_or(64);
        session.fit(|path| {
            let linear =
                |index, inputs, outputs| nn::linear(path / index, inputs, outputs, nn::LinearConfig::default());
            let network = nn::seq()
                .add(linear(0, 2, width))
                .add_fn(Tensor::relu)
                .add(linear(2, width, width))
                .add_fn(Tensor::relu)
                .add(linear(4, width, 2));
            Spirals { network, points, labels }
        })
    })
}
