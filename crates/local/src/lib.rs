//! Runs an Experiment on one Linux machine, and reads a store, with no cluster.
//!
//! ```text
//! fit ──> run: the operator's own passes ──> objects, in place of the API server
//!                   ^                           │ pods
//!                   │ the control link          v
//!                 agents, as processes <──── node, in place of the scheduler and the kubelet
//! ```
//!
//! Nothing here decides about trials. The objects last only as long as the run, which resumes from the store as an
//! Experiment does that is applied again.

pub mod agent;
pub mod stored;

mod container;
mod fit;
mod gpus;
mod node;
mod objects;
mod run;
mod workspace;

pub use self::{
    fit::{Fitted, fit},
    run::Run,
};
