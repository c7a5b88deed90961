//! Writes with `If-None-Match` and `If-Match`, which some stores refuse and some ignore.

use aws_sdk_s3::error::ProvideErrorMetadata;
use bytes::Bytes;

use super::{S3, checksum::Body, client::time_for, failure::status};
use crate::{Result, Version, backend::Backend, key};

enum Outcome {
    Written(Version),
    ConditionFailed,
    NotImplemented,
}

impl S3 {
    pub(super) async fn upload_if(
        &self,
        key: &str,
        bytes: Bytes,
        expected: Option<&Version>,
    ) -> Result<Option<Version>> {
        if self.honours_conditions(key::ancestors(key).last().unwrap_or(key)).await? {
            return match self.send_if(key, bytes, expected).await? {
                Outcome::Written(version) => Ok(Some(version)),
                Outcome::ConditionFailed => Ok(None),
                Outcome::NotImplemented => Err(self.trouble("has stopped taking conditional writes")),
            };
        }
        if self.download_bytes(key).await?.map(|(_, version)| version).as_ref() != expected {
            return Ok(None);
        }
        self.upload_bytes(key, bytes).await.map(Some)
    }

    /// Both conditions must refuse what they should, and a right version must pass.
    pub(super) async fn try_conditions(&self, folder: &str) -> Result<bool> {
        let key = key::hidden_in(folder);
        let version = self.upload_bytes(&key, Bytes::new()).await?;
        let wrong = Version(format!("\"{:032}\"", 0));
        // One at a time, or S3 may call them a conflict.
        let honoured = async {
            let send = |expected| self.send_if(&key, Bytes::new(), expected);
            Ok(matches!(send(Some(&version)).await?, Outcome::Written(_))
                && matches!(send(Some(&wrong)).await?, Outcome::ConditionFailed)
                && matches!(send(None).await?, Outcome::ConditionFailed))
        };
        let honoured = honoured.await;
        self.delete_probe(&key).await;
        honoured
    }

    async fn send_if(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<Outcome> {
        let (client, body) = (self.clients.current().await?, Body::Bytes(&bytes));
        let send = |md5| {
            let request = client.put_object().bucket(&self.location.bucket).key(key).set_content_md5(md5);
            let request = match expected {
                Some(Version(tag)) => request.if_match(tag),
                None => request.if_none_match("*"),
            };
            Box::pin(request.body(body.stream()).customize().config_override(time_for(body.size())).send())
        };
        let error = match self.with_md5_on_demand(body, send).await? {
            Ok(answer) => return answer.e_tag.map(|tag| Outcome::Written(Version(tag))).ok_or_else(|| self.not_s3()),
            Err(error) => error,
        };
        match (status(&error), error.code()) {
            (Some(412), _) | (_, Some("ConditionalRequestConflict" | "NoSuchKey")) => Ok(Outcome::ConditionFailed),
            (Some(501), _) | (_, Some("NotImplemented" | "InvalidArgument" | "InvalidRequest")) => {
                Ok(Outcome::NotImplemented)
            }
            _ => Err(self.failed("write to")(error)),
        }
    }
}
