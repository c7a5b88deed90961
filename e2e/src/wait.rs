//! Waiting for a state, never for a length of time.

use std::{
    thread,
    time::{Duration, Instant},
};

/// Only a hang should reach this, however busy the machine is.
const DEADLINE: Duration = Duration::from_mins(5);
const POLL: Duration = Duration::from_millis(500);

/// Returns once `condition` holds. `what` completes "timed out waiting for".
#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "timed out waiting for {what}");
        thread::sleep(POLL);
    }
}
