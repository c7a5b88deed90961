//! What can end a call to the SDK.

use std::{io, iter, path::PathBuf};

/// Whatever a `save` function fails with.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Not a failure: the trial is complete, stopped, paused or about to be cloned. The process should exit with 0.
    #[error("Cultivar asked the trial to leave")]
    Leave,
    #[error("there is no parameter {name:?}; the trial has {known:?}")]
    MissingParam { name: String, known: Vec<String> },
    #[error("parameter {name:?} is {value}, which doesn't fit: {cause}")]
    ParamType { name: String, value: String, cause: String },
    #[error("{name} is not valid: {cause}")]
    Variable { name: &'static str, cause: String },
    #[error(
        "RANK is {}, but this pod's ranks are {known:?}; the launcher must start workers.processesPerPod processes and \
         give each its RANK",
        rank.map_or("not set".into(), |rank| rank.to_string())
    )]
    UnknownRank { rank: Option<u32>, known: Vec<u32> },
    #[error("cannot enter the trial's working directory {}", .0.display())]
    WorkingDir(PathBuf, #[source] io::Error),
    #[error(
        "a checkpoint waits in {}, but the program never called restore_dir(); going on would lose that work",
        .0.display()
    )]
    RestoreIgnored(PathBuf),
    #[error("cannot save the checkpoint")]
    Save(#[source] BoxError),
    #[error("cannot talk to the Cultivar agent at {}", socket.display())]
    Agent { socket: PathBuf, source: io::Error },
    #[error("the Cultivar agent refused: {0}")]
    Refused(String),
}

/// An error and its causes on one line.
pub(crate) fn chain(error: &dyn std::error::Error) -> String {
    let causes = iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
