//! Spans of time, as the API server and the agents keep them.

use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

/// The shortest span that can be told from none, since the API server keeps times in whole seconds.
pub const BRIEF: SignedDuration = SignedDuration::from_secs(2);

pub fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
