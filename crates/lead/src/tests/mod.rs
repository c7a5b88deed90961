//! The machine, played against simulated pods, a store and an operator.

mod apart;
mod barriers;
mod clones;
mod criteria;
mod failures;
mod history;
mod interrupts;
mod observe;
mod parameters;
mod reporting;
mod restores;
mod retention;
mod saves;
mod sim;
mod slots;
mod stopping;
mod store;
