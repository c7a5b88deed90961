//! Search, scheduling and retention as pure functions.
//!
//! ```text
//! Space ──> Search::suggest(seed, index) ──> a trial's parameters
//!   └─────> Pbt::plan_round(seed, round, members) ──> who clones whom, with which parameters
//! retention::kept(checkpoints) ──> which of them stay
//! ```
//!
//! Nothing here has state, I/O or a clock, so a caller that restarts gets the same answers again.

mod dice;
mod domain;
mod mode;
pub mod pbt;
mod range;
pub mod retention;
mod search;
mod shuffle;
mod space;

use std::collections::BTreeMap;

pub use dice::trial_seed;
pub use domain::{Domain, DomainError};
pub use mode::Mode;
pub use search::{Search, SearchError};
pub use space::{Parameter, Space, SpaceError};

/// A trial's parameter values by name.
pub type Params = BTreeMap<String, serde_json::Value>;
