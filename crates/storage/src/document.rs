//! JSON files that carry a format version: manifests, clone records, and those of `records`.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, Result, Store, Version};

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned<T> {
    format_version: u64,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u64,
}

pub async fn write(store: &Store, key: &str, content: &impl Serialize) -> Result<()> {
    store.put(key, pretty(&Versioned { format_version: FORMAT_VERSION, content })).await
}

/// A document as it was found, and the version that a write in its place must name.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded<T> {
    /// Or how it is damaged.
    pub content: Result<T, String>,
    pub version: Version,
}

pub async fn load<T: DeserializeOwned>(store: &Store, key: &str) -> Result<Option<Loaded<T>>> {
    let Some((bytes, version)) = store.get_versioned(key).await? else { return Ok(None) };
    let content = match parse(key, &bytes) {
        Err(Error::Damaged(cause)) => Err(cause),
        parsed => Ok(parsed?),
    };
    Ok(Some(Loaded { content, version }))
}

pub async fn replace(
    store: &Store,
    key: &str,
    content: &impl Serialize,
    expected: Option<&Version>,
) -> Result<Option<Version>> {
    store.put_if(key, pretty(&Versioned { format_version: FORMAT_VERSION, content }), expected).await
}

pub async fn read<T: DeserializeOwned>(store: &Store, key: &str) -> Result<Option<T>> {
    store.get(key).await?.map(|bytes| parse(key, &bytes)).transpose()
}

pub fn parse<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    let damaged = |error| Error::Damaged(format!("{key} is damaged: {error}"));
    // The version comes first, because a newer file need not have today's fields.
    let Header { format_version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if format_version > FORMAT_VERSION {
        return Err(Error::Refused(format!(
            "{key} has format version {format_version}, and this Cultivar reads up to {FORMAT_VERSION}: upgrade it"
        )));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// Whether this is another tool's file that happens to have one of our names: sound JSON, without our version.
pub fn is_foreign(bytes: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(bytes).is_ok_and(|value| !value["formatVersion"].is_u64())
}

pub fn pretty(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("every key is a string");
    bytes.push(b'\n');
    bytes
}
