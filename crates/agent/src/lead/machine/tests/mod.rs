//! The machine, played against simulated pods, a store and an operator.

mod clones;
mod failures;
mod interrupts;
mod reporting;
mod restores;
mod retention;
mod saves;
mod sim;
mod store;
