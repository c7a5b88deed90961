//! Which model the parameters ask for.

mod layers;
mod plain;
mod residual;
mod script;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use cultivar_trainer::Params;
use serde::Deserialize;
use tch::{Device, Tensor, nn};

use self::{
    layers::{Activation, Dropout},
    script::Script,
};
use crate::{data::Dataset, input::Input};

const MODELS: &str = "mlp, convnet, resnet or the path of a TorchScript file";
const MAX_STAGES: usize = 8;

pub trait Model {
    /// A row of logits, or of standardised targets, for each example.
    fn forward(&self, inputs: &Tensor, training: bool) -> Tensor;

    fn fewest_in_batch(&self) -> usize {
        1
    }
}

pub enum Architecture {
    Plain(plain::Design),
    Residual(residual::Design),
    Script(Script),
}

impl Architecture {
    /// The file that it comes from.
    pub fn input(&self) -> Option<&Input> {
        match self {
            Self::Script(script) => Some(&script.input),
            Self::Plain(_) | Self::Residual(_) => None,
        }
    }

    pub fn read(params: &mut Params, data: &Dataset, device: Device) -> Result<Self> {
        let is_known = |name: &String| ["mlp", "convnet", "resnet"].contains(&&**name) || name.contains(['.', '/']);
        let model = params.get("model", MODELS, is_known)?.unwrap_or_else(|| "mlp".into());
        if model.contains(['.', '/']) {
            return Ok(Self::Script(Script::load(Path::new(&model), data, device)?));
        }
        let (shape, hidden) = (data.shape.clone(), read_hidden(params)?);
        let channels = match Sizes::read(params, "channels")?.unwrap_or(Sizes::One(16)) {
            Sizes::One(first) => vec![first.into(), 2 * i64::from(first)],
            Sizes::Each(channels) => channels.into_iter().map(i64::from).collect(),
        };
        let blocks = params.get("blocks", "a whole number from 1 to 255", |blocks: &u8| *blocks > 0)?.unwrap_or(1);
        let (activation, dropout) = (Activation::read(params)?, Dropout::read(params)?);
        let at_most = |most: usize| {
            let fits = (1..=most).contains(&channels.len());
            ensure!(
                fits,
                "parameter \"channels\" is {channels:?}, but must list 1 to {most} sizes for inputs of {shape:?}"
            );
            Ok(channels.clone())
        };

        if model == "resnet" {
            let (stages, hidden) = match shape[..] {
                [_] => (hidden.unwrap_or_else(|| vec![DEFAULT_WIDTH]), Vec::new()),
                [_, _] => bail!(
                    "parameter \"model\" is \"resnet\", which takes vectors or images, but the data has sequences"
                ),
                _ => (at_most(MAX_STAGES)?, hidden.unwrap_or_default()),
            };
            ensure!(!stages.is_empty(), "a resnet on vectors needs at least one width in \"hidden\"");
            let mut dropouts =
                dropout.for_each(stages.len() * usize::from(blocks) + hidden.len(), "block and hidden layer")?;
            let head_dropouts = dropouts.split_off(dropouts.len() - hidden.len());
            let head = layers::HeadDesign { hidden, dropouts: head_dropouts, outputs: data.outputs, activation };
            return Ok(Self::Residual(residual::Design { shape, stages, blocks, dropouts, head }));
        }
        let channels = match shape[..] {
            _ if model == "mlp" => Vec::new(),
            // Each convolution is followed by a pooling that halves the image.
            [_, height, width] => at_most(height.min(width).ilog2() as usize)?,
            _ => bail!("parameter \"model\" is \"convnet\", which needs images, but the data has none"),
        };
        let hidden = hidden.unwrap_or_else(|| vec![DEFAULT_WIDTH]);
        let dropouts = dropout.for_each(hidden.len(), "hidden layer")?;
        let head = layers::HeadDesign { hidden, dropouts, outputs: data.outputs, activation };
        Ok(Self::Plain(plain::Design { shape, channels, head }))
    }

    pub fn build(self, path: &nn::Path) -> Box<dyn Model> {
        match self {
            Self::Plain(design) => Box::new(design.build(path)),
            Self::Residual(design) => Box::new(design.build(path)),
            Self::Script(script) => Box::new(script.registered(path)),
        }
    }
}

const DEFAULT_WIDTH: i64 = 128;

/// `None` if neither `hidden` nor `layers` is set.
fn read_hidden(params: &mut Params) -> Result<Option<Vec<i64>>> {
    let layers = params.get("layers", "a whole number from 0 to 255", |_: &u8| true)?;
    Ok(match Sizes::read(params, "hidden")? {
        None => layers.map(|layers| vec![DEFAULT_WIDTH; layers.into()]),
        Some(Sizes::One(width)) => Some(vec![width.into(); layers.unwrap_or(1).into()]),
        Some(Sizes::Each(widths)) => {
            ensure!(layers.is_none(), "parameter \"layers\" needs one width in \"hidden\", not a list");
            Some(widths.into_iter().map(i64::from).collect())
        }
    })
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
