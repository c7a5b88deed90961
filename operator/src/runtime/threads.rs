//! Keeps one Experiment's computing off the few threads that all Experiments and agents share.

use std::{future::poll_fn, pin::pin};

use cultivar_protocol::control::Down;
use tokio::task::block_in_place;

use crate::{
    pass::{self, Cluster, WriteError},
    view::View,
};

/// As [`pass::run`]. A pass that may compute for long hands its thread's other tasks to another thread at each step.
/// The others don't, because that costs more than most of their steps.
pub async fn run_pass(cluster: &impl Cluster, view: &mut View) -> Result<Vec<(String, Down)>, WriteError> {
    let computes_much = view.compiled.computes_much();
    let mut pass = pin!(pass::run(cluster, view));
    if computes_much { poll_fn(|context| block_in_place(|| pass.as_mut().poll(context))).await } else { pass.await }
}
