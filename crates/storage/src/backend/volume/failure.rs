//! A volume's errors in plain words.

use std::io::{self, ErrorKind};

use nix::errno::Errno;

use crate::Error;

/// For `map_err`, with a verb such as `write`.
pub fn failed(verb: &'static str, key: &str) -> impl Fn(io::Error) -> Error {
    move |error| error.downcast::<Error>().unwrap_or_else(|error| explain(verb, key, &error))
}

/// Names the cause where a mount has no rename. Each kind of mount says so in its own way.
pub fn not_renamed(error: io::Error) -> io::Error {
    match error.raw_os_error().map(Errno::from_raw) {
        Some(errno @ (Errno::ENOSYS | Errno::EOPNOTSUPP | Errno::EPERM | Errno::EXDEV | Errno::EIO)) => {
            io::Error::other(Error::Trouble(format!(
                "the storage volume can't rename files ({}); if it is a mounted bucket, use storage.s3 instead",
                errno.desc()
            )))
        }
        _ => error,
    }
}

/// What holds for the whole volume is told without the key, so that status doesn't change with each file tried.
fn explain(verb: &str, key: &str, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::StorageFull => Error::Trouble("the storage volume is full (no space left on device)".into()),
        ErrorKind::QuotaExceeded => Error::Trouble("the storage volume is full (disk quota exceeded)".into()),
        ErrorKind::ReadOnlyFilesystem => Error::Trouble("the storage volume is read-only".into()),
        ErrorKind::PermissionDenied => Error::Trouble(format!(
            "the storage volume doesn't let user {} {verb} {key} (permission denied)",
            nix::unistd::geteuid()
        )),
        // No wait would help these. SMB calls a name with a `:` or a `?` an invalid argument.
        ErrorKind::InvalidFilename | ErrorKind::InvalidInput | ErrorKind::FileTooLarge => {
            Error::Local(format!("the storage volume can't hold {key}: {error}"))
        }
        _ => Error::Trouble(format!("can't {verb} {key} on the storage volume: {error}")),
    }
}
