//! A file of named arrays: which is which, whether their shapes agree, and their bytes as tensors.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use tch::{Device, Kind, Tensor};

use super::{
    contents::{Contents, Part, Places, Row, Values, listed, signed},
    memory::{self, CHUNK},
};

const TRAIN: &[&str] = &["", "_train"];
const VALIDATION: &[&str] = &["_val", "_valid", "_validation"];
const TEST: &[&str] = &["_test"];
/// Grey, with alpha, colour, and colour with alpha.
const USUAL_CHANNELS: i64 = 4;

pub trait Archive {
    fn names(&self) -> Vec<String>;

    fn read(&mut self, name: &str) -> Result<Array>;
}

pub enum Array {
    Numbers(Tensor),
    Text(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    Nchw,
    Nhwc,
    /// Steps in time, each with its features.
    Sequence,
}

pub fn read(archive: &mut impl Archive, layout: Option<Layout>) -> Result<Contents> {
    let mut unused = archive.names();
    let all = listed(&unused);
    let mut part = |endings: &[&str]| {
        let mut find = |letter: &str| {
            let is_it = |name: &String| endings.iter().any(|end| name.eq_ignore_ascii_case(&[letter, end].concat()));
            let mut found: Vec<_> = unused.extract_if(.., |name| is_it(name)).collect();
            ensure!(found.len() < 2, "the arrays {} are names for the same thing; keep one", listed(&found));
            Ok(found.pop())
        };
        match (find("x")?, find("y")?) {
            (Some(x), Some(y)) => read_part(archive, &x, y, layout).map(|part| Some((x, part))),
            (None, None) => Ok(None),
            (Some(one), None) | (None, Some(one)) => {
                bail!("array {one} lacks its partner: x and y go together. It has {all}")
            }
        }
    };
    let (_, train) = part(TRAIN)?.with_context(|| format!("it must have the arrays x and y, and has {all}"))?;
    let mut like_train = |endings| {
        let Some((name, part)) = part(endings)? else { return Ok(None) };
        let (theirs, ours) = (&part.inputs.size()[1..], &train.inputs.size()[1..]);
        ensure!(theirs == ours, "array {name} has examples of shape {theirs:?}, and those for training {ours:?}");
        Ok(Some(part))
    };
    let (validation, test) = (like_train(VALIDATION)?, like_train(TEST)?);
    // Validation data under a name that we don't know must not be passed over.
    let is_x_or_y = |word: &str| {
        let rest = word.strip_prefix(['x', 'y']);
        rest.is_some_and(|rest| {
            rest.is_empty() || ["train", "val", "test", "dev"].iter().any(|it| rest.starts_with(it))
        })
    };
    let is_ours = |name: &&String| name.to_ascii_lowercase().split('_').any(is_x_or_y);
    if let Some(name) = unused.iter().find(is_ours) {
        bail!("array {name} would not be used: the names are x, x_val and x_test, and the same with y");
    }
    Ok(Contents { train, validation, test, features: Vec::new(), indicators: 0 })
}

fn read_part(archive: &mut impl Archive, x: &str, y: String, layout: Option<Layout>) -> Result<Part> {
    let mut read = |name: &str| {
        let array = archive.read(name).with_context(|| format!("array {name}"))?;
        if let Array::Numbers(values) = &array {
            ensure!(
                values.dim() > 0 && values.numel() > 0,
                "array {name} has no rows of values: its shape is {:?}",
                values.size()
            );
            refuse_unless_finite(name, values)?;
        }
        Ok(array)
    };
    let Array::Numbers(inputs) = read(x)? else { bail!("array {x} holds text, and must hold numbers") };
    let rows = inputs.size()[0];
    let (targets, shape) = match read(&y)? {
        Array::Numbers(values) => {
            (Values::Numbers(values.reshape([values.size()[0], -1]).to_kind(Kind::Double)), values.size())
        }
        Array::Text(labels) => {
            if let Some(row) = labels.iter().position(|label| label.trim().is_empty()) {
                bail!("array {y}, {}, column 0: the value is missing", Row::Index(row));
            }
            let shape = vec![signed(labels.len())];
            (Values::Text(labels), shape)
        }
    };
    ensure!(
        shape[0] == rows && shape.len() <= 2,
        "array {y} has the shape {shape:?}, but {x} has {rows} rows, so it must be [{rows}] or [{rows}, targets]"
    );
    let inputs = arranged(&inputs, layout).with_context(|| format!("array {x} has the shape {:?}", inputs.size()))?;
    Ok(Part { inputs, targets, places: Places::Array(y) })
}

fn refuse_unless_finite(name: &str, values: &Tensor) -> Result<()> {
    if !values.is_floating_point() {
        return Ok(());
    }
    let width = signed(values.numel()) / values.size()[0];
    let step = (signed(CHUNK) / width).max(1);
    for (first, chunk) in (0..).step_by(usize::try_from(step)?).zip(values.split(step, 0)) {
        let finite = chunk.isfinite();
        if finite.all().int64_value(&[]) == 0 {
            let place = Vec::<i64>::try_from(finite.logical_not().nonzero().get(0))?;
            let column = match &place[1..] {
                [] => "0".into(),
                [column] => column.to_string(),
                pixel => format!("{pixel:?}"),
            };
            let row = Row::Index(usize::try_from(first + place[0])?);
            bail!(
                "array {name}, {row}, column {column}: the value is {}, so it is missing or not finite",
                chunk.double_value(&place)
            );
        }
    }
    Ok(())
}

/// As rows of features, or as images with their channel last.
fn arranged(inputs: &Tensor, layout: Option<Layout>) -> Result<Tensor> {
    let view = match inputs.size()[..] {
        [_, _, _] if layout == Some(Layout::Sequence) => inputs.shallow_clone(),
        _ if layout == Some(Layout::Sequence) => bail!("a sequence's must be [rows, steps, features]"),
        [_] | [_, _, _] => inputs.unsqueeze(-1),
        [_, _] => inputs.shallow_clone(),
        [_, first, _, last] => match (layout, first <= USUAL_CHANNELS, last <= USUAL_CHANNELS) {
            (Some(Layout::Nchw), ..) | (None, true, false) => inputs.permute([0, 2, 3, 1]),
            (Some(Layout::Nhwc), ..) | (None, false, true) => inputs.shallow_clone(),
            _ => bail!("its channels could be first or last; set the parameter layout to nchw or nhwc"),
        },
        _ => bail!("it must be [rows, features], [rows, height, width], or that with channels"),
    };
    if !view.is_contiguous() {
        memory::ensure_room((view.numel() * view.kind().elt_size_in_bytes()) as u64)?;
    }
    Ok(view.f_contiguous()?)
}

/// How a number is stored.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub kind: Kind,
    /// libtorch computes with no unsigned type wider than a byte, so `kind` is the signed one of that size.
    pub is_unsigned: bool,
    pub is_big_endian: bool,
}

