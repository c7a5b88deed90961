//! Runs training processes in a worker pod and stores their work.
//!
//! ```text
//! operator <──> lead (pod 0) <──> follower (every other pod)
//!                 │                  │
//!               runner             runner  ──> store
//!                 │                  │
//!               rank 0             rank n  ──> `cultivar-agent report`, or an SDK
//! ```
//!
//! The lead decides for the whole group. Each pod's runner carries that out for its own rank.

pub mod client;
pub mod install;
pub mod lead;
pub mod pod;

mod follower;
mod operator_link;
mod ownership;
mod reaper;
mod runner;
mod seats;
mod wire;
