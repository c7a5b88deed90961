//! Uploads: parts in parallel, each streamed from disk.

use std::{
    ops::Range,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use aws_sdk_s3::{
    Client,
    error::{ProvideErrorMetadata, SdkError},
    operation::abort_multipart_upload::AbortMultipartUploadError,
    primitives::{ByteStream, SdkBody},
    types::{CompletedMultipartUpload, CompletedPart},
};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures::stream;
use http_body::Frame;
use http_body_util::StreamBody;

use super::{PARALLEL_PARTS, PART_BYTES, S3, checksum::Body, client::time_for};
use crate::{
    Digest, Error, Result, Version,
    local::{CHUNK_BYTES, Source, pieces},
    tasks::{blocking, in_parallel},
};

const MAX_PARTS: u64 = 10_000;

/// A multipart upload that has begun.
#[derive(Clone)]
pub struct Upload {
    pub key: String,
    pub id: String,
}

impl S3 {
    pub(super) async fn upload_bytes(&self, key: &str, bytes: Bytes) -> Result<Version> {
        self.put_object(key, Body::Bytes(&bytes)).await
    }

    pub(super) async fn upload_file(&self, key: &str, source: &Path, streams: usize) -> Result<Digest> {
        let path = source.to_owned();
        let source = Arc::new(blocking(move |_| Source::open(&path)).await?);
        let uploaded = match self.check_name(key).await {
            Ok(()) if source.size > PART_BYTES => self.upload_in_parts(key, &source, streams).await,
            Ok(()) => self.upload_whole(key, source).await,
            Err(error) => Err(error),
        };
        uploaded.map_err(|error| match error {
            Error::Local(cause) => Error::Local(format!("can't store {key}: {cause}")),
            other => other,
        })
    }

    async fn upload_whole(&self, key: &str, source: Arc<Source>) -> Result<Digest> {
        let _slot = self.transfer_slot().await;
        let size = source.size;
        if size <= CHUNK_BYTES {
            let bytes = blocking(move |_| source.read(0..size)).await?;
            let digest = Digest::of(&bytes);
            return self.upload_bytes(key, bytes.into()).await.map(|_| digest);
        }
        let reader = Reader::new(source, 0..size);
        let sent = self.put_object(key, Body::File(&reader)).await;
        self.settle(&reader, sent).map(|(digest, _)| digest)
    }

    async fn put_object(&self, key: &str, body: Body<'_>) -> Result<Version> {
        let client = self.clients.current().await?;
        let send = |md5| {
            let request = client.put_object().bucket(&self.location.bucket).key(key).set_content_md5(md5);
            let request = request.content_length(length(body.size())).body(body.stream());
            Box::pin(request.customize().config_override(time_for(body.size())).send())
        };
        let answer = self.with_md5_on_demand(body, send).await?.map_err(self.failed("write to"))?;
        answer.e_tag.map(Version).ok_or_else(|| self.not_s3())
    }

    async fn upload_in_parts(&self, key: &str, source: &Arc<Source>, streams: usize) -> Result<Digest> {
        let (client, bucket) = (&self.clients.current().await?, &self.location.bucket);
        let begun = Box::pin(client.create_multipart_upload().bucket(bucket).key(key).send()).await;
        let id = begun.map_err(self.failed("write to"))?.upload_id.ok_or_else(|| self.not_s3())?;
        let upload = &Upload { key: key.to_owned(), id };
        let mut guard = AbortOnDrop(Some((client.clone(), bucket.clone(), upload.clone())));

        let ranges = pieces(0..source.size, PART_BYTES.max(source.size.div_ceil(MAX_PARTS)));
        let parts = ranges.zip(1..).map(|(range, number)| self.upload_part(client, upload, number, source, range));
        let (digests, parts): (Vec<_>, _) = in_parallel(streams, parts).await?.into_iter().unzip();

        let parts = CompletedMultipartUpload::builder().set_parts(Some(parts)).build();
        let request = client.complete_multipart_upload().bucket(bucket).key(key).upload_id(&upload.id);
        let request = request.multipart_upload(parts).customize().config_override(time_for(source.size / 100));
        let answer = Box::pin(request.send()).await.map_err(self.failed("write to"))?;
        answer.e_tag.ok_or_else(|| self.not_s3())?;
        guard.0 = None;
        Ok(digests.into_iter().fold(Digest::default(), Digest::followed_by))
    }

    async fn upload_part(
        &self,
        client: &Client,
        upload: &Upload,
        number: i32,
        source: &Arc<Source>,
        range: Range<u64>,
    ) -> Result<(Digest, CompletedPart)> {
        let _slot = self.transfer_slot().await;
        let reader = Reader::new(source.clone(), range);
        let body = Body::File(&reader);
        let send = |md5| {
            let request = client.upload_part().bucket(&self.location.bucket).key(&upload.key).upload_id(&upload.id);
            let request = request.part_number(number).set_content_md5(md5).content_length(length(body.size()));
            Box::pin(request.body(body.stream()).customize().config_override(time_for(body.size())).send())
        };
        let outcome = self.with_md5_on_demand(body, send).await?;
        let (digest, answer) = self.settle(&reader, outcome.map_err(self.failed("write to")))?;
        Ok((digest, CompletedPart::builder().part_number(number).set_e_tag(answer.e_tag).build()))
    }

    /// To the SDK a file that can't be read is a broken connection, so the reader's account comes first.
    fn settle<T>(&self, reader: &Reader, sent: Result<T>) -> Result<(Digest, T)> {
        let (digest, answer) = (reader.replace_outcome(None).transpose()?, sent?);
        Ok((digest.ok_or_else(|| self.not_s3())?, answer))
    }

    pub(super) async fn abort_all(&self, uploads: &[Upload]) -> Result<()> {
        let client = &self.clients.current().await?;
        let aborts = uploads.iter().map(|upload| async move {
            abort(client, &self.location.bucket, upload).await.map_err(self.failed("delete from"))
        });
        in_parallel(PARALLEL_PARTS, aborts).await.map(drop)
    }
}

fn length(size: u64) -> i64 {
    i64::try_from(size).expect("a file's size fits")
}

async fn abort(client: &Client, bucket: &str, upload: &Upload) -> Result<(), SdkError<AbortMultipartUploadError>> {
    match Box::pin(client.abort_multipart_upload().bucket(bucket).key(&upload.key).upload_id(&upload.id).send()).await {
        Err(error) if error.code() == Some("AccessDenied") => {
            tracing::warn!(key = upload.key, "S3 denies permission to abort an unfinished upload, so it stays");
            Ok(())
        }
        Err(error) if error.code() != Some("NoSuchUpload") => Err(error),
        _ => Ok(()),
    }
}

/// Aborts an upload that failed or was cancelled, trying on for a few minutes in case an outage was the cause.
struct AbortOnDrop(Option<(Client, String, Upload)>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        let (Some((client, bucket, upload)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        runtime.spawn(async move {
            let attempt = || abort(&client, &bucket, &upload);
            if attempt.retry(ExponentialBuilder::new().with_max_times(8)).await.is_err() {
                tracing::warn!(key = upload.key, "an unfinished upload stays until the next sweep");
            }
        });
    }
}

/// A range of a file as a request's body. The digest is taken of the very bytes that are sent, in the same pass.
pub struct Reader {
    pub source: Arc<Source>,
    pub range: Range<u64>,
    /// Of the latest pass that came to an end. The SDK starts another for each retry.
    outcome: Mutex<Option<Result<Digest>>>,
}

impl Reader {
    fn new(source: Arc<Source>, range: Range<u64>) -> Arc<Self> {
        Arc::new(Self { source, range, outcome: Mutex::default() })
    }

    pub fn body(self: &Arc<Self>) -> ByteStream {
        let reader = self.clone();
        ByteStream::new(SdkBody::retryable(move || {
            let reader = reader.clone();
            let frames = stream::try_unfold(Digest::default(), move |digest| reader.clone().next_frame(digest));
            SdkBody::from_body_1_x(StreamBody::new(frames))
        }))
    }

    async fn next_frame(self: Arc<Self>, mut digest: Digest) -> Result<Option<(Frame<Bytes>, Digest)>> {
        let start = self.range.start + digest.size;
        let Some(range) = pieces(start..self.range.end, CHUNK_BYTES).next() else { return Ok(None) };
        let (source, is_last) = (self.source.clone(), range.end == self.range.end);
        let read = blocking(move |_| {
            let chunk = source.read(range)?;
            digest.update(&chunk);
            Ok((Frame::data(chunk.into()), digest))
        })
        .await;
        // Noted with the last chunk, because nobody need ask for more once the promised length has come.
        if is_last || read.is_err() {
            self.replace_outcome(Some(read.as_ref().map(|(_, digest)| *digest).map_err(Clone::clone)));
        }
        read.map(Some)
    }

    fn replace_outcome(&self, outcome: Option<Result<Digest>>) -> Option<Result<Digest>> {
        std::mem::replace(&mut self.outcome.lock().unwrap_or_else(PoisonError::into_inner), outcome)
    }
}
