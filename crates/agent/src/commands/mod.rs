//! The verbs that run as short processes of their own, beside a pod's first process or before it.
//!
//! They share no memory with it, and of the agent's layers they use only `links`.

pub mod client;
pub mod install;
pub mod reader;
