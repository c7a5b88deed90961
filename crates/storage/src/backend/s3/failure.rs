//! S3's errors in plain words.
//!
//! The same cause gives the same text, with no request id or key, so that status doesn't change with each attempt.

use std::{error::Error as StdError, iter::successors};

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use super::S3;
use crate::Error;

impl S3 {
    /// For `map_err`, with a verb such as `write to`.
    pub(super) fn failed<E>(&self, verb: &'static str) -> impl Fn(SdkError<E>) -> Error
    where
        E: ProvideErrorMetadata + StdError + 'static,
    {
        move |error| match (&error, error.code(), status(&error)) {
            // The SDK makes that code up for a 404 with no body.
            (_, Some(code), _) if code != "NotFound" => self.refused(verb, code, error.message()),
            (_, _, Some(status @ 300..)) => self.trouble(&format!("answers HTTP {status}")),
            (_, _, Some(_)) => self.not_s3(),
            (SdkError::TimeoutError(_), ..) => self.silent(),
            _ => self.unreachable(&error),
        }
    }

    /// Explains one of S3's error codes.
    pub(super) fn refused(&self, verb: &str, code: &str, message: Option<&str>) -> Error {
        let bucket = &self.location.bucket;
        let what = match code {
            // No wait would help these.
            "KeyTooLongError" | "XMinioInvalidObjectName" | "XMinioInvalidResourceName" | "EntityTooLarge" => {
                return Error::Local(format!("S3 can't hold a file of this name or size ({code})"));
            }
            "NoSuchBucket" => format!("has no bucket {bucket}"),
            "InvalidBucketName" => format!("doesn't accept {bucket:?} as a bucket's name"),
            "InvalidAccessKeyId" => "doesn't know the access key; check AWS_ACCESS_KEY_ID".into(),
            "SignatureDoesNotMatch" => "rejects the secret key; check AWS_SECRET_ACCESS_KEY".into(),
            "ExpiredToken" | "InvalidToken" | "InvalidTokenId" => {
                "rejects the session token; check AWS_SESSION_TOKEN".into()
            }
            _ if code.starts_with("KMS.")
                || (code == "AccessDenied" && message.is_some_and(|it| it.contains("kms:"))) =>
            {
                format!(
                    "can't use the KMS key of bucket {bucket}; it takes kms:GenerateDataKey and kms:Decrypt on an enabled key"
                )
            }
            "AccessDenied" | "AllAccessDisabled" => format!("denies permission to {verb} bucket {bucket}"),
            "PermanentRedirect" | "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException" => {
                format!("has bucket {bucket} in another region; check storage.s3.region")
            }
            "RequestTimeTooSkewed" => "rejects this node's clock as too far off".into(),
            "XMinioStorageFull" | "XMinioAdminBucketQuotaExceeded" | "QuotaExceeded" | "InsufficientCapacity" => {
                format!("has no space left for bucket {bucket}")
            }
            "SlowDown" | "ServiceUnavailable" => "is overloaded or unavailable".into(),
            // The store's own words are logged and not shown, since some repeat the request, token and all.
            _ => {
                tracing::debug!(code, message, "S3 refused a request");
                format!("failed to {verb} bucket {bucket}")
            }
        };
        let code: String = code.chars().filter(char::is_ascii_graphic).take(64).collect();
        self.trouble(&format!("{what} ({code})"))
    }

    pub(super) fn unreachable(&self, error: &(dyn StdError + 'static)) -> Error {
        let causes: Vec<_> = successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect();
        let mentions = |words| causes.iter().any(|cause| cause.contains(words));
        let root = causes.last().map_or("", String::as_str);
        if mentions("error occurred while loading credentials") || mentions("provider was not properly configured") {
            // STS's own words repeat the request, so only the kind is shown.
            tracing::debug!(?causes, "the pod's identity gave no S3 credentials");
            // The first of the causes is about the request to S3.
            let cause = [
                ("AccessDenied", "STS refuses the role; check its trust policy against the service account"),
                ("InvalidIdentityToken", "STS rejects the token; check the cluster's OIDC provider in IAM"),
                ("ExpiredToken", "its token has expired"),
                ("dispatch failure", "the service that issues them can't be reached"),
                ("No such file", "its token file is missing"),
            ];
            let cause = cause
                .into_iter()
                .find(|(words, _)| causes[1..].iter().any(|it| it.contains(words)))
                .map_or("its provider failed", |(_, cause)| cause);
            Error::Trouble(format!("the pod has an identity, but got no S3 credentials with it: {cause}"))
        } else if mentions("credential") || mentions("no auth") || mentions("identity") {
            tracing::debug!(?causes, "no S3 credentials");
            Error::Trouble("the pod has no S3 credentials: set storage.s3.secretName, or give it an identity".into())
        } else if mentions("invalid peer certificate") {
            self.trouble(&format!("has a certificate that isn't trusted; check the CA bundle ({root})"))
        } else if mentions("dns error") {
            self.trouble("can't be reached: its name doesn't resolve")
        } else if mentions("endpoint") {
            Error::Trouble("storage.s3's endpoint, region or bucket doesn't make a valid URL".into())
        } else {
            self.trouble(&format!("can't be reached: {root}"))
        }
    }

    pub(super) fn silent(&self) -> Error {
        self.trouble("doesn't answer in time")
    }

    /// A proxy's maintenance page must not pass for a file's content, nor for an empty listing.
    pub(super) fn not_s3(&self) -> Error {
        self.trouble("gave an answer that is broken or not S3's")
    }

    pub(super) fn trouble(&self, what: &str) -> Error {
        Error::Trouble(match &self.location.endpoint {
            Some(endpoint) => format!("S3 at {} {what}", endpoint_host(endpoint)),
            None => format!("S3 {what}"),
        })
    }
}

pub fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// Leaves out the parts of a URL that could hold a secret.
pub fn endpoint_host(endpoint: &str) -> &str {
    let rest = endpoint.split_once("://").map_or(endpoint, |(_, rest)| rest);
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    rest.split(['/', '?', '#']).next().unwrap_or(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_endpoints_host_is_shown() {
        assert_eq!(endpoint_host("https://user:p@ss/word@store.example:9000/path?token=1"), "store.example:9000");
        assert_eq!(endpoint_host("store.example"), "store.example");
    }
}
