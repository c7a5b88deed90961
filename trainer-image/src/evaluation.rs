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
        self.means_and_maxima(names, [], examples, |batch| (measure(batch), []))
    }

    /// The same, in one pass with metrics of which the largest value counts. A NaN is the largest.
    pub fn means_and_maxima<const N: usize, const M: usize>(
        &mut self,
        mean_names: [&str; N],
        maximum_names: [&str; M],
        examples: usize,
        mut measure: impl FnMut(&Tensor) -> ([Tensor; N], [Tensor; M]),
    ) -> Result<()> {
        let _no_grad = tch::no_grad_guard();
        let shard = Shard { rank: self.group.rank(), world_size: self.group.world_size() };
        let (mine, device) = (shard.of(examples), self.group.device());
        let row = |values: &[Tensor]| {
            let values = values.iter().map(|value| value.to_device_(device, Kind::Double, false, false));
            Tensor::f_hstack(&values.collect::<Vec<_>>())?.f_view(-1)
        };
        // They stay on the device: to read one would be to wait for it.
        let mut sums = Tensor::from_slice(&[0.0; N]).f_to_device(device)?;
        let mut maxima = Tensor::from_slice(&[f64::NEG_INFINITY; M]).f_to_device(device)?;
        if !mine.is_empty() {
            let [start, end] = [mine.start, mine.end].map(index);
            for batch in Tensor::arange_start(start, end, (Kind::Int64, device)).split(BATCH, 0) {
                let (means, largest) = measure(&batch);
                if N > 0 {
                    sums += row(&means)?.f_view_as(&sums)? * float(batch.numel());
                }
                if M > 0 {
                    maxima = maxima.f_maximum(&row(&largest)?)?;
                }
            }
        }
        self.group.sum(&mut sums)?;
        for (name, sum) in mean_names.into_iter().zip(Vec::<f64>::try_from(sums)?) {
            self.record(name, sum / float(examples));
        }
        if M > 0 {
            // A sum gathers them, as each rank fills only its own row.
            let mut table = Tensor::f_zeros([index(shard.world_size), index(M)], (Kind::Double, device))?;
            table.f_get(index(shard.rank))?.f_copy_(&maxima)?;
            self.group.sum(&mut table)?;
            for (name, maximum) in maximum_names.into_iter().zip(Vec::<f64>::try_from(table.f_amax(0, false)?)?) {
                self.record(name, maximum);
            }
        }
        Ok(())
    }

    /// A metric that has been recorded, to derive another from.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.metrics.get(name).copied()
    }

    /// Records a value as it is. Rank 0's is the one that counts.
    pub fn record(&mut self, name: &str, value: f64) {
        self.metrics.insert(name.into(), value);
    }

    pub fn into_metrics(self) -> BTreeMap<String, f64> {
        self.metrics
    }
}
