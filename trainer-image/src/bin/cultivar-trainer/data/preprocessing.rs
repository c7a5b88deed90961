//! Scaling, and `preprocessing.json`: all that it takes to use a checkpoint's model on new data.

use std::{fmt, fs, io, path::Path};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tch::{Kind, Tensor};

use super::{
    contents::{listed, signed},
    memory::CHUNK,
    split::Scaling,
};

const FILE: &str = "preprocessing.json";
/// A deviation that is this small beside the mean is the rounding of a constant.
const ROUNDING: f64 = 1e-14;

/// The mean and standard deviation of each feature or channel, over these rows alone.
///
/// Without rows it changes nothing, and nor does it for the last `unscaled` features.
#[expect(clippy::cast_precision_loss, reason = "counts of values are far below 2^53")]
pub fn scaling(values: &Tensor, rows: Option<&Tensor>, unscaled: i64) -> Scaling {
    let shape = values.size();
    let width = shape[shape.len() - 1];
    let zeros = Tensor::zeros(width, (Kind::Double, values.device()));
    let Some(rows) = rows else { return Scaling { deviation: &zeros + 1.0, mean: zeros } };
    let each = signed(values.numel()) / shape[0];
    let mean_of = |measure: &dyn Fn(Tensor) -> Tensor| {
        let chunks = rows.split((signed(CHUNK) / each).max(1), 0).into_iter();
        let chunks = chunks.map(|rows| values.index_select(0, &rows).to_kind(Kind::Double).view([-1, width]));
        let sum = chunks.fold(zeros.copy(), |sum, chunk| sum + measure(chunk).sum_dim_intlist(0, false, None));
        sum / (signed(rows.numel()) * each / width) as f64
    };
    let mean = mean_of(&|chunk| chunk);
    let deviation = mean_of(&|chunk| (chunk - &mean).square()).sqrt();
    let deviation = deviation.masked_fill(&deviation.le_tensor(&(mean.abs() * ROUNDING)), 1.0);
    let _ = mean.narrow(0, width - unscaled, unscaled).fill_(0.0);
    let _ = deviation.narrow(0, width - unscaled, unscaled).fill_(1.0);
    Scaling { mean, deviation }
}

pub enum Outputs<'a> {
    Classes(&'a [Value]),
    /// With their names, if they are a table's.
    Quantities(&'a [String], &'a Scaling),
}

impl Outputs<'_> {
    pub fn count(&self) -> i64 {
        signed(match self {
            Self::Classes(classes) => classes.len(),
            Self::Quantities(_, scaling) => scaling.mean.numel(),
        })
    }
}

impl fmt::Display for Outputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Classes(classes) => {
                write!(
                    f,
                    "classification into {}",
                    listed(classes.iter().map(|class| fmt::from_fn(move |f| write!(f, "{class}"))))
                )
            }
            Self::Quantities(..) if self.count() == 1 => write!(f, "regression"),
            Self::Quantities(..) => write!(f, "regression of {} targets", self.count()),
        }
    }
}

/// Decides which rows are held out.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SplitId {
    pub checksum: String,
    pub seed: u64,
    pub validation_rows: i64,
    pub test_rows: i64,
}

pub struct Preprocessing {
    text: String,
    split: SplitId,
}

impl Preprocessing {
    pub fn new(features: &[String], inputs: &Scaling, outputs: &Outputs, split: SplitId) -> Result<Self> {
        let describe = |names: &[String], Scaling { mean, deviation }: &Scaling| {
            let mut described =
                json!({"mean": Vec::<f64>::try_from(mean)?, "deviation": Vec::<f64>::try_from(deviation)?});
            if !names.is_empty() {
                described["names"] = json!(names);
            }
            anyhow::Ok(described)
        };
        let mut whole = json!({"inputs": describe(features, inputs)?, "split": split});
        match outputs {
            Outputs::Classes(classes) => whole["classes"] = json!(classes),
            Outputs::Quantities(names, scaling) => whole["targets"] = describe(names, scaling)?,
        }
        Ok(Self { text: whole.to_string(), split })
    }

    pub fn write(&self, dir: &Path) -> io::Result<()> {
        fs::write(dir.join(FILE), &self.text)
    }

    /// A model that has been trained on some of the validation rows would get a score that isn't true.
    pub fn check_split_of(&self, dir: &Path) -> io::Result<()> {
        #[derive(Deserialize)]
        struct Saved {
            split: SplitId,
        }
        let path = dir.join(FILE);
        if !path.exists() {
            return Ok(());
        }
        let Saved { split } = serde_json::from_slice(&fs::read(path)?)?;
        let cause = match split {
            _ if split == self.split => return Ok(()),
            _ if split.checksum == self.split.checksum => {
                "split_seed, validation_fraction or test_fraction has changed"
            }
            _ => "the data file has changed",
        };
        Err(io::Error::other(format!(
            "{cause} since it was saved, so its model may have been trained on today's validation rows. \
             Put back what it was trained with, or start a new run, which may take it as its initialCheckpoint"
        )))
    }
}
