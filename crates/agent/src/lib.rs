//! Runs training processes in a worker pod and stores their work.
//!
//! ```text
//! operator <──> lead (pod 0) <──> follower (every other pod)
//!                 │                  │
//!               seats              seats ──> store
//!                 │                  │
//!               rank 0             rank n  ──> `cultivar-agent report`, or an SDK
//! ```
//!
//! The lead decides for the whole group. A pod has a runner for each of its seats, which carries that out for one
//! rank of one trial at a time.
//!
//! The modules are layers. Each uses only those to its right, and no files import each other in a circle.
//! `tests/layout.rs` checks both.
//!
//! ```text
//!        ┌──> lead ──────┐
//! pod ───┤               ├──> rank {process, reports, output, files} ──> links
//!        └──> follower ──┘                                                 ^
//! commands ────────────────────────────────────────────────────────────────┘
//! ```

pub mod lead;

mod commands;
mod entry;
mod follower;
mod links;
mod pod;
mod rank;

pub use entry::main;
