//! Distributed data-parallel training on libtorch.
