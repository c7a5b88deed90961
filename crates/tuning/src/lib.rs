//! Search, scheduling and retention as pure functions.
//!
//! ```text
//! Space ──> Search::suggest(seed, index) ──> a trial's parameters
//!   ├─────> Search::suggest_rated(seed, index, ..) ──> the same, learning from results
//!   └─────> scheduler ──> who stops, and who clones whom with which parameters
//! stopping::Rules::check(report) ──> whether a trial stops on its own account
//! assessor::Assessor::assess(report) ──> its further objectives, and whether it meets the constraints
//! importance::analyse(space, results) ──> which parameters mattered, and which ranges were too narrow
//! retention::kept(checkpoints) ──> which of them stay
//! ```
//!
//! Nothing here has state, I/O or a clock, so a caller that restarts gets the same answers again.

pub mod assessor;
mod dice;
mod domain;
pub mod expression;
mod gp;
pub mod importance;
mod nest;
mod normal;
mod ordered;
mod range;
pub mod retention;
pub mod scheduler;
mod search;
mod shuffle;
mod space;
pub mod stopping;
mod tree;

pub use cultivar_model::{Mode, Params};
pub use dice::trial_seed;
pub use domain::{Domain, DomainError};
pub use nest::nest;
pub use search::{
    Algorithm, Confidence, Earlier, History, Observation, Outcome, Prior, PriorError, Rated, Search, SearchError,
    TRIED_FIRST,
};
pub use space::{MAX_PARAMS_BYTES, MAX_VALUE_DEPTH, Parameter, Space, SpaceError, SpaceFault};
