//! The loop over iterations, under Cultivar or alone.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
};

use cultivar::{Metric, Trial};
use tch::{Device, nn};

use crate::{Error, Group, Learner, Membership, Params, Recipe, Result, Task, local::LocalCheckpoints, progress};

/// Alone, nothing else would end the run.
const EPOCHS_ALONE: u32 = 10;

/// One process's part in one run of a trial.
#[derive(Debug)]
pub struct Session<'a> {
    pub params: Params,
    pub(crate) trial: &'a mut Trial,
    pub(crate) device: Device,
    pub(crate) checkpoints: Option<PathBuf>,
    /// The group outlives the session: it can be closed only when all its ranks are done with it.
    pub(crate) group: &'a mut Option<Group>,
    pub(crate) checksums: BTreeMap<String, String>,
}

impl Session<'_> {
    /// Where the model will be, and where its data belongs.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Reports which version of `file` was read, so that the Experiment warns if its trials have read different ones.
    pub fn report_checksum(&mut self, file: &Path, checksum: impl Display) {
        // The end of a long path tells files apart best, and a status takes names of 256 bytes.
        let file = file.to_string_lossy();
        let file = &file[file.ceil_char_boundary(file.len().saturating_sub(240))..];
        self.checksums.insert(format!("checksum/{file}"), checksum.to_string());
    }

    /// Trains until `epochs`, `max_steps` or Cultivar ends the run.
    ///
    /// Read your own parameters first: any that is still unread here is refused as misspelt.
    pub fn fit<T: Task>(mut self, build: impl FnOnce(&nn::Path) -> T) -> Result<()> {
        let managed = self.trial.is_managed();
        if managed && self.checkpoints.is_some() {
            return Err(Error::CheckpointsUnderAgent);
        }
        let (recipe, settings) = Recipe::read(&mut self.params, (!managed).then_some(EPOCHS_ALONE))?;
        let distributed = self.params.among_unread(|params| params.get("distributed", "true or false", |_| true))?;
        let seed = self.params.get("seed", "a whole number of at least 0", |_| true)?.unwrap_or(self.trial.seed());
        self.params.refuse_unread()?;
        let mut local = self.checkpoints.map(LocalCheckpoints::open).transpose()?;

        let group = &*self.group.insert(match distributed {
            Some(true) => Group::join(&Membership::read(self.trial)?, self.device, settings.timeout)?,
            _ => Group::of(self.trial, self.device, settings.timeout)?,
        });
        let mut learner = Learner::new(group, settings, seed, build)?.with_recipe(recipe);
        if let Device::Cuda(index) = self.device {
            let backend = group.backend().map(|backend| format!(", with {backend:?}")).unwrap_or_default();
            eprintln!("training on GPU {index} in {:?}{backend}", learner.precision());
        }
        let trial = self.trial;
        let source = local.as_ref().and_then(LocalCheckpoints::latest).or(trial.restore_dir());
        if let Some(dir) = source {
            learner.restore(dir)?;
        }
        let iteration = u32::try_from(trial.iteration()).unwrap_or(u32::MAX);
        if managed && (trial.restore_is_initial() || learner.iterations() != iteration) {
            // A warm start: the checkpoint is another run's, and so are its position and its seed.
            learner.start_over(seed, iteration);
        } else if let Some(dir) = source.filter(|dir| dir.join(progress::FILE).exists()) {
            // Without that file it is a warm start too.
            learner.check_checkpoint(dir)?;
        }
        let unit = if recipe.steps_per_iteration.is_some() { "iteration" } else { "epoch" };
        if !managed {
            learner.check_ranks_agree()?;
            if learner.is_finished() {
                let limit = if recipe.max_steps.is_some() { "epochs or max_steps" } else { "epochs" };
                eprintln!("the checkpoint is at {unit} {}; raise {limit} to go on", learner.iterations());
            }
        }

        while !learner.is_finished() {
            let Some(metrics) = learner.train_epoch(|| trial.interrupted())? else {
                return Ok(trial.save_and_leave(|dir| learner.save(dir))?);
            };
            if group.rank() == 0 {
                if let Some(local) = &mut local {
                    local.commit(learner.iterations(), |dir| learner.save(dir))?;
                }
                print_metrics(unit, learner.iterations(), &metrics);
            }
            let checksums =
                self.checksums.iter().map(|(name, checksum)| (name.clone(), Metric::from(checksum.as_str())));
            let metrics = metrics.into_iter().map(|(name, value)| (name, value.into())).chain(checksums);
            if managed && learner.is_finished() {
                trial.report_last(metrics, |dir| learner.save(dir))?;
            } else if managed {
                trial.report(metrics, |dir| learner.save(dir))?;
            }
        }
        Ok(())
    }
}

fn print_metrics(unit: &str, count: u32, metrics: &BTreeMap<String, f64>) {
    let pairs: Vec<_> = metrics.iter().map(|(name, value)| format!("{name}={value:.4}")).collect();
    // A reader that has gone, such as `head`, is no reason to stop training.
    let _ = writeln!(io::stdout(), "{unit} {count}: {}", pairs.join(" "));
}
