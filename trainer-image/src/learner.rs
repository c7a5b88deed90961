//! A model in training: its steps, its metrics and its checkpoint.

use std::{collections::BTreeMap, path::Path};

use tch::{Device, Tensor, nn};

use crate::{
    Agreed, Error, Evaluation, Group, Kept, Optimizer, Precision, Progress, Rates, Recipe, Replica, Result, Sampler,
    Settings, Shard, Task,
    progress::{self, Counts, Saved},
    sampler::{float, index},
};

/// Losses are read this many at a time, because reading one waits for the GPU.
const UNREAD_LOSSES: usize = 64;

pub struct Learner<'a, T> {
    group: &'a Group,
    task: T,
    settings: Settings,
    recipe: Recipe,
    precision: Precision,
    replica: Replica<'a>,
    optimizer: Optimizer,
    /// An epoch's order of examples, on the device. One epoch may last for many iterations.
    order: Kept<(u64, u32), Tensor>,
    counts: Counts,
    pub progress: Progress,
}

impl<'a, T: Task> Learner<'a, T> {
    /// `build` creates the model's variables under the path that it is given.
    pub fn new(group: &'a Group, settings: Settings, seed: u64, build: impl FnOnce(&nn::Path) -> T) -> Result<Self> {
        tch::manual_seed(seed.cast_signed());
        let variables = nn::VarStore::new(group.device());
        let task = build(&variables.root());
        let batch_size = settings.batch_size.min(task.examples());
        if batch_size < group.world_size() * task.fewest_in_batch().max(1) {
            return Err(Error::BatchTooSmall { batch: batch_size, world_size: group.world_size() });
        }
        let replica = Replica::new(group, &variables)?;
        Ok(Self {
            group,
            task,
            settings: Settings { batch_size, ..settings },
            recipe: Recipe::default(),
            precision: settings.precision.map_or_else(|| Precision::default_on(group.device()), Ok)?,
            optimizer: Optimizer::new(settings.optimizer, replica.parameters()),
            replica,
            order: Kept::default(),
            counts: Counts::default(),
            progress: Progress::start(seed, 0),
        })
    }

