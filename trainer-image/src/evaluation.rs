//! Metrics, with the work shared among the ranks.

use std::collections::BTreeMap;

use tch::{Kind, Tensor};

use crate::{
    Group, Result, Shard,
    sampler::{float, index},
};

const BATCH: i64 = 250;

/// Collects one iteration's metrics. Every rank must ask for the same means in the same order.
#[derive(Debug)]
pub struct Evaluation<'a> {
    group: &'a Group,
    metrics: BTreeMap<String, f64>,
}

impl<'a> Evaluation<'a> {
    pub fn new(group: &'a Group) -> Self {
        Self { group, metrics: BTreeMap::new() }
    }

    /// Records means over the examples `0..examples`, each of which one rank visits.
    ///
    /// `measure` gets a batch of indices, and returns each metric's mean over that batch.
    pub fn means<const N: usize>(
        &mut self,
        names: [&str; N],
        examples: usize,
        mut measure: impl FnMut(&Tensor) -> [Tensor; N],
    ) -> Result<()> {
        let _no_grad = tch::no_grad_guard();
        let mine = Shard { rank: self.group.rank(), world_size: self.group.world_size() }.of(examples);
        let device = self.group.device();
        // They stay on the device: to read one would be to wait for it.
        let mut sums = Tensor::from_slice(&[0.0; N]).f_to_device(device)?;
        if !mine.is_empty() {
            let [start, end] = [mine.start, mine.end].map(index);
            for batch in Tensor::arange_start(start, end, (Kind::Int64, device)).split(BATCH, 0) {
                let means = measure(&batch).map(|mean| mean.to_device_(device, Kind::Double, false, false));
                sums += Tensor::f_hstack(&means)?.f_view_as(&sums)? * float(batch.numel());
            }
        }
        self.group.sum(&mut sums)?;
        for (name, sum) in names.into_iter().zip(Vec::<f64>::try_from(sums)?) {
            self.record(name, sum / float(examples));
        }
        Ok(())
    }

    /// Records a value as it is. Rank 0's is the one that counts.
    pub fn record(&mut self, name: &str, value: f64) {
        self.metrics.insert(name.into(), value);
    }

    pub fn into_metrics(self) -> BTreeMap<String, f64> {
        self.metrics
    }
}
