//! A run's files, on the pod's disk and on their way to the store.
//!
//! ```text
//! report relay ──> offered (copies a folder) ──> uploads ──> store
//! the rank's output folder ────────────────────> artifacts ──> store
//! ```
//!
//! `layout` says where each lies, and `trouble` keeps trying while the store is away.

pub mod artifacts;
pub mod layout;
pub mod leftovers;
pub mod offered;
pub mod open;
pub mod strays;
pub mod taken;
pub mod trouble;
pub mod uploads;
