//! A harness for tests that use Cultivar as people do: through kubectl, and by looking in the store.
//!
//! A test makes a [`Sandbox`], starts an [`Experiment`] whose trainer is a shell script, steers that script with
//! [`Gates`], and reads objects as JSON and files from the [`Store`]. Whatever goes wrong panics, and the sandbox then
//! prints what was in its namespace.

mod browser;
mod bucket;
mod command;
mod experiment;
mod faults;
mod gates;
mod json;
mod machine;
pub mod operator;
mod sandbox;
mod store;
mod wait;

pub use browser::Browser;
pub use command::{repository, run, try_run};
pub use experiment::{Checkpoint, Experiment};
pub use faults::{Undo, cordon, partition, signal_container};
pub use gates::Gates;
pub use json::{Json, merge, yaml};
pub use sandbox::Sandbox;
pub use store::{Backend, Store};
pub use wait::wait_for;
