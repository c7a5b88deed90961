//! Reconciles Experiments into Trials and worker pods.
