//! Checkpoints, artifacts and result files on a volume or in S3.
//!
//! ```text
//! checkpoint · artifacts · history · records     what the files mean
//!                    Store                       checks keys
//!          backend: volume | s3                  moves whole files
//! ```
//!
//! Keys and folders are `/`-separated paths from the store's root. A file appears whole or not at all. Only
//! TensorBoard's files on a volume are added to.
//!
//! Every operation is safe to repeat, which [`persist`] does for as long as the store is in trouble. Every one is also
//! safe to cancel by dropping its future, though a write or delete that had reached its last step may still land.

pub mod artifacts;
pub mod backend;
pub mod checkpoint;
pub mod history;
pub mod lineage;
pub mod records;

mod digest;
mod document;
mod error;
#[cfg(test)]
mod fuzz;
mod key;
mod local;
mod persist;
mod store;
mod tasks;

pub use backend::Version;
pub use digest::Digest;
pub use error::{Error, Result};
pub use persist::persist;
pub use store::Store;
