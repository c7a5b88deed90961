//! Finds reports in the lines of a program that knows nothing of Cultivar. Only numbers are taken.
//!
//! ```text
//! each stream's lines ──> bars ──> Reader ──> own_lines ──> steps ──> reports
//!                                    └──> kinds ──> a warning
//! ```
//!
//! The [`Reader`] sees one line. The [`Assembler`] has the rest, which make one report of each epoch however it is printed.

mod assembler;
mod bars;
mod kinds;
mod number;
mod own_lines;
mod pairs;
mod sighting;
mod steps;
mod terminal;

pub use self::{assembler::Assembler, sighting::Reader};

#[cfg(test)]
mod epoch_tests;
#[cfg(test)]
mod tests;
