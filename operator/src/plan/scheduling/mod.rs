//! The schedulers' decisions. A trial waits at a barrier, its entry is frozen in its status, and a decision moves the
//! barrier on.

pub mod barrier;
pub mod cloning;
pub mod joining;
pub mod promotion;
pub mod pruning;
pub mod recording;
pub mod replay;
