//! The two models. A convnet is an MLP with convolutions in front.

use anyhow::{Result, ensure};
use cultivar_trainer::{Params, max_pool_2x2};
use serde::Deserialize;
use tch::{Tensor, nn};

use crate::data::{CLASSES, SIDE};

/// Each convolution is followed by a pooling that halves the image.
const MAX_CONVOLUTIONS: usize = SIDE.ilog2() as usize;
const PADDING: i64 = 1;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Model {
    Mlp,
    Convnet,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    Relu,
    Gelu,
    Silu,
    Tanh,
}

impl Activation {
    fn apply(self, input: &Tensor) -> Tensor {
        match self {
            Self::Relu => input.relu(),
            Self::Gelu => input.gelu("none"),
            Self::Silu => input.silu(),
            Self::Tanh => input.tanh(),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Sizes {
    One(u16),
    Each(Vec<u16>),
}

impl Sizes {
    fn read(params: &mut Params, name: &str) -> Result<Option<Self>> {
        Ok(params.get(name, "a whole number from 1 to 65535, or a list of them", |sizes| match sizes {
            Self::One(size) => *size > 0,
            Self::Each(sizes) => !sizes.contains(&0),
        })?)
    }
}

pub struct Architecture {
    channels: Vec<i64>,
    hidden: Vec<i64>,
    activation: Activation,
    dropout: f64,
}

impl Architecture {
    pub fn read(params: &mut Params) -> Result<Self> {
        let model = params.get("model", "mlp or convnet", |_| true)?.unwrap_or(Model::Mlp);
        let layers = params.get("layers", "a whole number from 0 to 255", |_: &u8| true)?;
        let hidden = match Sizes::read(params, "hidden")?.unwrap_or(Sizes::One(128)) {
            Sizes::One(width) => vec![width.into(); layers.unwrap_or(1).into()],
            Sizes::Each(widths) => {
                ensure!(layers.is_none(), "parameter \"layers\" needs one width in \"hidden\", not a list");
                widths.into_iter().map(i64::from).collect()
            }
        };
        let channels = match (model, Sizes::read(params, "channels")?.unwrap_or(Sizes::One(16))) {
            (Model::Mlp, _) => Vec::new(),
            (Model::Convnet, Sizes::One(first)) => vec![first.into(), 2 * i64::from(first)],
            (Model::Convnet, Sizes::Each(channels)) => {
                let fits = (1..=MAX_CONVOLUTIONS).contains(&channels.len());
                ensure!(fits, "parameter \"channels\" is {channels:?}, but must list 1 to {MAX_CONVOLUTIONS} sizes");
                channels.into_iter().map(i64::from).collect()
            }
        };
        Ok(Self {
            channels,
            hidden,
            activation: params.get("activation", "relu, gelu, silu or tanh", |_| true)?.unwrap_or(Activation::Relu),
            dropout: params.fraction("dropout")?.unwrap_or(0.0),
        })
    }

    /// The names are those of an `nn.Module` with the `ModuleList`s `conv` and `hidden`, and the `Linear` `output`.
    pub fn build(&self, path: &nn::Path) -> Network {
        let (mut depth, mut side) = (1, SIDE);
        let mut conv = Vec::new();
        for (index, &channels) in self.channels.iter().enumerate() {
            let config = nn::ConvConfig { padding: PADDING, ..nn::ConvConfig::default() };
            conv.push(nn::conv2d(path / "conv" / index, depth, channels, 3, config));
            (depth, side) = (channels, side / 2);
        }
        let mut features = depth * side * side;
        let mut hidden = Vec::new();
        for (index, &width) in self.hidden.iter().enumerate() {
            hidden.push(nn::linear(path / "hidden" / index, features, width, nn::LinearConfig::default()));
            features = width;
        }
        let output = nn::linear(path / "output", features, CLASSES, nn::LinearConfig::default());
        Network { conv, hidden, output, activation: self.activation, dropout: self.dropout }
    }
}

pub struct Network {
    conv: Vec<nn::Conv2D>,
    hidden: Vec<nn::Linear>,
    output: nn::Linear,
    activation: Activation,
    dropout: f64,
}

impl Network {
    pub fn logits(&self, images: &Tensor, training: bool) -> Tensor {
        let mut x = images.shallow_clone();
        if let Some((first, others)) = self.conv.split_first() {
            // With one input channel, the gradient's strides can differ from the weight's though the layout is the
            // same, and the Reducer warns of that. The way back through a reshape makes them alike.
            let weight = first.ws.flatten(0, -1).view_as(&first.ws);
            x = max_pool_2x2(&x.conv2d(&weight, first.bs.as_ref(), 1, PADDING, 1, 1));
            for conv in others {
                x = max_pool_2x2(&self.activation.apply(&x).apply(conv));
            }
            // Flattening changes the layout. Between two layouts, the activation's backward pass is not vectorised.
            x = self.activation.apply(&x.flatten(1, -1));
        }
        x = x.flatten(1, -1);
        for layer in &self.hidden {
            x = self.activation.apply(&x.apply(layer)).dropout(self.dropout, training);
        }
        x.apply(&self.output)
    }
}
