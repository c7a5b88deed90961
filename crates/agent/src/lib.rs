//! Runs training processes in a worker pod and stores their work.
