//! Waiting out a store's trouble.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::{Error, Result};

const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Short, because the last save has only a grace period in which to notice that the store is back.
const LONGEST_DELAY: Duration = Duration::from_secs(3);

/// Repeats `operation` until it ends in anything but [`Error::Trouble`].
///
/// `on_trouble` hears each new cause, and `None` once the trouble is over. It hears nothing if there is none, and
/// nothing more after the future is dropped.
pub async fn persist<T, F>(mut operation: impl FnMut() -> F, mut on_trouble: impl FnMut(Option<String>)) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let backoff = ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_delay(LONGEST_DELAY);
    let mut delays = backoff.with_jitter().without_max_times().build();
    let mut announced = None;
    loop {
        let cause = match operation().await {
            Err(Error::Trouble(cause)) => cause,
            outcome => {
                if announced.is_some() {
                    on_trouble(None);
                }
                return outcome;
            }
        };
        if announced.as_ref() != Some(&cause) {
            on_trouble(Some(cause.clone()));
            announced = Some(cause);
        }
        tokio::time::sleep(delays.next().unwrap_or(LONGEST_DELAY)).await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    async fn play(outcomes: Vec<Result<u8>>) -> (Result<u8>, Vec<Option<String>>) {
        let (mut outcomes, mut heard) = (outcomes.into_iter(), Vec::new());
        (persist(|| ready(outcomes.next().unwrap()), |cause| heard.push(cause)).await, heard)
    }

    #[tokio::test]
    async fn each_cause_is_announced_once_and_then_withdrawn() {
        let trouble = |cause: &str| Err(Error::Trouble(cause.into()));
        let (outcome, heard) = play(vec![trouble("away"), trouble("away"), trouble("full"), Ok(7)]).await;
        assert_eq!(outcome, Ok(7));
        assert_eq!(heard, [Some("away".into()), Some("full".into()), None]);
    }

    #[tokio::test]
    async fn other_errors_are_not_retried() {
        for error in [Error::Damaged("a".into()), Error::Local("b".into()), Error::Refused("c".into())] {
            assert_eq!(play(vec![Err(error.clone())]).await, (Err(error), vec![]));
        }
    }
}
