//! The Experiment and Trial resources.
