//! The user's file: the parameters that say how to read it, and its division into training, validation and test.

use std::{
    fs,
    path::{self, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail, ensure};
use cultivar_trainer::{Params, Sampler, Shard};
use serde::Deserialize;
use serde_json::Value;
use tch::{Device, Kind, Tensor};

use super::{
    Dataset, Limits,
    arrays::{self, Layout},
    contents::{Contents, Places},
    csv,
    npz::Npz,
    parquet,
    preprocessing::{self, Outputs, Preprocessing, SplitId},
    safetensors::Safetensors,
    split::{Examples, Split},
    table::Columns,
    targets::{self, Problem},
};
use crate::input::Input;

#[derive(PartialEq)]
enum Format {
    Npz(Option<Layout>),
    Safetensors(Option<Layout>),
    Csv(Columns, csv::Dialect),
    Parquet(Columns),
}

/// All that the contents depend on.
#[derive(PartialEq)]
pub struct Source {
    path: PathBuf,
    version: (u64, SystemTime),
    format: Format,
    problem: Option<Problem>,
    categorical: Vec<String>,
}

impl Source {
    pub fn read(params: &mut Params) -> Result<Option<Self>> {
        let Some(path) = params.get::<PathBuf>("data", "the path of a file", |_| true)? else { return Ok(None) };
        let about = fs::metadata(&path).and_then(|about| Ok((about.len(), about.modified()?)));
        let version =
            about.with_context(|| format!("cannot read {}", path::absolute(&path).unwrap_or_default().display()))?;
        let categorical = names(params, "categorical")?;
        let columns = |params: &mut Params| {
            let targets = Some(names(params, "target")?).filter(|names| !names.is_empty());
            let targets = targets.unwrap_or_else(|| vec!["target".into()]);
            anyhow::Ok(Columns { targets, categorical: categorical.clone(), ignored: names(params, "ignore")? })
        };
        let layout = |params: &mut Params| {
            ensure!(categorical.iter().all(|name| name == "y"), "of a file of arrays, \"categorical\" can name only y");
            Ok(params.get("layout", "nchw, nhwc or sequence", |_| true)?)
        };
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match &*extension {
            "npz" => Format::Npz(layout(params)?),
            "safetensors" => Format::Safetensors(layout(params)?),
            "parquet" | "pq" => Format::Parquet(columns(params)?),
            "csv" | "tsv" => {
                let delimiter = params.get("delimiter", "one ASCII character", char::is_ascii)?;
                let delimiter = delimiter.unwrap_or(if extension == "tsv" { '\t' } else { ',' }).try_into()?;
                let keeps_na = params.get("keep_na", "true or false", |_| true)?.unwrap_or(false);
                Format::Csv(columns(params)?, csv::Dialect { delimiter, keeps_na })
            }
            _ => bail!("{} must end in .npz, .safetensors, .csv, .tsv or .parquet", path.display()),
        };
        let problem = params.get("task", "classification or regression", |_| true)?;
        Ok(Some(Self { path, version, format, problem, categorical }))
    }

    fn contents(&self) -> Result<Contents> {
        match &self.format {
            Format::Npz(layout) => arrays::read(&mut Npz::open(&self.path)?, *layout),
            Format::Safetensors(layout) => arrays::read(&mut Safetensors::open(&self.path)?, *layout),
            Format::Csv(columns, dialect) => csv::read(&self.path, *dialect, columns),
            Format::Parquet(columns) => parquet::read(&self.path, columns),
        }
    }
}

/// One name, or a list. A column may be called 2024, which reaches us as a number.
fn names(params: &mut Params, parameter: &str) -> Result<Vec<String>> {
    let each = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let are_names = |value: &Value| each(value).iter().all(|name| name.is_string() || name.is_number());
    let names = params.get(parameter, "a column's name, or a list of them", are_names)?;
    Ok(names.iter().flat_map(each).map(|name| name.as_str().map_or_else(|| name.to_string(), Into::into)).collect())
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ScalingMethod {
    Standard,
    None,
}

pub struct File {
    input: Input,
    train: Examples,
    validation: Option<Examples>,
    test: Option<Examples>,
    features: Vec<String>,
    indicators: i64,
    targets: Vec<String>,
    classes: Option<Vec<Value>>,
}

impl File {
    pub fn read(source: &Source, device: Device) -> Result<Self> {
        let read = || {
            let contents = source.contents()?;
            let (targets, as_names) = match &contents.train.places {
                Places::Array(_) => (Vec::new(), !source.categorical.is_empty()),
                Places::Table { columns, .. } => {
                    (columns.clone(), columns.iter().any(|it| source.categorical.contains(it)))
                }
            };
            let labelled = targets::read(&contents, source.problem, as_names)?;
            let parts = contents.parts().zip(&labelled.values);
            let mut parts = parts.map(|(part, targets)| Examples::on(device, &part.inputs, targets));
            let mut next = |is_there: bool| is_there.then(|| parts.next()).flatten().transpose();
            anyhow::Ok(Self {
                input: Input::of(&source.path)?,
                train: next(true)?.context("it has no examples")?,
                validation: next(contents.validation.is_some())?,
                test: next(contents.test.is_some())?,
                features: contents.features.clone(),
                indicators: contents.indicators,
                targets,
                classes: labelled.classes,
            })
        };
        read().with_context(|| source.path.display().to_string())
    }

    pub fn divide(&self, params: &mut Params, limits: Limits) -> Result<Dataset> {
        // Not the trial's seed: trials can be compared only on the same examples, and a clone keeps its donor's.
        let seed = params.get("split_seed", "a whole number of at least 0", |_| true)?.unwrap_or(0);
        let is_scaled = params.get("scaling", "standard or none", |_| true)? != Some(ScalingMethod::None);
        let total = self.train.count();
        let validation = held_out(params, "validation_fraction", self.validation.is_some(), 0.1, total)?;
        let test = held_out(params, "test_fraction", self.test.is_some(), 0.0, total)?;
        let path = self.input.path.display();
        ensure!(validation > 0 || self.validation.is_some(), "parameter \"validation_fraction\" must be above 0");
        ensure!(validation + test < total, "{path} has {total} rows, which leaves none to train on");

        let order = shuffled(&self.train, seed)?;
        let rows = order.slice(0, validation + test, total, 1).slice(0, 0, limits.train, 1);
        let scaling = |values, unscaled| preprocessing::scaling(values, is_scaled.then_some(&rows), unscaled);
        let inputs = scaling(&self.train.inputs, self.indicators);
        let targets = self.classes.is_none().then(|| scaling(&self.train.targets, 0));
        let split = |examples: &Examples, rows| {
            let scaled =
                targets.as_ref().map(|it| ((&examples.targets - &it.mean) / &it.deviation).to_kind(Kind::Float));
            Split::new(&examples.inputs, scaled.as_ref().unwrap_or(&examples.targets), rows, &inputs)
        };
        let apart = |own: &Option<Examples>, start, count| {
            let (examples, rows) = match own {
                Some(own) => (own, shuffled(own, seed)?),
                None => (&self.train, order.narrow(0, start, count)),
            };
            anyhow::Ok(split(examples, rows).first(limits.eval))
        };

        let outputs = match (&self.classes, &targets) {
            (Some(classes), _) => Outputs::Classes(classes),
            (None, scaling) => Outputs::Quantities(&self.targets, scaling.as_ref().context("a regression is scaled")?),
        };
        let id = SplitId { checksum: self.input.checksum.clone(), seed, validation_rows: validation, test_rows: test };
        let train = split(&self.train, rows.shallow_clone());
        let dataset = Dataset {
            train_sample: train.first(limits.eval),
            train,
            validation: apart(&self.validation, 0, validation)?,
            test: Some(apart(&self.test, validation, test)?).filter(|test| test.len() > 0),
            shape: self.train.shape(),
            outputs: outputs.count(),
            target_units: targets.as_ref().map(|scaling| scaling.deviation.shallow_clone()),
            input: Some(self.input.clone()),
            preprocessing: Some(Preprocessing::new(&self.features, &inputs, &outputs, id)?),
        };
        eprintln!(
            "{path}: {outputs}, from inputs of shape {:?}; {} examples for training, {} for validation and {} for the test",
            dataset.shape,
            dataset.train.len(),
            dataset.validation.len(),
            dataset.test.as_ref().map_or(0, Split::len),
        );
        Ok(dataset)
    }
}

/// How many rows a fraction sets aside: at least one, unless it is 0.
#[expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, reason = "a share of the rows")]
fn held_out(params: &mut Params, name: &str, file_has_own: bool, default: f64, total: i64) -> Result<i64> {
    if file_has_own {
        params.get(name, "left out, as the file has such arrays of its own", |_: &Value| false)?;
        return Ok(0);
    }
    let fraction = params.fraction(name)?.unwrap_or(default);
    Ok(((fraction * total as f64).round() as i64).max((fraction > 0.0).into()))
}

/// Shuffled, so that the first so many are a fair sample of a sorted file.
fn shuffled(examples: &Examples, seed: u64) -> Result<Tensor> {
    // No trial gets to this epoch, so none has an order that follows from the split's.
    let sampler = Sampler::new(examples.count().try_into()?, seed, u64::MAX, Shard { rank: 0, world_size: 1 });
    Ok(Tensor::from_slice(sampler.order()).f_to_device(examples.inputs.device())?)
}
