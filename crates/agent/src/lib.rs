//! Runs training processes in a worker pod and stores their work.
//!
//! ```text
//! operator <──> lead (pod 0) <──> follower (every other pod)
//!                 │                  │
//!               runners            runners ──> store
//!                 │                  │
//!               rank 0             rank n  ──> `cultivar-agent report`, or an SDK
//! ```
//!
//! The lead decides for the whole group. A pod has a runner for each of its seats, which carries that out for one
//! rank of one trial at a time.

pub mod commands;
pub mod lead;
pub mod pod;

mod follower;
mod links;
mod rank;
