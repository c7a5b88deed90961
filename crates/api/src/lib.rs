//! The Experiment and Trial resources.
//!
//! Doc comments on fields are what `kubectl explain` shows. A bad spec is refused as early as possible: by the schema
//! and its rules at apply ([`crd`]), or else by [`ExperimentSpec::validate`].

mod checkpoints;
mod code;
pub mod crd;
mod doubts;
mod experiment;
mod fingerprint;
pub mod guard;
mod metrics;
mod placeholders;
mod scheduler;
mod search;
mod status;
mod stop;
mod storage;
mod tracking;
mod trial;
mod units;
mod usage;
mod validate;
mod warm_start;
mod workers;

pub use checkpoints::*;
pub use code::*;
pub use experiment::*;
pub use metrics::*;
pub use scheduler::*;
pub use search::*;
pub use status::*;
pub use stop::*;
pub use storage::*;
pub use tracking::*;
pub use trial::*;
pub use units::*;
pub use usage::*;
pub use validate::*;
pub use warm_start::*;
pub use workers::*;
