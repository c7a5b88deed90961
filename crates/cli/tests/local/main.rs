//! `run --local` and `--store`, with real agents and processes.
#![cfg(target_os = "linux")]

mod code;
mod machine;
mod reading;
mod results;
mod running;
mod tuning;
