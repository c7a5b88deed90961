//! How much one rank may report. Past a limit the socket or the relay refuses the reporter alone, or slows it down.

use std::time::Duration;

use cultivar_model::Metrics;
use tokio::time::{Instant, sleep_until};

pub const MAX_REQUEST_BYTES: usize = 1 << 20;
const MAX_METRICS: usize = 1000;
const MAX_NAME_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;
/// Every report becomes a row that the lead holds and writes out, so a loop that does nothing else must not run free.
const REPORT_INTERVAL: Duration = Duration::from_millis(1);
const BURST: u32 = 10_000;

pub fn check(metrics: &Metrics) -> Result<(), String> {
    if metrics.len() > MAX_METRICS {
        return Err(format!("a report may hold {MAX_METRICS} metrics, and this one has {}", metrics.len()));
    }
    for (name, value) in metrics {
        if name.len() > MAX_NAME_BYTES {
            let (start, bytes) = (&name[..name.floor_char_boundary(40)], name.len());
            return Err(format!("a metric's name may have {MAX_NAME_BYTES} bytes, and {start:?}... has {bytes}"));
        }
        let bytes =
            if value.is_number() { 0 } else { value.as_str().map_or_else(|| value.to_string().len(), str::len) };
        if bytes > MAX_VALUE_BYTES {
            return Err(format!("a metric's value may have {MAX_VALUE_BYTES} bytes, and that of {name:?} has {bytes}"));
        }
    }
    Ok(())
}

/// For a cause that quotes the process, and may end up in a status.
pub fn shorten(mut cause: String) -> String {
    cause.truncate(cause.floor_char_boundary(MAX_VALUE_BYTES));
    cause
}

/// Lets a burst of reports through, and then one for each interval.
#[derive(Default)]
pub struct RateLimit {
    /// When the reports so far would have been through, at one for each interval.
    paid_until: Option<Instant>,
}

impl RateLimit {
    pub async fn wait(&mut self) {
        if let Some(due) = self.admit(Instant::now()) {
            sleep_until(due).await;
        }
    }

    /// When the next report may go, if not now.
    fn admit(&mut self, now: Instant) -> Option<Instant> {
        let paid_until = *self.paid_until.insert(self.paid_until.map_or(now, |time| time.max(now)) + REPORT_INTERVAL);
        let delay = (paid_until - now).checked_sub(REPORT_INTERVAL * BURST).filter(|delay| !delay.is_zero())?;
        Some(now + delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_through_and_then_reports_are_paced_until_they_slacken() {
        let (mut rate_limit, start) = (RateLimit::default(), Instant::now());
        assert!((0..BURST).all(|_| rate_limit.admit(start).is_none()));
        assert_eq!(
            [rate_limit.admit(start), rate_limit.admit(start)],
            [1, 2].map(|n| Some(start + REPORT_INTERVAL * n))
        );
        let later = start + Duration::from_hours(1);
        assert_eq!((0..=BURST).filter(|_| rate_limit.admit(later).is_none()).count(), BURST as usize);
    }
}
