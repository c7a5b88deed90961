//! A residual network with batch norm (He et al. 2016): of convolutions on images, and of linear layers on vectors.

use tch::{Tensor, nn};

use super::{
    Model,
    layers::{Convolution, Head, HeadDesign},
};

pub struct Design {
    pub shape: Vec<i64>,
    /// Each stage's channels, or its width. All but the first begin by halving the image.
    pub stages: Vec<i64>,
    /// In each stage.
    pub blocks: u8,
    /// For each block.
    pub dropouts: Vec<f64>,
    pub head: HeadDesign,
}

impl Design {
    pub fn build(self, path: &nn::Path) -> Network {
        let is_image = self.shape.len() > 1;
        let unit = |path, sizes, side, stride| Unit::new(&path, sizes, is_image.then_some((side, stride)));
        let mut width = self.stages[0];
        let stem = unit(path / "stem", [self.shape[0], width], 3, 1);
        let places = self.stages.iter().enumerate().flat_map(|stage| (0..self.blocks).map(move |block| (stage, block)));
        let mut blocks = Vec::new();
        for (((stage, &next), block), dropout) in places.zip(self.dropouts) {
            let path = path / "stages" / stage / block;
            let stride = if is_image && stage > 0 && block == 0 { 2 } else { 1 };
            blocks.push(Block {
                first: unit(&path / "first", [width, next], 3, stride),
                second: unit(&path / "second", [next, next], 3, 1),
                shortcut: (stride > 1 || width != next).then(|| unit(&path / "shortcut", [width, next], 1, stride)),
                dropout,
            });
            width = next;
        }
        Network { stem, blocks, head: self.head.build(path, width) }
    }
}

enum Layer {
    Convolution(Convolution),
    Linear(nn::Linear),
}

/// A layer and its batch norm, named as in a `Sequential`.
struct Unit(Layer, nn::BatchNorm);

impl Unit {
    /// `kernel` is a convolution's side and stride.
    fn new(path: &nn::Path, sizes @ [before, after]: [i64; 2], kernel: Option<(i64, i64)>) -> Self {
        // tch would draw the scales at random.
        let norm = nn::BatchNormConfig { ws_init: nn::Init::Const(1.0), ..nn::BatchNormConfig::default() };
        if let Some((side, stride)) = kernel {
            let layer = Convolution::new(path / 0, sizes, side, stride, false);
            return Self(Layer::Convolution(layer), nn::batch_norm2d(path / 1, after, norm));
        }
        let layer =
            nn::linear(path / 0, before, after, nn::LinearConfig { bias: false, ..nn::LinearConfig::default() });
        Self(Layer::Linear(layer), nn::batch_norm1d(path / 1, after, norm))
    }

    fn apply(&self, x: &Tensor, training: bool) -> Tensor {
        let x = match &self.0 {
            Layer::Convolution(layer) => layer.apply(x),
            Layer::Linear(layer) => cultivar_trainer::linear(x, layer),
        };
        x.apply_t(&self.1, training)
    }
}

struct Block {
    first: Unit,
    second: Unit,
    shortcut: Option<Unit>,
    dropout: f64,
}

pub struct Network {
    stem: Unit,
    blocks: Vec<Block>,
    head: Head,
}

impl Model for Network {
    fn forward(&self, inputs: &Tensor, training: bool) -> Tensor {
        let activation = self.head.activation;
        let mut x = activation.apply(self.stem.apply(inputs, training));
        for Block { first, second, shortcut, dropout } in &self.blocks {
            let inner = activation.apply(first.apply(&x, training)).dropout(*dropout, training);
            let mut sum = second.apply(&inner, training);
            sum += shortcut.as_ref().map(|unit| unit.apply(&x, training)).as_ref().unwrap_or(&x);
            x = activation.apply(sum);
        }
        if x.dim() > 2 {
            // In the order of memory, so that the gradient comes back with its channel last too.
            x = x.permute([0, 2, 3, 1]).mean_dim([1, 2].as_slice(), false, None);
        }
        self.head.forward(x, training)
    }

    fn fewest_in_batch(&self) -> usize {
        2
    }
}
