//! Checks an ended trial's result files, and makes them again where its log allows.

use futures::future::try_join_all;

use super::{Log, PARAMS, PROGRESS, RESULT, files::Files, segment};
use crate::{Error, Result, Store};

/// The rows are known to go to the iteration `last`, or that is 0. Files that can't be made whole are left as they are,
/// since they may have what the log lacks, and are [`Error::Damaged`].
pub async fn mend_files(store: &Store, trial_folder: &str, last: u64) -> Result<()> {
    let mut log = Log::open(store, trial_folder).await?;
    log.expected = last;
    let Some(flaw) = flaw(&log).await? else { return Ok(()) };
    let mut params = None;
    let damage = log.for_each_row(|row| params = Some(row.params)).await?;
    let Some(params) = params else { return Err(Error::Damaged(flaw)) };
    if let Some(cause) = damage.into_iter().next() {
        return Err(Error::Damaged(cause));
    }
    tracing::warn!("{flaw}, so the result files are written again");
    Files::of(&mut log, !store.can_write_in_place(trial_folder).await?).await?.0.write(&log, &params).await
}

async fn flaw(log: &Log) -> Result<Option<String>> {
    let (store, keys) = (&log.store, [RESULT, PROGRESS, PARAMS].map(|name| log.key(name)));
    let starts = try_join_all(keys.iter().map(|key| store.get_range(key, 0..1))).await?;
    if let Some((key, start)) =
        keys.iter().zip(starts).find(|(_, start)| start.as_ref().is_none_or(bytes::Bytes::is_empty))
    {
        return Ok(Some(format!("{key} is {}", if start.is_none() { "missing" } else { "empty" })));
    }
    // Where the segments' names give the file's length, it needn't be read.
    let whole = |span: &segment::Span| span.segment.filter(|it| (it.after, it.through) == (span.after, span.through));
    let length: Option<u64> = segment::spans(&log.segments).iter().map(|span| Some(whole(span)?.size)).sum();
    if let Some(length) = length.filter(|length| *length > 0 && log.end() >= Some(log.expected))
        && store.get_range(&keys[0], length - 1..length + 1).await?.is_some_and(|end| end == "\n")
    {
        return Ok(None);
    }
    let mut file = Log::unlisted(store, &log.trial_folder);
    file.expected = log.expected.max(log.end().unwrap_or(0));
    Ok(file.for_each_page(|_| Ok(())).await?.into_iter().next())
}
