//! A whole trainer for a model of your own: it tells two spirals apart.
//!
//! Alone: `cargo run -p cultivar-trainer --example spirals -- width=64 lr=0.01`. In an Experiment the same program is
//! distributed, checkpointed, interrupted and cloned.

use cultivar_trainer::{
    Evaluation, Result, Task,
    tch::{Device, Kind, Tensor, nn},
};

const TRAIN: u16 = 4000;
const VALIDATION: u16 = 1000;

struct Spirals {
    network: nn::Sequential,
    points: Tensor,
    labels: Tensor,
}

impl Spirals {
    fn logits_and_labels(&self, indices: &Tensor) -> (Tensor, Tensor) {
        (self.points.index_select(0, indices).apply(&self.network), self.labels.index_select(0, indices))
    }
}

impl Task for Spirals {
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
fn spirals(device: Device) -> (Tensor, Tensor) {
    let index = Tensor::arange(i64::from(TRAIN + VALIDATION), (Kind::Float, device));
    let labels = index.remainder(2).to_kind(Kind::Int64);
    let radius = (index * 0.618).frac() * 3.0 + 0.2;
    let angle = &radius * 2.0 + &labels * std::f64::consts::PI;
    (Tensor::stack(&[&radius * angle.cos(), &radius * angle.sin()], 1), labels)
}

fn main() {
    cultivar_trainer::run(|mut session| {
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
            let (points, labels) = spirals(path.device());
            Spirals { network, points, labels }
        })
    })
}
