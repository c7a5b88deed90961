//! Finds the Experiments in a store, and makes of each the objects that a cluster would have. It only reads.

mod objects;

use std::{env, path::Path};

use anyhow::{Context, ensure};
use cultivar_protocol::pod::{S3Location, StoreLocation};
use cultivar_storage::{
    Store,
    records::{self, Loaded, StoredExperiment},
};
use futures::{StreamExt, TryStreamExt, stream};

pub use self::objects::Objects;

const DEPTH: usize = 4;
/// A bucket may also hold a data set.
const MOST_FOLDERS: usize = 2000;
const PARALLEL_REQUESTS: usize = 32;

pub struct Results {
    pub location: StoreLocation,
    /// The newest first.
    pub found: Vec<Found>,
    pub warnings: Vec<String>,
    store: Store,
}

#[derive(Clone)]
pub struct Found {
    pub folder: String,
    pub namespace: String,
    pub name: String,
    record: StoredExperiment,
}

impl Results {
    /// `place` is a folder or `s3://BUCKET/PATH`: an Experiment's own, or one above it.
    pub async fn open(place: &str) -> anyhow::Result<Self> {
        let (location, start) = locate(place)?;
        let mut results =
            Self { store: Store::open(&location, None), location, found: Vec::new(), warnings: Vec::new() };
        let mut level = match start {
            Some(folder) => vec![folder],
            None => results.store.list_top_folders(MOST_FOLDERS + 1).await?,
        };
        let mut seen = 0;
        for _ in 0..DEPTH {
            seen += level.len();
            ensure!(seen <= MOST_FOLDERS, "{place} has over {MOST_FOLDERS} folders; name the Experiment's own");
            level = results.look_into(level).await?;
        }
        results.found.sort_by_key(|found| std::cmp::Reverse((found.record.owner.created, found.record.heartbeat)));
        Ok(results)
    }

    /// Gives the folders inside those that are no Experiment's.
    async fn look_into(&mut self, folders: Vec<String>) -> anyhow::Result<Vec<String>> {
        let store = &self.store;
        let look = async |folder: String| {
            let record = records::load_experiment(store, &folder).await?;
            let inside =
                if record.is_none() { store.list_folders(&folder, None, MOST_FOLDERS + 1).await? } else { Vec::new() };
            anyhow::Ok((folder, record, inside))
        };
        let visible =
            folders.into_iter().filter(|folder| !folder.ends_with("lost+found") && !folder.starts_with(".client"));
        let looked: Vec<_> = stream::iter(visible).map(look).buffered(PARALLEL_REQUESTS).try_collect().await?;
        let mut below = Vec::new();
        for (folder, record, inside) in looked {
            below.extend(inside.iter().map(|name| format!("{folder}/{name}")));
            match record {
                Some(Loaded { content: Ok(record), .. }) => {
                    let (namespace, name) = record.owner.name.split_once('/').unwrap_or(("", &record.owner.name));
                    self.found.push(Found { folder, namespace: namespace.into(), name: name.into(), record });
                }
                Some(Loaded { content: Err(cause), .. }) => {
                    self.warnings.push(format!("{cause}; running its Experiment again mends that"));
                }
                None => {}
            }
        }
        Ok(below)
    }

    pub async fn load(&self, found: &Found) -> anyhow::Result<Objects> {
        // For its latest heartbeat.
        let record = records::read_experiment(&self.store, &found.folder).await?;
        let found = &Found { record: record.with_context(|| format!("{} has gone", found.folder))?, ..found.clone() };
        Box::pin(objects::load(&self.store, found)).await.with_context(|| format!("cannot read {}", found.folder))
    }

    /// The first `count` trials, if the search has over `of_over`. The Experiment's status tells nothing of them.
    pub async fn load_first(&self, found: &Found, count: u64, of_over: u64) -> anyhow::Result<Option<Objects>> {
        Box::pin(objects::load_first(&self.store, found, count, of_over)).await
    }
}

/// The store, and the folder in it to start from.
fn locate(place: &str) -> anyhow::Result<(StoreLocation, Option<String>)> {
    if let Some(rest) = place.strip_prefix("s3://") {
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let endpoint = variable("AWS_ENDPOINT_URL_S3").or_else(|| variable("AWS_ENDPOINT_URL"));
        let ca_bundle = variable("AWS_CA_BUNDLE").map(std::fs::read_to_string).transpose();
        let location = S3Location {
            bucket: bucket.to_owned(),
            path_style: endpoint.is_some(),
            endpoint,
            region: None,
            credentials_dir: None,
            ca_bundle: ca_bundle.context("cannot read the file that AWS_CA_BUNDLE names")?,
        };
        return Ok((StoreLocation::S3(location), Some(path.trim_matches('/').to_owned()).filter(|it| !it.is_empty())));
    }
    ensure!(!place.contains("://"), "--store takes a folder or s3://BUCKET/PATH, not {place}");
    let folder = Path::new(place).canonicalize().with_context(|| format!("cannot open the store {place}"))?;
    ensure!(folder.is_dir(), "the store {place} is not a folder");
    let own = folder.parent().zip(folder.file_name()).filter(|_| folder.join("experiment.json").exists());
    let text = |path: &Path| path.to_string_lossy().into_owned();
    Ok(match own {
        Some((parent, name)) => (StoreLocation::Volume { root: text(parent) }, Some(text(name.as_ref()))),
        None => (StoreLocation::Volume { root: text(&folder) }, None),
    })
}
