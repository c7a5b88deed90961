//! What can end a training run.

use std::{io, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("parameter {name:?} is {value}, but must be {expected}")]
    Param { name: String, value: String, expected: String },
    #[error("nothing reads the parameter {name:?}; this trainer knows {}", known.join(", "))]
    UnknownParam { name: String, known: Vec<String> },
    #[error("{name} is {value:?}, but must be {expected}")]
    Variable { name: &'static str, value: String, expected: String },
    #[error("the ranks cannot meet at {address}")]
    Rendezvous { address: String, source: io::Error },
    #[error("{operation} failed: {cause}")]
    Native { operation: &'static str, cause: String },
    #[error("parameter \"device\" is \"cuda\", but {0}")]
    NoGpu(&'static str),
    #[error("there is a GPU here, but {0}. To train on the CPU all the same, set the parameter device to cpu")]
    UnusableGpu(String),
    #[error("rank {with} has a GPU and rank {without} has none; give every pod one, or set device to cpu")]
    MixedDevices { with: usize, without: usize },
    #[error("a parameter got no gradient; with several ranks, every loss must depend on every trainable parameter")]
    UnusedParameter,
    #[error("a batch of {batch} examples is too small for {world_size} ranks; raise batch_size or the training set")]
    BatchTooSmall { batch: usize, world_size: usize },
    #[error("{} is of another model: it has tensors such as {saved:?}, and this one such as {own:?}", file.display())]
    OtherModel { file: PathBuf, saved: String, own: String },
    #[error("forward assigns to the buffer {0}, which checkpoints would miss; update it in place, with copy_")]
    BufferReplaced(String),
    #[error("ranks 0 and {rank} would go on from different places; all must be able to read the same checkpoint")]
    RanksApart { rank: usize },
    #[error("cannot {action} {}", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error("--checkpoints is for running alone; under Cultivar, the Experiment's storage holds them")]
    CheckpointsUnderAgent,
    #[error(transparent)]
    Torch(#[from] tch::TchError),
    #[error(transparent)]
    Trial(#[from] cultivar::Error),
}

impl Error {
    pub(crate) fn file(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { action, path: path.into(), source }
    }
}
