//! The one definition of each idea that the operator, the agents and the plugin share.
//!
//! ```text
//! a trial has runs ──> a run makes reports (results) and checkpoints ──> an objective ranks them
//!                      a policy says when it saves and stops; a failure says why it broke off
//! ```
//!
//! These types travel between programs and lie in users' stores, so their serialised names never change. Nothing here
//! does I/O or knows Kubernetes.

pub mod fingerprint;
pub mod results;
pub mod text;

mod checkpoint;
mod checksums;
mod criteria;
mod earlier;
mod failure;
mod front;
mod metrics;
mod objective;
mod params;
mod pattern;
mod policy;
mod report;
mod run;
mod trial;
mod warning;

pub use checkpoint::*;
pub use checksums::Checksums;
pub use criteria::*;
pub use earlier::*;
pub use failure::*;
pub use front::*;
pub use metrics::*;
pub use objective::*;
pub use params::*;
pub use pattern::*;
pub use policy::*;
pub use report::*;
pub use run::*;
pub use trial::*;
pub use warning::Warning;

/// The folder that a local run stores in, unless it is given another.
pub const DEFAULT_STORE: &str = "cultivar-results";
