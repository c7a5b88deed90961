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

use super::{
    Dataset, Limits,
    split::{Examples, Scaling, Split},
};

const SIDE: i64 = 28;
const CLASSES: i64 = 10;
const DEBIAN_FOLDER: &str = "/usr/share/datasets/fashion-mnist";
/// The last twelfth of the training file, 5,000 images, is for validation.
const VALIDATION_SHARE: i64 = 12;
const PIXEL_MEAN: f64 = 73.0;
const PIXEL_DEVIATION: f64 = 90.0;

pub fn load(
    params: &mut Params,
    limits: Limits,
    device: Device,
    files: &mut Kept<(PathBuf, Device), [Examples; 2]>,
) -> Result<Dataset> {
    let folder: PathBuf = params.get("data_dir", "a folder", |_| true)?.unwrap_or_else(|| DEBIAN_FOLDER.into());
    let [all, test] = files.get((folder.clone(), device), |_| {
        anyhow::Ok([read(&folder, "train", device)?, read(&folder, "t10k", device)?])
    })?;
    let total = all.count();
    ensure!(total >= VALIDATION_SHARE, "{} has too few training images: {total}", folder.display());
    let cut = total - total / VALIDATION_SHARE;
    let scaling = Scaling { mean: PIXEL_MEAN.into(), deviation: PIXEL_DEVIATION.into() };
    let split = |examples: &Examples, start, end| {
        Split::new(
            &examples.inputs,
            &examples.targets,
            Tensor::arange_start(start, end, (Kind::Int64, device)),
            &scaling,
        )
    };
    let train = split(all, 0, cut.min(limits.train));
    Ok(Dataset {
        train_sample: train.first(limits.eval),
        train,
        validation: split(all, cut, total).first(limits.eval),
        test: Some(split(test, 0, test.count()).first(limits.eval)),
        shape: all.shape(),
        outputs: CLASSES,
        target_units: None,
        preprocessing: None,
        input: None,
    })
}

fn read(folder: &Path, name: &str, device: Device) -> Result<Examples> {
    let images = read_idx(&folder.join(format!("{name}-images-idx3-ubyte")))?;
    let labels = read_idx(&folder.join(format!("{name}-labels-idx1-ubyte")))?.to_kind(Kind::Int64);
    let (shape, count) = (images.size(), labels.size1()?);
    let files = format!("the {name} files in {}", folder.display());
    ensure!(shape == [count, SIDE, SIDE], "{files} hold {count} labels, but images of shape {shape:?}");
    ensure!(count > 0 && labels.max().int64_value(&[]) < CLASSES, "{files} must hold labels below {CLASSES}");
    Examples::on(device, &images.unsqueeze(3), &labels)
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
