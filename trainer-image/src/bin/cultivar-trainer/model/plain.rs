//! The MLP, and the convnet, which is an MLP with convolutions in front.

use cultivar_trainer::max_pool_2x2;
use tch::{Tensor, nn};

use super::{
    Model,
    layers::{Convolution, Head, HeadDesign},
};

pub struct Design {
    pub shape: Vec<i64>,
    pub channels: Vec<i64>,
    pub head: HeadDesign,
}

impl Design {
    /// The convolutions have the names of a `ModuleList` called `conv`.
    pub fn build(self, path: &nn::Path) -> Network {
        let mut shape = self.shape;
        let mut conv = Vec::new();
        for (index, channels) in self.channels.into_iter().enumerate() {
            conv.push(Convolution::new(path / "conv" / index, [shape[0], channels], 3, 1, true));
            shape = vec![channels, shape[1] / 2, shape[2] / 2];
        }
        Network { conv, head: self.head.build(path, shape.iter().product()) }
    }
}

pub struct Network {
    conv: Vec<Convolution>,
    head: Head,
}

impl Model for Network {
    fn forward(&self, inputs: &Tensor, training: bool) -> Tensor {
        let Some((first, others)) = self.conv.split_first() else {
            return self.head.forward(inputs.flatten(1, -1), training);
        };
        let mut x = max_pool_2x2(&first.apply(inputs));
        for conv in others {
            x = max_pool_2x2(&conv.apply(&self.head.activation.apply(x)));
        }
        // Flattening changes the layout. Between two layouts, the activation's backward pass is not vectorised.
        self.head.forward(self.head.activation.apply(x.flatten(1, -1)), training)
    }
}
