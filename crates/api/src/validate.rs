//! The checks that the CRD's schema and rules can't make.

use std::fmt::Display;

use crate::{ExperimentSpec, scheduler::NEEDS_ONE_SCHEDULER, storage::normalize_path};

/// All members of a population exist at once, and every round reads them all.
const MAX_POPULATION: u64 = 10_000;
const MAX_PODS: u64 = 20_000;

/// A fault in an Experiment's spec.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.{field}: {problem}")]
pub struct SpecError {
    pub field: String,
    pub problem: String,
    /// The name that was taken for a parameter's, if that is the problem.
    pub unknown_parameter: Option<String>,
}

impl SpecError {
    pub(crate) fn new(field: impl Into<String>, problem: impl Display) -> Self {
        Self { field: field.into(), problem: problem.to_string(), unknown_parameter: None }
    }

    pub(crate) fn about_unknown(self, parameter: &str) -> Self {
        Self { unknown_parameter: Some(parameter.to_owned()), ..self }
    }
}

impl ExperimentSpec {
    /// The first fault, if there is one.
    pub fn validate(&self) -> Result<(), SpecError> {
        let search = self.search()?;
        self.check_scheduler(search.total())?;
        self.check_pod_count(search.total())?;
        self.check_stop_rules()?;
        self.check_criteria()?;
        self.check_sources()?;
        self.check_stdout_pattern()?;
        self.artifacts.check_globs()?;
        self.checkpoints.check_files()?;
        self.check_code()?;
        self.check_tracking()?;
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
        let shares_folder = self.workers.trials_per_group > 1 && pod.containers[0].working_dir.is_some();
        if shares_folder && !self.checkpoints.files.is_empty() {
            let problem = "would be the same files for all the trials in a pod; leave out workingDir or trialsPerGroup";
            return Err(SpecError::new("checkpoints.files", problem));
        }
        self.check_placeholders(search.space())
    }

    /// How many worker groups run at once, for a search of this many trials.
    pub fn groups(&self, trials: u64) -> u64 {
        trials.min(self.parallelism.into()).div_ceil(self.workers.trials_per_group.max(1).into())
    }

    fn check_pod_count(&self, trials: u64) -> Result<(), SpecError> {
        let pods = self.groups(trials) * u64::from(self.workers.replicas);
        if pods > MAX_PODS {
            let problem = format!("makes {pods} pods at once, and the limit is {MAX_PODS}");
            return Err(SpecError::new("parallelism", problem));
        }
        Ok(())
    }

    fn check_scheduler(&self, trials: u64) -> Result<(), SpecError> {
        let Some(scheduler) = &self.scheduler else { return Ok(()) };
        self.scheduler().ok_or_else(|| SpecError::new("scheduler", NEEDS_ONE_SCHEDULER))?;
        if self.has_population() && trials > MAX_POPULATION {
            let problem = format!("makes a population of {trials} trials, and the limit is {MAX_POPULATION}");
            return Err(SpecError::new("search.samples", problem));
        }
        let Some(replay) = &scheduler.replay else { return Ok(()) };
        if trials != 1 {
            let problem = format!("runs one trial, but the search has {trials}; turn each grid into a choice");
            return Err(SpecError::new("scheduler.replay", problem));
        }
        check_folder("scheduler.replay.checkpoint", Some(&replay.checkpoint))
    }
}

pub(crate) fn check_folder(field: &str, path: Option<&str>) -> Result<(), SpecError> {
    match path.map(normalize_path) {
        Some(path) if path.is_empty() || path.split('/').any(|part| part == "..") => {
            Err(SpecError::new(field, "must name a folder inside the claim or bucket, without .."))
        }
        _ => Ok(()),
    }
}
