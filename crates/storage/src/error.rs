//! What can go wrong, sorted by what the caller should do about it.

use std::{io, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each text is fit for a status message: plain words and no secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The store answered, and the data is missing or isn't what was written. Fall back to something else.
    #[error("{0}")]
    Damaged(String),
    /// A file on the pod's own disk can't be read, written or stored.
    #[error("{0}")]
    Local(String),
    /// The store is away, full or misconfigured. That says nothing about the data, so try again.
    #[error("{0}")]
    Trouble(String),
    /// The request itself is wrong, or the data is in a newer format. Neither retrying nor falling back is right.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// For `map_err`, with a verb such as `read`.
    pub(crate) fn local(verb: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Local(format!("can't {verb} {}: {error}", path.display()))
    }
}
