//! Named tensors in a safetensors file.

use std::{collections::BTreeMap, fmt, path::Path};

use tch::Tensor;

use crate::Result;

/// How a model differs from the one that a checkpoint was saved from, in one tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The part that both shapes have is restored, and the rest stays as it was.
    Resized { tensor: String, saved: Vec<i64>, now: Vec<i64> },
    /// The checkpoint lacks it, or has it with another number of dimensions. It stays as it was.
    Added(String),
    /// The model lacks it.
    Removed(String),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Resized { tensor, saved, now } => write!(f, "{tensor} was {saved:?} and is {now:?}"),
            Self::Added(tensor) => write!(f, "{tensor} is new"),
            Self::Removed(tensor) => write!(f, "{tensor} is left out"),
        }
    }
}

pub fn write<'a>(path: &Path, tensors: impl Iterator<Item = (String, &'a Tensor)>) -> Result<()> {
    let tensors: Vec<_> = tensors.map(|(name, tensor)| (name, tensor.detach().contiguous())).collect();
    Ok(Tensor::write_safetensors(&tensors, path)?)
}

pub struct TensorFile(BTreeMap<String, Tensor>);

impl TensorFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self(Tensor::read_safetensors(path)?.into_iter().collect()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The saved tensor that can be copied into `target`, wholly or in part.
    pub fn counterpart(&self, name: &str, target: &Tensor) -> Option<&Tensor> {
        self.0.get(name).filter(|saved| saved.dim() == target.dim())
    }

    /// Fills each target as far as it overlaps with its counterpart, counted from index 0 of every dimension.
    pub fn copy_into<'a>(&self, targets: impl Iterator<Item = (String, &'a Tensor)>) -> Result<Vec<Misfit>> {
        let targets: BTreeMap<_, _> = targets.collect();
        let mut misfits = Vec::new();
        for (name, target) in &targets {
            let Some(saved) = self.counterpart(name, target) else {
                misfits.push(Misfit::Added(name.clone()));
                continue;
            };
            // Both sides are cut to size, because a copy alone would broadcast a dimension of 1.
            overlap(target, saved)?.f_copy_(&overlap(saved, target)?)?;
            if saved.size() != target.size() {
                misfits.push(Misfit::Resized { tensor: name.clone(), saved: saved.size(), now: target.size() });
            }
        }
        misfits.extend(self.0.keys().filter(|name| !targets.contains_key(*name)).cloned().map(Misfit::Removed));
        Ok(misfits)
    }
}

/// A view of the part of `tensor` that `other` has too.
fn overlap(tensor: &Tensor, other: &Tensor) -> Result<Tensor> {
    let lengths = tensor.size().into_iter().zip(other.size()).map(|(own, other)| own.min(other));
    Ok((0..).zip(lengths).try_fold(tensor.detach(), |view, (dimension, length)| view.f_narrow(dimension, 0, length))?)
}
