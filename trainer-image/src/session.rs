//! The loop over epochs, under Cultivar or alone.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::PathBuf,
};

use cultivar::Trial;
use tch::{Device, nn};

use crate::{Error, Group, Learner, Params, Progress, Result, Settings, Task, local::LocalCheckpoints};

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
}

impl Session<'_> {
    /// Where the model will be, and where its data belongs.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Trains until the `epochs` parameter or Cultivar ends the run. Each epoch is one iteration.
    ///
    /// Read your own parameters first: any that is still unread here is refused as misspelt.
    pub fn fit<T: Task>(mut self, build: impl FnOnce(&nn::Path) -> T) -> Result<()> {
        let managed = self.trial.is_managed();
        if managed && self.checkpoints.is_some() {
            return Err(Error::CheckpointsUnderAgent);
        }
        let settings = Settings::read(&mut self.params, (!managed).then_some(EPOCHS_ALONE))?;
        let seed = self.params.get("seed", "a whole number of at least 0", |_| true)?.unwrap_or(self.trial.seed());
        self.params.refuse_unread()?;
        let mut local = self.checkpoints.map(LocalCheckpoints::open).transpose()?;

        let group = &*self.group.insert(Group::of(self.trial, self.device, settings.timeout)?);
        let epochs = settings.epochs.unwrap_or(u32::MAX);
        let mut learner = Learner::new(group, settings, seed, build)?;
        if let Device::Cuda(index) = self.device {
            let backend = group.backend().map(|backend| format!(", with {backend:?}")).unwrap_or_default();
            eprintln!("training on GPU {index} in {:?}{backend}", learner.precision());
        }
        let trial = self.trial;
        if let Some(dir) = local.as_ref().and_then(LocalCheckpoints::latest).or(trial.restore_dir()) {
            learner.restore(dir)?;
        }
        let iteration = u32::try_from(trial.iteration()).unwrap_or(u32::MAX);
        if managed && learner.progress.epoch != iteration {
            // A warm start: the checkpoint is another run's, and so are its position and its seed.
            learner.progress = Progress::start(seed, iteration);
        }
        if !managed {
            learner.check_ranks_agree()?;
            if learner.progress.epoch >= epochs {
                eprintln!("the checkpoint is at epoch {}; raise epochs to go on", learner.progress.epoch);
            }
        }

        while learner.progress.epoch < epochs {
            let Some(metrics) = learner.train_epoch(|| trial.interrupted())? else {
                return Ok(trial.save_and_leave(|dir| learner.save(dir))?);
            };
            let epoch = learner.progress.epoch;
            if group.rank() == 0 {
                if let Some(local) = &mut local {
                    local.commit(epoch, |dir| learner.save(dir))?;
                }
                print_metrics(epoch, &metrics);
            }
            if managed && epoch == epochs {
                trial.report_last(metrics, |dir| learner.save(dir))?;
            } else if managed {
                trial.report(metrics, |dir| learner.save(dir))?;
            }
        }
        Ok(())
    }
}

fn print_metrics(epoch: u32, metrics: &BTreeMap<String, f64>) {
    let pairs: Vec<_> = metrics.iter().map(|(name, value)| format!("{name}={value:.4}")).collect();
    // A reader that has gone, such as `head`, is no reason to stop training.
    let _ = writeln!(io::stdout(), "epoch {epoch}: {}", pairs.join(" "));
}
