//! `Content-MD5`, without which AWS refuses a write to a bucket that has a retention period.
//!
//! Every S3 server knows it, unlike the newer checksums. It costs a second pass over a file, so it is sent on demand.

use std::sync::{Arc, atomic::Ordering};

use aws_sdk_s3::{
    error::{ProvideErrorMetadata, SdkError},
    primitives::ByteStream,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};

use super::{S3, failure::status, upload::Reader};
use crate::{
    Result,
    local::{CHUNK_BYTES, pieces},
    tasks::blocking,
};

/// What a write sends, as often as it takes.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    Bytes(&'a Bytes),
    File(&'a Arc<Reader>),
}

impl Body<'_> {
    pub fn size(self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(reader) => reader.range.end - reader.range.start,
        }
    }

    pub fn stream(self) -> ByteStream {
        match self {
            Self::Bytes(bytes) => bytes.clone().into(),
            Self::File(reader) => reader.body(),
        }
    }

    async fn md5(self) -> Result<String> {
        let md5 = match self {
            Self::Bytes(bytes) => Md5::digest(bytes),
            Self::File(reader) => {
                let reader = reader.clone();
                blocking(move |caller| {
                    let mut md5 = Md5::new();
                    for range in pieces(reader.range.clone(), CHUNK_BYTES) {
                        caller.still_waiting()?;
                        md5.update(reader.source.read(range)?);
                    }
                    Ok(md5.finalize())
                })
                .await?
            }
        };
        Ok(BASE64_STANDARD.encode(md5))
    }
}

impl S3 {
    /// `send` makes the request, given the header's value. The outer error is that of reading the file.
    pub(super) async fn with_md5_on_demand<T, E: ProvideErrorMetadata, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        body: Body<'_>,
        send: impl Fn(Option<String>) -> F,
    ) -> Result<Result<T, SdkError<E>>> {
        if !self.demands_md5.load(Ordering::Relaxed) {
            match send(None).await {
                Err(error) if asks_for_md5(&error) => {}
                // A server that refuses early and hangs up on the rest of a long body may never be heard.
                Err(SdkError::DispatchFailure(failure)) if body.size() > CHUNK_BYTES && !failure.is_timeout() => {}
                outcome => return Ok(outcome),
            }
        }
        let outcome = send(Some(body.md5().await?)).await;
        self.demands_md5.fetch_or(outcome.is_ok(), Ordering::Relaxed);
        Ok(outcome)
    }
}

/// AWS's code is `InvalidRequest`, and only its message names the header. Others have `MissingContentMD5`.
fn asks_for_md5<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    let mut words = [error.code(), error.message()].into_iter().flatten();
    status(error) == Some(400) && words.any(|text| text.to_lowercase().contains("md5"))
}
