//! Reconciles Experiments into Trials, and Trials onto worker groups.
//!
//! ```text
//! watches, agents' reports ──> view ──> plan (pure) ──> pass: writes, stage by stage ──> orders to agents
//! ```
//!
//! The API server and the store hold all state. The operator keeps only caches, and may die after any write.

pub mod names;
pub mod pass;
pub mod plan;
pub mod runtime;
mod text;
pub mod view;
mod worker_pod;
