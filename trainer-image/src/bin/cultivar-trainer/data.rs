//! Fashion-MNIST, from IDX files that may be gzipped.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use cultivar_trainer::{Kept, Params};
use flate2::read::GzDecoder;
use tch::{Device, Kind, Tensor};

pub const SIDE: i64 = 28;
pub const CLASSES: i64 = 10;

const DEBIAN_FOLDER: &str = "/usr/share/datasets/fashion-mnist";
/// The last twelfth of the training file, 5,000 images, is for validation.
const VALIDATION_SHARE: i64 = 12;
const PIXEL_MEAN: f64 = 73.0;
const PIXEL_DEVIATION: f64 = 90.0;

pub struct Dataset {
    pub train: Split,
    pub validation: Split,
    pub test: Split,
}

impl Dataset {
    pub fn load(params: &mut Params, device: Device, files: &mut Kept<(PathBuf, Device), [Split; 2]>) -> Result<Self> {
        let folder: PathBuf = params.get("data_dir", "a folder", |_| true)?.unwrap_or_else(|| DEBIAN_FOLDER.into());
        let train_limit = params.count("train_examples")?.unwrap_or(i64::MAX);
        let eval_limit = params.count("eval_examples")?.unwrap_or(i64::MAX);

        let [all, test] = files.get((folder.clone(), device), |_| {
            anyhow::Ok([Split::read(&folder, "train", device)?, Split::read(&folder, "t10k", device)?])
        })?;
        let total = all.labels.size1()?;
        ensure!(total >= VALIDATION_SHARE, "{} has too few training images: {total}", folder.display());
        let cut = total - total / VALIDATION_SHARE;
        Ok(Self {
            train: all.slice(0, cut.min(train_limit)),
            validation: all.slice(cut, cut.saturating_add(eval_limit)),
            test: test.slice(0, eval_limit),
        })
    }
}

pub struct Split {
    /// Bytes, a quarter of the size of floats. Each batch is converted as it is drawn.
    images: Tensor,
    labels: Tensor,
}

impl Split {
    fn read(folder: &Path, name: &str, device: Device) -> Result<Self> {
        let images = read_idx(&folder.join(format!("{name}-images-idx3-ubyte")))?;
        let labels = read_idx(&folder.join(format!("{name}-labels-idx1-ubyte")))?.to_kind(Kind::Int64);
        let (shape, count) = (images.size(), labels.size1()?);
        let files = format!("the {name} files in {}", folder.display());
        ensure!(shape == [count, SIDE, SIDE], "{files} hold {count} labels, but images of shape {shape:?}");
        ensure!(count > 0 && labels.max().int64_value(&[]) < CLASSES, "{files} must hold labels below {CLASSES}");
        Ok(Self { images: images.unsqueeze(3).f_to_device(device)?, labels: labels.f_to_device(device)? })
    }

    fn slice(&self, start: i64, end: i64) -> Self {
        Self { images: self.images.slice(0, start, end, 1), labels: self.labels.slice(0, start, end, 1) }
    }

    pub fn len(&self) -> usize {
        self.labels.numel()
    }

    /// Standardised images and their labels.
    ///
    /// The channel is last in memory. Convolutions keep that layout, and pooling is several times as fast in it.
    pub fn batch(&self, indices: &Tensor) -> (Tensor, Tensor) {
        let mut images = self.images.index_select(0, indices).to_kind(Kind::Float);
        images -= PIXEL_MEAN;
        images /= PIXEL_DEVIATION;
        (images.permute([0, 3, 1, 2]), self.labels.index_select(0, indices))
    }
}

fn read_idx(path: &Path) -> Result<Tensor> {
    let bytes = read_plain_or_gzipped(path).with_context(|| {
        format!("cannot read {} or its .gz; install dataset-fashion-mnist or set data_dir", path.display())
    })?;
    parse_idx(&bytes).with_context(|| format!("{} is not a whole IDX file of bytes", path.display()))
}

fn read_plain_or_gzipped(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut bytes = Vec::new();
            GzDecoder::new(File::open(path.with_extension("gz"))?).read_to_end(&mut bytes)?;
            Ok(bytes)
        }
        outcome => outcome,
    }
}

/// Two zero bytes, the element type, the number of dimensions, each dimension as a big-endian `u32`, the elements.
fn parse_idx(bytes: &[u8]) -> Option<Tensor> {
    let (&dimensions, rest) = bytes.strip_prefix(&[0, 0, 8])?.split_first()?;
    let (header, elements) = rest.split_at_checked(4 * usize::from(dimensions))?;
    let shape: Vec<i64> = header.as_chunks().0.iter().map(|size| u32::from_be_bytes(*size).into()).collect();
    Tensor::from_slice(elements).f_view(shape.as_slice()).ok()
}
