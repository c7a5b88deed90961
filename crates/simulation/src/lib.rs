//! Plays whole Experiments against seeded faults, on one thread and a virtual clock.
//!
//! ```text
//! cluster::api <──> cluster::operator <── network ──> worker::lead <── network ──> worker::runner ──> worker::rank
//!      ^              (the real pass)                 (the real lead)                    │
//! cluster::kubelet                                           └─────────> store <─────────┘
//! ```
//!
//! Every write, message, store operation and timer is one step on the world's agenda, and the promises are checked
//! after each. A [`Case`] fixes the scenario, the faults and every delay, so it replays exactly.

mod case;
mod cluster;
mod cost;
mod fault;
mod network;
mod outcome;
mod promises;
mod rig;
#[cfg(test)]
mod scale;
mod scenario;
mod store;
mod user;
mod worker;
mod world;

pub use case::{Bug, Case, Failure, first_of};
pub use cost::operator_cost;
pub use fault::{Fault, Moment};
pub use outcome::Outcome;
pub use promises::Promise;
pub use scenario::Scenario;
