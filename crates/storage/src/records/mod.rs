//! `experiment.json`, `trial.json` and `warnings.json`: what a new cluster needs to continue from the store alone.

mod reclaim;
mod warnings;

use cultivar_protocol::{
    Params,
    store_task::{Owner, StoredTrial},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    reclaim::delete_experiment,
    warnings::{read_warnings, write_warnings},
};
pub use crate::document::Loaded;
use crate::{
    Error, Result, Store, Version, document,
    tasks::{PARALLEL_FILES, in_parallel},
};

const EXPERIMENT: &str = "experiment.json";
const TRIAL: &str = "trial.json";
const WARNINGS: &str = "warnings.json";
/// The folder, beside the trials', with the ids of their runs in experiment trackers.
pub const TRACKING: &str = ".tracking";

/// The file, beside the trials' folders, with the shipped code that has this SHA-256.
pub fn code_archive(digest: &str) -> String {
    format!("code-{digest}.tar.gz")
}

fn is_code_archive(path: &str) -> bool {
    let digest = path.strip_prefix("code-").and_then(|rest| rest.strip_suffix(".tar.gz"));
    digest.is_some_and(|digest| digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The content of `experiment.json`, beside its format version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredExperiment {
    pub owner: Owner,
    /// When the owner was last known to be alive.
    pub heartbeat: Timestamp,
    pub incarnation: u32,
    pub seed: u64,
    /// The fields of the spec that must be equal for a resume.
    pub identity: Params,
    /// The spec without what could hold a secret, for people to read.
    pub spec: Value,
}

pub async fn read_experiment(store: &Store, folder: &str) -> Result<Option<StoredExperiment>> {
    document::read(store, &format!("{folder}/{EXPERIMENT}")).await
}

pub async fn write_experiment(store: &Store, folder: &str, experiment: &StoredExperiment) -> Result<()> {
    document::write(store, &format!("{folder}/{EXPERIMENT}"), experiment).await
}

pub async fn load_experiment(store: &Store, folder: &str) -> Result<Option<Loaded<StoredExperiment>>> {
    document::load(store, &format!("{folder}/{EXPERIMENT}")).await
}

/// Writes it under the condition of [`Store::put_if`].
pub async fn replace_experiment(
    store: &Store,
    folder: &str,
    experiment: &StoredExperiment,
    expected: Option<&Version>,
) -> Result<Option<Version>> {
    document::replace(store, &format!("{folder}/{EXPERIMENT}"), experiment, expected).await
}

pub async fn load_trial(store: &Store, trial_folder: &str) -> Result<Option<Loaded<StoredTrial>>> {
    document::load(store, &format!("{trial_folder}/{TRIAL}")).await
}

pub async fn read_trial(store: &Store, trial_folder: &str) -> Result<Option<StoredTrial>> {
    document::read(store, &format!("{trial_folder}/{TRIAL}")).await
}

/// `phase` and `parameters` go at the top of the file, for people. Nothing reads them back.
pub async fn write_trial(
    store: &Store,
    trial_folder: &str,
    stored: &StoredTrial,
    phase: &str,
    parameters: &Params,
) -> Result<()> {
    document::write(store, &format!("{trial_folder}/{TRIAL}"), &TrialFile { phase, parameters, stored }).await
}

/// As [`write_trial`], under the condition of [`Store::put_if`].
pub async fn replace_trial(
    store: &Store,
    trial_folder: &str,
    stored: &StoredTrial,
    phase: &str,
    parameters: &Params,
    expected: Option<&Version>,
) -> Result<Option<Version>> {
    let file = TrialFile { phase, parameters, stored };
    document::replace(store, &format!("{trial_folder}/{TRIAL}"), &file, expected).await
}

#[derive(Serialize)]
struct TrialFile<'a> {
    phase: &'a str,
    parameters: &'a Params,
    #[serde(flatten)]
    stored: &'a StoredTrial,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrialPage {
    pub trials: Vec<StoredTrial>,
    /// Folders whose `trial.json` is damaged, by name, each with the reason.
    pub unreadable: Vec<(String, String)>,
    /// The following page's `after`, absent on the last page.
    pub next: Option<String>,
}

/// Reads `trial.json` from the next `limit` folders of an Experiment. Folders without one are passed over, so a page
/// can be short, even empty, and yet not be the last.
pub async fn read_trials(store: &Store, folder: &str, after: Option<&str>, limit: usize) -> Result<TrialPage> {
    let limit = limit.max(1);
    let mut names = store.list_folders(folder, after, limit.saturating_add(1)).await?;
    let mut page = TrialPage { next: (names.len() > limit).then(|| names[limit - 1].clone()), ..TrialPage::default() };
    names.truncate(limit);
    let reads = names.into_iter().map(|name| async move {
        let key = format!("{folder}/{name}/{TRIAL}");
        let ours = store.get(&key).await?.filter(|bytes| !document::is_foreign(bytes));
        Ok(ours.map(|bytes| (name, document::parse(&key, &bytes))))
    });
    for (name, parsed) in in_parallel(PARALLEL_FILES, reads).await?.into_iter().flatten() {
        match parsed {
            Err(Error::Damaged(cause)) => page.unreadable.push((name, cause)),
            parsed => page.trials.push(parsed?),
        }
    }
    Ok(page)
}