impl Encoding {
    pub fn read(self, shape: &[i64], mut bytes: impl Read) -> Result<Tensor> {
        let size = self.kind.elt_size_in_bytes();
        let kind = match (self.is_unsigned, size) {
            (false, _) => self.kind,
            (true, 2) => Kind::Float,
            (true, _) => Kind::Double,
        };
        let count = shape.iter().fold(1, |count: i64, length| count.saturating_mul(*length));
        memory::ensure_room(count.unsigned_abs().saturating_mul(kind.elt_size_in_bytes() as u64))?;
        let values = Tensor::f_empty(count, (kind, Device::Cpu))?;
        let mut buffer = Vec::new();
        for mut chunk in values.f_split(signed(CHUNK), 0)? {
            buffer.resize(chunk.numel() * size, 0);
            bytes.read_exact(&mut buffer).map_err(|error| anyhow!("it is cut short or damaged: {error}"))?;
            if self.is_big_endian {
                buffer.chunks_exact_mut(size).for_each(<[u8]>::reverse);
            }
            let mut read = Tensor::f_from_data_size(&buffer, &chunk.size(), self.kind)?;
            if self.is_unsigned {
                read = read.to_kind(Kind::Double) + read.lt(0).to_kind(Kind::Double) * 256_f64.powi(size.try_into()?);
            }
            chunk.f_copy_(&read)?;
        }
        Ok(values.f_view(shape)?)
    }
}
