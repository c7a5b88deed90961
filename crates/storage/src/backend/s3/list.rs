//! Paged listings of keys, folders and unfinished uploads.

use aws_sdk_s3::{
    error::ProvideErrorMetadata,
    operation::list_objects_v2::{ListObjectsV2Output, builders::ListObjectsV2FluentBuilder},
    types::EncodingType,
};
use cultivar_protocol::reader::FileEntry;
use percent_encoding::percent_decode_str;

use super::{S3, upload::Upload};
use crate::{Result, backend::page_of_folders, key};

impl S3 {
    pub(super) async fn keys_below(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.objects_below(folder).await?.into_iter().map(|object| object.path).collect())
    }

    /// Their paths are whole keys.
    pub(super) async fn objects_below(&self, folder: &str) -> Result<Vec<FileEntry>> {
        let request = self.listing(folder).await?;
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let page = self.page(&request, &mut token).await?;
            keys.extend(page.contents().iter().filter_map(|object| {
                let version = format!(
                    "{} {}",
                    object.e_tag().unwrap_or_default(),
                    object.last_modified().map_or(0, aws_sdk_s3::primitives::DateTime::as_nanos)
                );
                let size = object.size().unwrap_or(0).unsigned_abs();
                Some(FileEntry { path: decode(object.key()?, page.encoding_type())?, size, version })
            }));
            if token.is_none() {
                return Ok(keys);
            }
        }
    }

    pub(super) async fn folders_in(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        // Only AWS's order can be relied on. SeaweedFS sorts folders without their `/`, so that pages would skip some.
        let is_ordered = self.location.endpoint.is_none();
        // `0` follows `/`, so this starts past everything inside `after`.
        let start = after.filter(|_| is_ordered).map(|name| format!("{folder}/{name}0"));
        let request = self.listing(folder).await?.delimiter("/").set_start_after(start);
        let (mut names, mut token) = (Vec::new(), None);
        loop {
            let page = self.page(&request, &mut token).await?;
            names.extend(page.common_prefixes().iter().filter_map(|common| {
                let prefix = decode(common.prefix()?, page.encoding_type())?;
                key::below(folder, &prefix)?.strip_suffix('/').filter(|name| key::is_plain(name)).map(str::to_owned)
            }));
            if token.is_none() || (is_ordered && names.len() >= limit) {
                return Ok(page_of_folders(names, after, limit));
            }
        }
    }

    async fn listing(&self, folder: &str) -> Result<ListObjectsV2FluentBuilder> {
        let request = self.clients.current().await?.list_objects_v2().bucket(&self.location.bucket);
        // XML can't carry every character that a file's name can.
        let prefix = (!folder.is_empty()).then(|| format!("{folder}/"));
        Ok(request.set_prefix(prefix).encoding_type(EncodingType::Url))
    }

    /// Fetches the page at `token`, and moves that on to the next page if there is one.
    async fn page(
        &self,
        request: &ListObjectsV2FluentBuilder,
        token: &mut Option<String>,
    ) -> Result<ListObjectsV2Output> {
        let page = request.clone().set_continuation_token(token.clone()).send().await.map_err(self.failed("list"))?;
        *token = match (page.is_truncated(), page.next_continuation_token()) {
            (Some(false), _) => None,
            (Some(true), Some(next)) if token.as_deref() != Some(next) => Some(next.to_owned()),
            _ => return Err(self.not_s3()),
        };
        Ok(page)
    }

    pub(super) async fn uploads_below(&self, folder: &str) -> Result<Vec<Upload>> {
        let mut uploads = self.uploads_with_prefix(Some(format!("{folder}/"))).await?;
        // MinIO takes a prefix for one exact key. With none it lists every bucket's uploads, but aborts only ours.
        if uploads.is_empty() && self.location.endpoint.is_some() {
            uploads = self.uploads_with_prefix(None).await?;
        }
        uploads.retain(|upload| key::below(folder, &upload.key).is_some());
        Ok(uploads)
    }

    async fn uploads_with_prefix(&self, prefix: Option<String>) -> Result<Vec<Upload>> {
        let request = self.clients.current().await?.list_multipart_uploads().bucket(&self.location.bucket);
        let request = request.set_prefix(prefix);
        let (mut uploads, mut markers) = (Vec::new(), (None, None));
        loop {
            let (key, id) = markers.clone();
            let page = match request.clone().set_key_marker(key).set_upload_id_marker(id).send().await {
                // This is housekeeping. A policy that leaves it out must not hold up every trial's end.
                Err(error) if matches!(error.code(), Some("AccessDenied" | "NotImplemented")) => {
                    tracing::warn!(code = error.code(), "S3 won't list unfinished uploads, so stale ones stay");
                    return Ok(uploads);
                }
                page => page.map_err(self.failed("list"))?,
            };
            uploads.extend(page.uploads().iter().filter_map(|upload| {
                Some(Upload { key: upload.key()?.to_owned(), id: upload.upload_id()?.to_owned() })
            }));
            let next = (page.next_key_marker, page.next_upload_id_marker);
            if page.is_truncated != Some(true) || next == markers || next == (None, None) {
                return Ok(uploads);
            }
            markers = next;
        }
    }
}

/// A store that ignores the request for URL encoding doesn't claim it in its answer.
fn decode(key: &str, encoding: Option<&EncodingType>) -> Option<String> {
    match encoding {
        Some(EncodingType::Url) => percent_decode_str(&key.replace('+', " ")).decode_utf8().ok().map(Into::into),
        _ => Some(key.to_owned()),
    }
}
