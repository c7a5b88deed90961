//! Deleting an Experiment's data, and nothing else that shares its folder.

use serde::de::IgnoredAny;

use super::{EXPERIMENT, StoredExperiment, TRACKING, TRIAL, WARNINGS, is_code_archive};
use crate::{
    Error, Result, Store, artifacts, checkpoint, document, history, key, lineage,
    tasks::{PARALLEL_FILES, in_parallel},
};

/// Deletes an Experiment's trials and then its `experiment.json`. The caller has checked who owns it.
///
/// What stays: the folder `keep`, given from the store's root; another Experiment's folder at any depth; and whatever
/// isn't part of our layout. Each record goes after the files that it vouches for, so a repeat finds what is left.
pub async fn delete_experiment(store: &Store, folder: &str, keep: Option<&str>) -> Result<()> {
    let folder = &key::normalize(folder)?;
    let keep = keep.map(key::normalize).transpose()?;
    let keep = keep.as_slice();
    let names = store.list_folders(folder, None, usize::MAX).await?;
    let trials = names.iter().map(|name| delete_trial(store, format!("{folder}/{name}"), keep));
    in_parallel(PARALLEL_FILES, trials).await?;

    let record = format!("{folder}/{EXPERIMENT}");
    if is_within(keep, &record) {
        return Ok(());
    }
    store.delete_folder(&format!("{folder}/{TRACKING}")).await?;
    let archives = store.list_files(folder).await?.into_iter().filter(|path| is_code_archive(path));
    store.delete(&archives.map(|path| format!("{folder}/{path}")).collect::<Vec<_>>()).await?;
    let warnings = format!("{folder}/{WARNINGS}");
    if store.get(&warnings).await?.is_some_and(|bytes| !document::is_foreign(&bytes)) {
        store.delete(&[warnings]).await?;
    }
    let parent = folder.clone();
    let is_beside_record = move |key: &str| key::below(&parent, key).is_some_and(|rest| !rest.contains('/'));
    store.abort_uploads(folder, is_beside_record).await?;
    store.delete(&[record]).await
}

async fn delete_trial(store: &Store, folder: String, keep: &[String]) -> Result<()> {
    let record = format!("{folder}/{TRIAL}");
    let Some(bytes) = store.get(&record).await?.filter(|bytes| !document::is_foreign(bytes)) else { return Ok(()) };
    // A damaged record is still ours, but a newer format may have a layout that we would get wrong.
    if let Err(newer @ Error::Refused(_)) = document::parse::<IgnoredAny>(&record, &bytes) {
        return Err(newer);
    }

    let paths = store.list_files(&folder).await?;
    let mut spared = keep.to_vec();
    spared.extend(nested_experiments(store, &folder, &paths).await?);
    let (mut manifests, mut files) = (Vec::new(), Vec::new());
    for path in paths {
        let key = format!("{folder}/{path}");
        match checkpoint::containing(&path) {
            _ if is_within(&spared, &key) => {}
            Some((_, checkpoint::MANIFEST)) => manifests.push(key),
            Some(_) => files.push(key),
            None if history::is_history(&path) || artifacts::is_artifact(&path) => files.push(key),
            None if lineage::is_record(&path) => files.push(key),
            None => {}
        }
    }
    store.delete(&manifests).await?;
    store.delete(&files).await?;

    let keep_record = is_within(&spared, &record);
    store.abort_uploads(&folder, move |key| !is_within(&spared, key)).await?;
    if keep_record { Ok(()) } else { store.delete(&[record]).await }
}

/// The folders in which `paths` has an Experiment's record. A program's own `experiment.json` is just an artifact.
async fn nested_experiments(store: &Store, folder: &str, paths: &[String]) -> Result<Vec<String>> {
    let mut nested = Vec::new();
    for path in paths {
        let key = format!("{folder}/{path}");
        let Some((parent, EXPERIMENT)) = key.rsplit_once('/') else { continue };
        match document::read::<StoredExperiment>(store, &key).await {
            Ok(Some(_)) | Err(Error::Refused(_)) => nested.push(parent.to_owned()),
            Ok(None) | Err(Error::Damaged(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(nested)
}

fn is_within(folders: &[String], key: &str) -> bool {
    folders.iter().any(|folder| key::below(folder, key).is_some())
}
