//! Report metrics and checkpoints to Cultivar from Rust.
