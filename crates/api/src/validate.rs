//! The checks that the CRD's schema and rules can't make.

use std::fmt::Display;

use k8s_openapi::api::core::v1::Container;

use crate::{ExperimentSpec, scheduler::NEEDS_ONE_SCHEDULER, storage::normalize_path};

/// A fault in an Experiment's spec.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.{field}: {problem}")]
pub struct SpecError {
    pub field: String,
    pub problem: String,
}

impl SpecError {
    pub(crate) fn new(field: impl Into<String>, problem: impl Display) -> Self {
        Self { field: field.into(), problem: problem.to_string() }
    }
}

impl ExperimentSpec {
    /// The first fault, if there is one.
    pub fn validate(&self) -> Result<(), SpecError> {
        let trials = self.search()?.total();
        self.check_scheduler(trials)?;
        self.check_stop_rules()?;
        // The CRD refuses these too. They are checked again because what gets deleted depends on them.
        check_folder("storage.path", self.storage.as_ref().and_then(|storage| storage.path.as_deref()))?;
        check_folder("initialCheckpoint", self.initial_checkpoint.as_deref())?;

        let pod = self.workers.pod_template()?.spec.unwrap_or_default();
        if let Some(name) = &self.checkpoints.staging_volume
            && !pod.volumes.iter().flatten().any(|volume| volume.name == *name)
        {
            let problem = format!("the pod template has no volume named {name:?}");
            return Err(SpecError::new("checkpoints.stagingVolume", problem));
        }
        self.check_placeholders(&pod.containers[0])
    }

    fn check_scheduler(&self, trials: u64) -> Result<(), SpecError> {
        let Some(scheduler) = &self.scheduler else { return Ok(()) };
        self.scheduler().ok_or_else(|| SpecError::new("scheduler", NEEDS_ONE_SCHEDULER))?;
        let Some(replay) = &scheduler.replay else { return Ok(()) };
        if trials != 1 {
            let problem = format!("runs one trial, but the search has {trials}; turn each grid into a choice");
            return Err(SpecError::new("scheduler.replay", problem));
        }
        check_folder("scheduler.replay.checkpoint", Some(&replay.checkpoint))
    }

    fn check_placeholders(&self, trainer: &Container) -> Result<(), SpecError> {
        let command = trainer.command.iter().flatten().enumerate().map(|(i, text)| (format!("command[{i}]"), text));
        let args = trainer.args.iter().flatten().enumerate().map(|(i, text)| (format!("args[{i}]"), text));
        let env =
            trainer.env.iter().flatten().filter_map(|var| Some((format!("env[{}]", var.name), var.value.as_ref()?)));
        for (place, text) in command.chain(args).chain(env) {
            if let Some(name) = placeholders(text).find(|name| self.parameters.iter().all(|p| p.name != *name)) {
                let field = format!("workers.template.spec.containers[0].{place}");
                return Err(SpecError::new(field, format!("${{params.{name}}} names no parameter")));
            }
        }
        Ok(())
    }
}

/// The names in `${params.<name>}`.
fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split("${params.").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

fn check_folder(field: &str, path: Option<&str>) -> Result<(), SpecError> {
    match path.map(normalize_path) {
        Some(path) if path.is_empty() || path.split('/').any(|part| part == "..") => {
            Err(SpecError::new(field, "must name a folder inside the claim or bucket, without .."))
        }
        _ => Ok(()),
    }
}
