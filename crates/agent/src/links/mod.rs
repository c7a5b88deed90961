//! How the agent reaches what is outside it: the operator, the group's other pods, the store, MLflow and the plugin.
//!
//! The lowest layer. Every other may use it, and it uses none of them.

pub mod installed;
pub mod log_readers;
pub mod mlflow;
pub mod operator;
pub mod ownership;
pub mod tracking;
pub mod wire;
