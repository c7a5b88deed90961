//! What searchers, schedulers and stop rules need a cluster for. The rest is in `tests/local`, or tested in memory.

mod objective;
mod populations;
mod ranks;
mod stopping;
