//! End-to-end tests and benchmarks on the local cluster.
