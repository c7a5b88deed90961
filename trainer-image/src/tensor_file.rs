//! Named tensors in a safetensors file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use tch::Tensor;

use crate::{Error, Result};

pub fn write<'a>(path: &Path, tensors: impl Iterator<Item = (String, &'a Tensor)>) -> Result<()> {
    let tensors: Vec<_> = tensors.map(|(name, tensor)| (name, tensor.detach().contiguous())).collect();
    Ok(Tensor::write_safetensors(&tensors, path)?)
}

pub struct TensorFile {
    path: PathBuf,
    tensors: BTreeMap<String, Tensor>,
}

impl TensorFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), tensors: Tensor::read_safetensors(path)?.into_iter().collect() })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// Fills all the targets or none. Names and shapes must match exactly: a copy alone would broadcast some misfits.
    pub fn copy_into<'a>(&self, targets: impl Iterator<Item = (String, &'a Tensor)>) -> Result<()> {
        let targets: BTreeMap<_, _> = targets.collect();
        let describe = |tensor: Option<&Tensor>| tensor.map_or("absent".into(), |found| format!("{:?}", found.size()));
        for name in targets.keys().chain(self.tensors.keys()).collect::<BTreeSet<_>>() {
            let (saved, expected) = (describe(self.tensors.get(name)), describe(targets.get(name).copied()));
            if saved != expected {
                return Err(Error::Misfit { file: self.path.clone(), tensor: name.clone(), saved, expected });
            }
        }
        for (name, target) in targets {
            target.detach().f_copy_(&self.tensors[&name])?;
        }
        Ok(())
    }
}
