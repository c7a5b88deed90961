//! Fits an Experiment to this machine, and says what of it can't be honoured here.
//!
//! The template stays as it is written, so that results have the same revision here and on a cluster.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use cultivar_api::{Experiment, ExperimentSpec, PvcStorage, Storage};
use serde_json::Value;

use crate::gpus;

pub struct Fitted {
    pub experiment: Experiment,
    /// What stands for the claim. Absent with S3.
    pub store: Option<PathBuf>,
    pub notes: Vec<String>,
    /// What is started as each agent.
    pub plugin: PathBuf,
    pub(crate) gpus: Vec<String>,
}

/// A `store` takes the place of whichever `storage` the Experiment has.
pub fn fit(mut experiment: Experiment, store: Option<&Path>) -> anyhow::Result<Fitted> {
    let (spec, gpus) = (&mut experiment.spec, gpus::find());
    let ignored = ignored(spec);
    let mut notes =
        Vec::from_iter((!ignored.is_empty()).then(|| format!("a local run ignores {}", ignored.join(", "))));
    spec.suspend = false;
    notes.extend(share_gpus(spec, gpus.len())?);

    let store = spec.storage.as_mut().map(|storage| choose_store(storage, store, &mut notes)).transpose()?.flatten();
    Ok(Fitted { experiment, store, notes, plugin: std::env::current_exe()?, gpus })
}

fn choose_store(
    storage: &mut Storage,
    store: Option<&Path>,
    notes: &mut Vec<String>,
) -> anyhow::Result<Option<PathBuf>> {
    Ok(if store.is_some() || storage.s3.is_none() {
        notes.extend(storage.s3.take().map(|s3| format!("--store takes the place of the bucket {}", s3.bucket)));
        storage.pvc.get_or_insert_with(|| PvcStorage { claim_name: "local".into() });
        let folder = store.unwrap_or(Path::new(cultivar_model::DEFAULT_STORE));
        Some(make_store(folder).with_context(|| format!("cannot make the store {}", folder.display()))?)
    } else {
        let has_secret = storage.s3.as_ref().is_some_and(|s3| s3.secret_name.is_some());
        notes.extend(has_secret.then(|| "your own AWS credentials take the place of storage.s3.secretName".to_owned()));
        None
    })
}

fn make_store(folder: &Path) -> std::io::Result<PathBuf> {
    if !folder.exists() {
        fs::create_dir_all(folder)?;
        // Keeps it out of commits, and out of `--code`.
        fs::write(folder.join(".gitignore"), "*\n")?;
    }
    folder.canonicalize()
}

fn share_gpus(spec: &mut ExperimentSpec, present: usize) -> anyhow::Result<Option<String>> {
    let limit = &spec.workers.template["spec"]["containers"][0]["resources"]["limits"][gpus::RESOURCE];
    let asked = limit.as_u64().or_else(|| limit.as_str()?.parse().ok()).unwrap_or(0) * u64::from(spec.workers.replicas);
    if asked == 0 {
        return Ok(None);
    }
    if present == 0 {
        return Ok(Some("the template asks for GPUs, and this machine has none, so trials run without".to_owned()));
    }
    let groups = present as u64 / asked;
    ensure!(groups > 0, "a trial needs {asked} GPUs, and this machine has {present}");
    let most = u32::try_from(groups)?.saturating_mul(spec.workers.trials_per_group);
    let note = format!("this machine's GPUs are enough for a parallelism of {most}, not {}", spec.parallelism);
    Ok((most < spec.parallelism).then(|| spec.parallelism = most).map(|()| note))
}

fn ignored(spec: &ExperimentSpec) -> Vec<String> {
    let template = &spec.workers.template;
    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    let others = |value: &Value, used: &[&str]| -> Vec<String> {
        let names = value.as_object().into_iter().flat_map(|fields| fields.keys());
        names.filter(|name| !used.contains(&name.as_str())).cloned().collect()
    };
    let has_folder = container["workingDir"].as_str().is_some_and(|folder| Path::new(folder).is_dir());
    let working_dir = if has_folder { "workingDir" } else { "" };
    let mut ignored = others(container, &["name", "command", "args", "env", "resources", working_dir]);
    ignored.retain(|field| field != "image" || container["image"] != "local");
    let limits = others(&container["resources"]["limits"], &[gpus::RESOURCE]);
    ignored.extend(limits.iter().map(|name| format!("the limit on {name}")));
    let variables = container["env"].as_array().into_iter().flatten().filter(|it| !it["valueFrom"].is_null());
    let names = variables.filter_map(|variable| variable["name"].as_str());
    ignored.extend(names.map(|name| format!("valueFrom of {name} (it has this shell's value)")));
    let sidecars = pod["containers"].as_array().into_iter().flatten().skip(1);
    ignored.extend(sidecars.filter_map(|it| Some(format!("the container {}", it["name"].as_str()?))));
    ignored.extend(others(pod, &["containers", "terminationGracePeriodSeconds", "restartPolicy"]));
    ignored.extend(others(template, &["spec"]).iter().map(|name| format!("the template's {name}")));
    let fields = [
        ("workers.placement", spec.workers.placement.is_some()),
        ("checkpoints.stagingVolume", spec.checkpoints.staging_volume.is_some()),
        ("suspend", spec.suspend),
    ];
    ignored.extend(fields.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned()));
    ignored
}
