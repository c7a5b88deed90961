//! Downloads: ranges in parallel, each streamed to its place in the file.

use std::{ops::Range, path::Path, sync::Arc, time::Duration};

use aws_sdk_s3::{Client, error::ProvideErrorMetadata, operation::get_object::GetObjectOutput, primitives::ByteStream};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;

use super::{
    PARALLEL_PARTS, PART_BYTES, S3,
    client::{ATTEMPTS, SILENCE},
    failure::status,
};
use crate::{
    Digest, Error, Result, Version,
    local::{CHUNK_BYTES, Sink, pieces},
    tasks::{blocking, in_parallel},
};

const RETRY_DELAY: Duration = Duration::from_millis(100);

/// The object being fetched, and where it goes.
struct Download<'a> {
    client: &'a Client,
    key: &'a str,
    version: &'a str,
    sink: &'a Arc<Sink>,
}

impl S3 {
    pub(super) async fn download_bytes(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        let Some(mut object) = self.request(&self.clients.current().await?, key, None).await? else { return Ok(None) };
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut object.body).await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some((bytes.into(), Version(object.e_tag.unwrap_or_default()))))
    }

    pub(super) async fn download_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        // HTTP has no empty range.
        let asked = range.start..range.end.max(range.start.saturating_add(1));
        let client = self.clients.current().await?;
        let mut attempts = 1;
        loop {
            let Some(object) = self.request(&client, key, Some(asked.clone())).await? else { return Ok(None) };
            match self.read_range(object, range.clone()).await {
                // The SDK doesn't retry once the body has begun, and the plugin fetches a checkpoint range by range.
                Err(Error::Trouble(_)) if attempts < ATTEMPTS => attempts += 1,
                outcome => return outcome.map(Some),
            }
        }
    }

    async fn read_range(&self, mut object: GetObjectOutput, range: Range<u64>) -> Result<Bytes> {
        let (_, size) = extent(&object).ok_or_else(|| self.not_s3())?;
        let (mut bytes, end) = (Vec::new(), range.end.min(size));
        let mut position = if object.content_range().is_some() { range.start } else { 0 };
        while position.max(range.start) < end {
            let chunk = self.next_chunk(&mut object.body).await?.ok_or_else(|| self.not_s3())?;
            let index = |at: u64| usize::try_from(at.saturating_sub(position)).unwrap_or(usize::MAX).min(chunk.len());
            bytes.extend_from_slice(&chunk[index(range.start)..index(end)]);
            position += chunk.len() as u64;
        }
        Ok(bytes.into())
    }

    pub(super) async fn download_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>> {
        let client = &self.clients.current().await?;
        // The answer for the first part also tells the size, so a small file takes one request.
        let slot = self.transfer_slot().await;
        let Some(first) = self.request(client, key, Some(0..PART_BYTES)).await? else { return Ok(None) };
        let (length, size) = extent(&first).ok_or_else(|| self.not_s3())?;
        let destination = destination.to_owned();
        let sink = &Arc::new(blocking(move |_| Sink::create(&destination, size)).await?);
        let download = &Download { client, key, version: first.e_tag.as_deref().unwrap_or_default(), sink };

        let head = async {
            let received = self.receive(first.body, sink, 0..length).await;
            drop(slot);
            match received {
                Err(Error::Trouble(_)) if length > 0 => self.download_part(download, 0..length).await,
                outcome => outcome,
            }
        };
        let rest = pieces(length..size, PART_BYTES).map(|range| self.download_part(download, range));
        let (head, rest) = futures::try_join!(head, in_parallel(PARALLEL_PARTS - 1, rest))?;
        Ok(Some(rest.into_iter().fold(head, Digest::followed_by)))
    }

    /// Retries by itself, since the SDK doesn't once the body has begun, and one break shouldn't cost the whole file.
    async fn download_part(&self, download: &Download<'_>, range: Range<u64>) -> Result<Digest> {
        let attempt = || async {
            let _slot = self.transfer_slot().await;
            match self.request(download.client, download.key, Some(range.clone())).await? {
                Some(part) if part.e_tag() == Some(download.version) => {
                    self.receive(part.body, download.sink, range.clone()).await
                }
                _ => Err(self.trouble("had a file change while it was being read")),
            }
        };
        let backoff = ExponentialBuilder::new().with_min_delay(RETRY_DELAY).with_max_times(ATTEMPTS as usize - 1);
        attempt.retry(backoff).when(|error| matches!(error, Error::Trouble(_))).await
    }

    async fn request(&self, client: &Client, key: &str, range: Option<Range<u64>>) -> Result<Option<GetObjectOutput>> {
        let whole = client.get_object().bucket(&self.location.bucket).key(key);
        let range = range.map(|range| format!("bytes={}-{}", range.start, range.end - 1));
        let answer = match Box::pin(whole.clone().set_range(range).send()).await {
            // An empty object has no first byte.
            Err(error) if status(&error) == Some(416) => Box::pin(whole.send()).await,
            answer => answer,
        };
        match answer {
            // SeaweedFS answers for a folder as for an empty file, but for the tag.
            Ok(object) if object.e_tag() == Some("\"\"") && object.content_length == Some(0) => Ok(None),
            Ok(object) if object.e_tag.is_some() => Ok(Some(object)),
            Ok(_) => Err(self.not_s3()),
            // Not any 404: that is also what a proxy says while the store behind it is away.
            Err(error) if error.code() == Some("NoSuchKey") => Ok(None),
            Err(error) => Err(self.failed("read from")(error)),
        }
    }

    async fn receive(&self, mut body: ByteStream, sink: &Arc<Sink>, range: Range<u64>) -> Result<Digest> {
        let mut digest = Digest::default();
        loop {
            let (mut batch, mut length) = (Vec::new(), 0);
            while length < CHUNK_BYTES
                && let Some(chunk) = self.next_chunk(&mut body).await?
            {
                length += chunk.len() as u64;
                batch.push(chunk);
            }
            let offset = range.start + digest.size;
            if length == 0 || offset + length > range.end {
                return if length == 0 && offset == range.end { Ok(digest) } else { Err(self.not_s3()) };
            }
            let sink = sink.clone();
            digest = blocking(move |_| {
                for chunk in &batch {
                    digest.update(chunk);
                }
                sink.write(offset, &batch)?;
                Ok(digest)
            })
            .await?;
        }
    }

    async fn next_chunk(&self, body: &mut ByteStream) -> Result<Option<Bytes>> {
        let chunk = tokio::time::timeout(SILENCE, body.try_next()).await.map_err(|_| self.silent())?;
        chunk.map_err(|error| self.unreachable(&error))
    }
}

/// How many bytes an answer carries, and how many the object has. A store may ignore the range and send all.
fn extent(answer: &GetObjectOutput) -> Option<(u64, u64)> {
    let length = u64::try_from(answer.content_length?).ok()?;
    let size = match answer.content_range() {
        Some(range) => range.rsplit_once('/')?.1.parse().ok()?,
        None => length,
    };
    (length <= size).then_some((length, size))
}
