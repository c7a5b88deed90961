//! Waiting for a state, never for a length of time.

use std::{
    env, thread,
    time::{Duration, Instant},
};

/// Only a hang should reach this, however busy the machine is.
const PATIENCE_SECONDS: u64 = 300;
const POLL: Duration = Duration::from_millis(500);

/// Returns once `condition` holds. `what` completes "timed out waiting for".
#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let seconds = env::var("CULTIVAR_PATIENCE").map_or(Ok(PATIENCE_SECONDS), |seconds| seconds.parse());
    let patience = Duration::from_secs(seconds.expect("CULTIVAR_PATIENCE is a number of seconds"));
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < patience, "timed out waiting for {what}");
        thread::sleep(POLL);
    }
}
