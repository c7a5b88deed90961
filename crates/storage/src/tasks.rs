//! Running work side by side and off the async threads, so that it ends when its caller is dropped.

use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

/// How many files are moved at once. Small ones are bound by round trips, not by bandwidth.
pub const PARALLEL_FILES: usize = 16;

/// Runs up to `limit` jobs at once and stops at the first error. The results are in the jobs' order.
pub fn in_parallel<T, F>(limit: usize, jobs: impl IntoIterator<Item = F>) -> impl Future<Output = Result<Vec<T>>>
where
    F: Future<Output = Result<T>>,
{
    // Collected before the future begins: the compiler can't prove a closure over references `Send` across an await.
    let jobs: Vec<_> =
        jobs.into_iter().enumerate().map(|(index, job)| async move { Ok((index, job.await?)) }).collect();
    async move {
        let mut done: Vec<(usize, T)> = stream::iter(jobs).buffer_unordered(limit).try_collect().await?;
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}

/// Tells blocking work that nobody waits for it any more.
pub struct Caller(CancellationToken);

impl Caller {
    pub fn still_waiting(&self) -> Result<()> {
        if self.0.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }
}

fn cancelled() -> Error {
    Error::Trouble("the operation was cancelled".into())
}

/// Runs file system calls on a thread of their own. A thread can't be stopped, so long work asks its [`Caller`].
pub async fn blocking<T: Send + 'static>(work: impl FnOnce(&Caller) -> Result<T> + Send + 'static) -> Result<T> {
    let token = CancellationToken::new();
    let caller = Caller(token.clone());
    let _cancel_on_drop = token.drop_guard();
    let thread = tokio::task::spawn_blocking(move || caller.still_waiting().and_then(|()| work(&caller)));
    thread.await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(cancelled()),
    })
}
