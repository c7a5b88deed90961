//! Names that a server would change, or would choke on as if it were down.

use bytes::Bytes;

use super::S3;
use crate::{Error, Result, key};

/// S3's own limit. Garage answers a longer key with 503, which would be waited out for ever.
pub const LONGEST_KEY: usize = 1024;

impl S3 {
    /// For files that users name. Ours are short and plain.
    pub(super) async fn check_name(&self, key: &str) -> Result<()> {
        if key.len() > LONGEST_KEY {
            return Err(Error::Local(format!("S3 can't hold a name of more than {LONGEST_KEY} bytes")));
        }
        if key.contains('\\') && !*self.keeps_backslashes.get_or_try_init(|| self.try_backslash(key)).await? {
            return Err(Error::Local("this S3 server can't hold a name with a backslash".into()));
        }
        Ok(())
    }

    /// SeaweedFS takes one for a slash. The file itself can't be the test, as it might replace another.
    async fn try_backslash(&self, beside: &str) -> Result<bool> {
        let folder = key::hidden_in(key::ancestors(beside).last().unwrap_or(beside));
        let key = format!("{folder}/a\\b");
        self.upload_bytes(&key, Bytes::new()).await?;
        let listed = self.keys_below(&folder).await;
        self.delete_probe(&key).await;
        Ok(listed?.contains(&key))
    }
}
