//! Checkpoints of a program that only prints: the files that it saves by itself, which `checkpoints.files` names.
//!
//! ```text
//! file_set ──> watch: copies them whenever they are whole ──> timeline: which report each copy belongs to ──> relay
//! printed reports ───────────────────────────────────────────────┘
//! ```

mod file_set;
mod replaced;
mod timeline;
mod watch;

pub use self::{
    file_set::{FileSet, Listing},
    replaced::Replaced,
    watch::watch,
};
