//! A model in training: its steps, its metrics and its checkpoint.

use std::{collections::BTreeMap, fs, io, path::Path};

use serde::{Deserialize, Serialize};
use tch::{Device, Tensor, nn};

use crate::{
    Error, Evaluation, Group, Optimizer, Precision, Replica, Result, Sampler, Settings, Shard,
    sampler::{float, index, mix},
};

const PROGRESS_FILE: &str = "progress.json";
/// Losses are read this many at a time, because reading one waits for the GPU.
const UNREAD_LOSSES: usize = 64;

/// A model with its data.
pub trait Task {
    /// The size of the training set.
    fn examples(&self) -> usize;

    /// The mean loss, in training mode, over the training examples with these indices, which are on the device.
    ///
    /// Random numbers drawn through libtorch, as dropout's are, repeat exactly after a resume.
    fn loss(&self, indices: &Tensor) -> Tensor;

    /// Records the metrics of an epoch.
    fn evaluate(&self, evaluation: &mut Evaluation) -> Result<()>;
}

/// Where a run stands. It is the same on every rank, and all randomness derives from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub seed: u64,
    /// Epochs finished.
    pub epoch: u32,
    /// Examples of this epoch that are done. Unlike a count of steps, it stays true if the batch size changes.
    pub position: usize,
    /// The loss summed over those examples. JSON writes the sum of a diverged run as null.
    pub loss_sum: Option<f64>,
}

impl Progress {
    pub fn start(seed: u64, epoch: u32) -> Self {
        Self { seed, epoch, position: 0, loss_sum: Some(0.0) }
    }

    /// One by one, so that the sum doesn't depend on where a run was interrupted.
    fn add_losses(&mut self, losses: &mut Vec<Tensor>, batch_size: usize) -> Result<()> {
        if !losses.is_empty() {
            for loss in Vec::<f64>::try_from(Tensor::f_hstack(losses)?)? {
                self.loss_sum = self.loss_sum.map(|sum| sum + loss * float(batch_size));
            }
        }
        losses.clear();
        Ok(())
    }

    fn seed_libtorch(&self, rank: usize) {
        let path = [self.epoch.into(), self.position as u64, rank as u64];
        tch::manual_seed(path.into_iter().fold(!self.seed, mix).cast_signed());
    }
}

pub struct Learner<'a, T> {
    group: &'a Group,
    task: T,
    settings: Settings,
    precision: Precision,
    replica: Replica<'a>,
    optimizer: Optimizer,
    pub progress: Progress,
}

