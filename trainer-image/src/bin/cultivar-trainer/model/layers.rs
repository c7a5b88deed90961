//! What the built-in models share: activations, dropout and the fully connected layers at their end.

use anyhow::{Result, ensure};
use cultivar_trainer::{Params, linear};
use serde::Deserialize;
use tch::{Tensor, nn};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    LeakyRelu,
    Gelu,
    Silu,
    Tanh,
}

impl Activation {
    pub fn read(params: &mut Params) -> Result<Self> {
        Ok(params.get("activation", "relu, leaky_relu, gelu, silu or tanh", |_| true)?.unwrap_or(Self::Relu))
    }

    /// In place where that saves work, so no backward pass may need the input.
    pub fn apply(self, mut input: Tensor) -> Tensor {
        match self {
            Self::Relu => input.relu_(),
            Self::LeakyRelu => input.leaky_relu_(),
            Self::Gelu => input.gelu("none"),
            Self::Silu => input.silu(),
            Self::Tanh => input.tanh(),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Dropout {
    All(f64),
    Each(Vec<f64>),
}

impl Dropout {
    pub fn read(params: &mut Params) -> Result<Self> {
        let is_fraction = |rate: &f64| (0.0..=1.0).contains(rate);
        let dropout = params.get("dropout", "a number from 0 to 1, or a list of them", |dropout| match dropout {
            Self::All(rate) => is_fraction(rate),
            Self::Each(rates) => rates.iter().all(is_fraction),
        })?;
        Ok(dropout.unwrap_or(Self::All(0.0)))
    }

    pub fn for_each(self, count: usize, part: &str) -> Result<Vec<f64>> {
        let rates = match self {
            Self::All(rate) => vec![rate; count],
            Self::Each(rates) => rates,
        };
        ensure!(rates.len() == count, "parameter \"dropout\" is {rates:?}, but must list {count}: one for each {part}");
        Ok(rates)
    }
}

pub struct HeadDesign {
    pub hidden: Vec<i64>,
    pub dropouts: Vec<f64>,
    pub outputs: i64,
    pub activation: Activation,
}

impl HeadDesign {
    /// The names are those of a `ModuleList` called `hidden` and a `Linear` called `output`.
    pub fn build(self, path: &nn::Path, mut features: i64) -> Head {
        let mut hidden = Vec::new();
        for (index, (width, dropout)) in self.hidden.into_iter().zip(self.dropouts).enumerate() {
            hidden.push((nn::linear(path / "hidden" / index, features, width, nn::LinearConfig::default()), dropout));
            features = width;
        }
        let output = nn::linear(path / "output", features, self.outputs, nn::LinearConfig::default());
        Head { hidden, output, activation: self.activation }
    }
}

pub struct Head {
    hidden: Vec<(nn::Linear, f64)>,
    output: nn::Linear,
    pub activation: Activation,
}

impl Head {
    pub fn forward(&self, mut x: Tensor, training: bool) -> Tensor {
        for (layer, dropout) in &self.hidden {
            x = self.activation.apply(linear(&x, layer)).dropout(*dropout, training);
        }
        linear(&x, &self.output)
    }
}

/// A convolution that keeps the size of the image, but for its stride.
pub struct Convolution {
    layer: nn::Conv2D,
    stride: i64,
    padding: i64,
    has_two_layouts: bool,
}

impl Convolution {
    pub fn new(path: nn::Path, [depth, channels]: [i64; 2], side: i64, stride: i64, bias: bool) -> Self {
        let layer = nn::conv2d(path, depth, channels, side, nn::ConvConfig { bias, ..nn::ConvConfig::default() });
        Self { layer, stride, padding: side / 2, has_two_layouts: depth == 1 || side == 1 }
    }

    pub fn apply(&self, images: &Tensor) -> Tensor {
        let nn::Conv2D { ws, bs, .. } = &self.layer;
        // With a dimension of 1, the gradient's strides can differ from the weight's though the layout is the
        // same, and the Reducer warns of that. The way back through a reshape makes them alike.
        let weight = if self.has_two_layouts { ws.flatten(0, -1).view_as(ws) } else { ws.shallow_clone() };
        images.conv2d(&weight, bs.as_ref(), self.stride, self.padding, 1, 1)
    }
}
