//! `warnings.json`: the doubts about an Experiment's results, which must last as long as those do.

use cultivar_model::Warning;
use cultivar_protocol::control::Notice;
use serde::{Deserialize, Serialize};

use super::WARNINGS;
use crate::{Error, Result, Store, document};

#[derive(Serialize, Deserialize)]
struct File {
    warnings: Vec<Warning>,
}

/// A damaged file keeps nobody from the results, and is itself a warning.
pub async fn read_warnings(store: &Store, folder: &str) -> Result<Vec<Warning>> {
    match document::read::<File>(store, &format!("{folder}/{WARNINGS}")).await {
        Err(Error::Damaged(cause)) => {
            let message = format!("these results had a warning, which is lost, as {cause}");
            Ok(vec![Warning { reason: Notice::STORE_DAMAGED.into(), message }])
        }
        read => Ok(read?.map(|file| file.warnings).unwrap_or_default()),
    }
}

pub async fn write_warnings(store: &Store, folder: &str, warnings: &[Warning]) -> Result<()> {
    document::write(store, &format!("{folder}/{WARNINGS}"), &File { warnings: warnings.to_vec() }).await
}