impl<'a, T: Task> Learner<'a, T> {
    /// `build` creates the model's variables under the path that it is given.
    pub fn new(group: &'a Group, settings: Settings, seed: u64, build: impl FnOnce(&nn::Path) -> T) -> Result<Self> {
        tch::manual_seed(seed.cast_signed());
        let variables = nn::VarStore::new(group.device());
        let task = build(&variables.root());
        let batch_size = settings.batch_size.min(task.examples());
        if batch_size < group.world_size() {
            return Err(Error::BatchTooSmall { batch: batch_size, world_size: group.world_size() });
        }
        let replica = Replica::new(group, &variables)?;
        let optimizer = Optimizer::new(settings.optimizer, replica.parameters());
        let settings = Settings { batch_size, ..settings };
        let precision = settings.precision.map_or_else(|| Precision::default_on(group.device()), Ok)?;
        Ok(Self { group, task, settings, precision, replica, optimizer, progress: Progress::start(seed, 0) })
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Trains to the end of the epoch and returns its metrics.
    ///
    /// If `wants_to_stop` holds on any rank, all return `None` after the same step, and can go on from there later.
    pub fn train_epoch(&mut self, mut wants_to_stop: impl FnMut() -> bool) -> Result<Option<BTreeMap<String, f64>>> {
        let (examples, batch_size) = (self.task.examples(), self.settings.batch_size);
        let shard = Shard { rank: self.group.rank(), world_size: self.group.world_size() };
        let sampler = Sampler::new(examples, self.progress.seed, self.progress.epoch.into(), shard);
        let device = self.group.device();
        let order = Tensor::from_slice(sampler.order()).f_to_device(device)?;
        let progress = &mut self.progress;
        let mut losses = Vec::new();
        while let Some(places) = sampler.places(progress.position, batch_size) {
            progress.seed_libtorch(shard.rank);
            let indices = order.f_narrow(0, index(places.start), index(places.len()))?;
            let mut loss = self.precision.apply(device, || self.task.loss(&indices));
            // Ranks are averaged as equals, so an uneven share of the batch is weighted to make up for it.
            if !batch_size.is_multiple_of(shard.world_size) {
                loss = loss.f_mul_scalar(float(places.len() * shard.world_size) / float(batch_size))?;
            }
            let agreed = self.replica.backward(&loss, wants_to_stop())?;
            let epochs_done = f64::from(progress.epoch) + float(progress.position) / float(examples);
            self.optimizer.step(self.settings.rates_at(epochs_done))?;
            progress.position += batch_size;
            losses.push(agreed.loss);
            if agreed.stop || losses.len() == UNREAD_LOSSES {
                progress.add_losses(&mut losses, batch_size)?;
            }
            if agreed.stop {
                return Ok(None);
            }
        }
        progress.add_losses(&mut losses, batch_size)?;

        self.replica.share_buffers()?;
        progress.seed_libtorch(shard.rank);
        let mut evaluation = Evaluation::new(self.group);
        evaluation.record("train_loss", progress.loss_sum.unwrap_or(f64::NAN) / float(progress.position));
        tch::no_grad(|| self.precision.apply(device, || self.task.evaluate(&mut evaluation)))?;
        *progress = Progress::start(progress.seed, progress.epoch + 1);
        Ok(Some(evaluation.into_metrics()))
    }

    /// Rank 0 writes the checkpoint. The others hold the same state, and write nothing.
    pub fn save(&self, dir: &Path) -> Result<()> {
        if self.group.rank() != 0 {
            return Ok(());
        }
        self.replica.save(dir)?;
        self.optimizer.save(dir)?;
        let path = dir.join(PROGRESS_FILE);
        let text = serde_json::to_vec(&self.progress).expect("progress is plain data");
        fs::write(&path, text).map_err(Error::file("write", path))
    }

    /// Takes the weights, the optimizer's state and the progress from a checkpoint. The settings stay.
    ///
    /// Only `model.safetensors` has to be there. Of a model with another shape, the part
    /// that overlaps is taken.
    pub fn restore(&mut self, dir: &Path) -> Result<()> {
        let misfits: Vec<_> = self.replica.load(dir)?.iter().map(ToString::to_string).collect();
        if !misfits.is_empty() {
            let (dir, misfits) = (dir.display(), misfits.join("; "));
            eprintln!(
                "{dir} holds a model of another shape; what overlaps is kept and the rest starts afresh: {misfits}"
            );
        }
        if !Optimizer::is_saved_in(dir) {
            eprintln!("{} holds no optimizer state; the optimizer starts afresh", dir.display());
        } else if !self.optimizer.load(dir)? {
            eprintln!("{} holds the state of another optimizer; this one starts afresh", dir.display());
        }
        let path = dir.join(PROGRESS_FILE);
        if !path.exists() {
            eprintln!("{} has no {PROGRESS_FILE}; epochs count from the start", dir.display());
            return Ok(());
        }
        let read = || Ok::<_, io::Error>(serde_json::from_slice(&fs::read(&path)?)?);
        self.progress = read().map_err(Error::file("read", &path))?;
        Ok(())
    }

    /// Fails on every rank unless all stand at the same place, as they do after restoring the same checkpoint.
    pub(crate) fn check_ranks_agree(&self) -> Result<()> {
        let mut places = vec![[0, 0]; self.group.world_size()];
        places[self.group.rank()] = [i64::from(self.progress.epoch), index(self.progress.position)];
        let mut shared = Tensor::from_slice(places.as_flattened()).to(self.group.device());
        self.group.sum(&mut shared)?;
        let places = Vec::<i64>::try_from(shared.to(Device::Cpu))?;
        places.chunks(2).position(|place| place != &places[..2]).map_or(Ok(()), |rank| Err(Error::RanksApart { rank }))
    }
}
