//! The examples to train on and to measure with.
//!
//! ```text
//! arrays (npz, safetensors) ─┬─> Contents ─> targets ─> File, kept between trials ─> split, scaled: Dataset
//! table (csv, parquet) ──────┘                 fashion ─┘
//! ```

mod arrays;
mod contents;
mod csv;
mod fashion;
mod file;
mod memory;
mod npz;
mod parquet;
mod preprocessing;
mod safetensors;
mod split;
mod table;
mod targets;

use std::path::PathBuf;

use anyhow::Result;
use cultivar_trainer::{Kept, Params};
use tch::{Device, Tensor};

pub use self::split::Split;
use self::{
    file::{File, Source},
    preprocessing::Preprocessing,
};
use crate::input::Input;

#[derive(Default)]
pub struct Files {
    fashion: Kept<(PathBuf, Device), [split::Examples; 2]>,
    own: Kept<(Source, Device), File>,
}

pub struct Dataset {
    pub train: Split,
    /// As much of it as is evaluated.
    pub train_sample: Split,
    pub validation: Split,
    pub test: Option<Split>,
    /// Of one example: its features, or its channels, height and width.
    pub shape: Vec<i64>,
    /// How many classes, or targets.
    pub outputs: i64,
    /// For a regression, what each target has been divided by.
    pub target_units: Option<Tensor>,
    /// For the user's own data.
    pub preprocessing: Option<Preprocessing>,
    pub input: Option<Input>,
}

/// How many examples are used at most.
#[derive(Clone, Copy)]
struct Limits {
    train: i64,
    eval: i64,
}

impl Dataset {
    pub fn load(params: &mut Params, device: Device, files: &mut Files) -> Result<Self> {
        let limits = Limits {
            train: params.count("train_examples")?.unwrap_or(i64::MAX),
            eval: params.count("eval_examples")?.unwrap_or(i64::MAX),
        };
        let Some(source) = Source::read(params)? else {
            return fashion::load(params, limits, device, &mut files.fashion);
        };
        files.own.get((source, device), |(source, _)| File::read(source, device))?.divide(params, limits)
    }
}