    #[must_use]
    pub fn with_recipe(self, recipe: Recipe) -> Self {
        let accumulation_steps = recipe.accumulation_steps.clamp(1, self.task.examples() / self.settings.batch_size);
        Self { recipe: Recipe { accumulation_steps, ..recipe }, ..self }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Iterations finished.
    pub fn iterations(&self) -> u32 {
        self.counts.iterations
    }

    /// Whether the last iteration that `epochs` and `max_steps` allow has been evaluated.
    pub fn is_finished(&self) -> bool {
        self.has_no_step_left() && self.counts.steps_in_iteration == 0
    }

    /// Trains to the end of the iteration, which is an epoch unless the recipe says otherwise, and returns its metrics.
    ///
    /// If `wants_to_stop` holds on any rank, all return `None` after the same step, and can go on from there later.
    pub fn train_epoch(&mut self, mut wants_to_stop: impl FnMut() -> bool) -> Result<Option<BTreeMap<String, f64>>> {
        let (examples, step_size) = (self.task.examples(), self.step_size());
        let has_batch = |progress: &Progress| progress.position + step_size <= examples;
        let mut losses = Vec::new();
        loop {
            while has_batch(&self.progress) && !self.has_had_its_steps() {
                let agreed = self.step(wants_to_stop())?;
                losses.push(agreed.loss);
                if agreed.stop || losses.len() == UNREAD_LOSSES {
                    self.progress.add_losses(&mut losses, step_size)?;
                }
                if agreed.stop {
                    return Ok(None);
                }
            }
            let is_last_epoch = self.settings.epochs.is_some_and(|epochs| self.progress.epoch + 1 >= epochs);
            if self.recipe.steps_per_iteration.is_none() || self.has_had_its_steps() || is_last_epoch {
                break;
            }
            self.begin_next_epoch();
        }
        self.progress.add_losses(&mut losses, step_size)?;
        let metrics = self.evaluate()?;

        if !has_batch(&self.progress) {
            self.begin_next_epoch();
        }
        self.progress.loss_sum = Some(0.0);
        self.counts = Counts {
            iterations: self.counts.iterations + 1,
            steps_in_iteration: 0,
            iteration_start: index(self.progress.position),
            ..self.counts
        };
        Ok(Some(metrics))
    }

    /// Examples for each step of the optimizer, over all ranks.
    fn step_size(&self) -> usize {
        self.settings.batch_size * self.recipe.accumulation_steps
    }

    fn has_no_step_left(&self) -> bool {
        reaches(self.progress.epoch, self.settings.epochs) || reaches(self.counts.steps, self.recipe.max_steps)
    }

    fn has_had_its_steps(&self) -> bool {
        reaches(self.counts.steps_in_iteration, self.recipe.steps_per_iteration)
            || reaches(self.counts.steps, self.recipe.max_steps)
    }

    fn begin_next_epoch(&mut self) {
        self.counts.iteration_start -= index(self.progress.position);
        (self.progress.epoch, self.progress.position) = (self.progress.epoch + 1, 0);
    }

    fn step(&mut self, wants_to_stop: bool) -> Result<Agreed> {
        let batches = self.recipe.accumulation_steps;
        self.progress.seed_libtorch(self.group.rank());
        for batch in 0..batches - 1 {
            let loss = self.loss(batch)?;
            self.replica.accumulate(&loss)?;
        }
        let loss = self.loss(batches - 1)?;
        let agreed = self.replica.backward(&loss, wants_to_stop)?;
        if let Some(norm) = self.recipe.gradient_clip {
            self.replica.clip_gradients(norm)?;
        }
        self.optimizer.step_with_betas(self.rates(), self.recipe.betas)?;
        self.progress.position += self.step_size();
        self.counts.steps = self.counts.steps.saturating_add(1);
        self.counts.steps_in_iteration += 1;
        Ok(agreed)
    }

    /// This rank's term in the loss of the step, from one of the step's batches.
    fn loss(&mut self, batch: usize) -> Result<Tensor> {
        let shard = Shard { rank: self.group.rank(), world_size: self.group.world_size() };
        let (Progress { seed, epoch, position, .. }, device) = (self.progress.clone(), self.group.device());
        let (batch_size, step_size) = (self.settings.batch_size, self.step_size());
        let order = self.order.get((seed, epoch), |_| {
            let sampler = Sampler::new(self.task.examples(), seed, epoch.into(), shard);
            Tensor::from_slice(sampler.order()).f_to_device(device)
        })?;
        let mine = shard.of(batch_size);
        let indices = order.f_narrow(0, index(position + batch * batch_size + mine.start), index(mine.len()))?;
        let loss = self.precision.apply(device, || self.task.loss(&indices));
        // Ranks are averaged as equals and batches are summed, so each is weighted by its share of the examples.
        let weight = mine.len() * shard.world_size;
        Ok(if weight == step_size { loss } else { loss.f_mul_scalar(float(weight) / float(step_size))? })
    }

    fn rates(&self) -> Rates {
        let Counts { steps, iterations, .. } = self.counts;
        let epochs_done = f64::from(self.progress.epoch) + float(self.progress.position) / float(self.task.examples());
        // A schedule ends with whichever limit comes first.
        let limits = self.recipe.max_steps.zip(self.settings.epochs);
        let by_steps = limits.map_or(0.0, |(most, epochs)| f64::from(steps) / f64::from(most) * f64::from(epochs));
        let rates = self.settings.rates_at(epochs_done.max(by_steps));
        Rates { lr: rates.lr * self.recipe.lr_factor(steps, iterations), ..rates }
    }

    fn evaluate(&mut self) -> Result<BTreeMap<String, f64>> {
        self.replica.share_buffers()?;
        self.progress.seed_libtorch(self.group.rank());
        let trained = usize::try_from(index(self.progress.position) - self.counts.iteration_start).unwrap_or(0);
        let mut evaluation = Evaluation::new(self.group);
        evaluation.record("train_loss", self.progress.loss_sum.unwrap_or(f64::NAN) / float(trained));
        tch::no_grad(|| self.precision.apply(self.group.device(), || self.task.evaluate(&mut evaluation)))?;
        Ok(evaluation.into_metrics())
    }

    /// Rank 0 writes the checkpoint. The others hold the same state, and write nothing.
    pub fn save(&self, dir: &Path) -> Result<()> {
        if self.group.rank() != 0 {
            return Ok(());
        }
        self.replica.save(dir)?;
        self.optimizer.save(dir)?;
        self.task.write_beside_checkpoint(dir).map_err(Error::file("write to", dir))?;
        Saved { progress: self.progress.clone(), counts: Some(self.counts) }.write(dir)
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
        let Some(Saved { progress, counts }) = Saved::read(dir)? else {
            eprintln!("{} has no {}; epochs count from the start", dir.display(), progress::FILE);
            return Ok(());
        };
        self.counts = counts.unwrap_or_else(|| Counts::implied_by(&progress, self.task.examples(), self.step_size()));
        self.progress = progress;
        Ok(())
    }

    pub(crate) fn check_checkpoint(&self, dir: &Path) -> Result<()> {
        self.task.check_checkpoint(dir).map_err(Error::file("go on from", dir))
    }

    /// Keeps the weights and the optimizer's state, and forgets how they came about.
    pub(crate) fn start_over(&mut self, seed: u64, iterations: u32) {
        self.progress = Progress::start(seed, if self.recipe.steps_per_iteration.is_some() { 0 } else { iterations });
        self.counts = Counts { iterations, ..Counts::default() };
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

fn reaches(count: u32, limit: Option<u32>) -> bool {
    limit.is_some_and(|limit| count >= limit)
}
