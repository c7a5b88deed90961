//! Drives the real agent binary, with real shell processes as ranks and a temporary folder as the store.

mod commands;
mod group;
mod link;
mod lookups;
mod worker;
