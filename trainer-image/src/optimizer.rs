//! SGD and AdamW, as PyTorch defines them.
//!
//! An optimizer holds state only. Its rates are arguments of each step, so no checkpoint can bring a donor's back.

use std::path::Path;

use serde::Deserialize;
use tch::{Kind, Tensor};

use crate::{
    Result, native,
    tensor_file::{self, TensorFile},
};

const FILE: &str = "optimizer.safetensors";
pub(crate) const DEFAULT_BETAS: [f64; 2] = [0.9, 0.999];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    Sgd,
    AdamW,
}

#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub lr: f64,
    /// For SGD only.
    pub momentum: f64,
    /// SGD adds it to the gradient; AdamW applies it to the weights.
    pub weight_decay: f64,
}

#[derive(Debug)]
enum State {
    Sgd { momentum_buffer: Tensor },
    AdamW { exp_avg: Tensor, exp_avg_sq: Tensor, step: Tensor },
}

#[derive(Debug)]
struct Slot {
    name: String,
    parameter: Tensor,
    state: State,
}

#[derive(Debug)]
pub struct Optimizer {
    slots: Vec<Slot>,
}

impl Optimizer {
    pub fn new<'a>(algorithm: Algorithm, parameters: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Self {
        let slot = |(name, parameter): (&str, &Tensor)| {
            let state = match algorithm {
                Algorithm::Sgd => State::Sgd { momentum_buffer: parameter.zeros_like() },
                Algorithm::AdamW => State::AdamW {
                    exp_avg: parameter.zeros_like(),
                    exp_avg_sq: parameter.zeros_like(),
                    step: Tensor::scalar_tensor(0.0, (Kind::Float, parameter.device())),
                },
            };
            Slot { name: name.into(), parameter: parameter.shallow_clone(), state }
        };
        Self { slots: parameters.into_iter().map(slot).collect() }
    }

    /// Updates each parameter that has a gradient.
    pub fn step(&mut self, rates: Rates) -> Result<()> {
        self.step_with_betas(rates, DEFAULT_BETAS)
    }

    /// SGD has no use for the betas.
    pub fn step_with_betas(&mut self, rates: Rates, betas: [f64; 2]) -> Result<()> {
        let _no_grad = tch::no_grad_guard();
        let gradients: Vec<_> = self.slots.iter().map(|slot| slot.parameter.grad()).collect();
        let (mut sgd, mut adamw) = (Vec::new(), Vec::new());
        for (Slot { parameter, state, .. }, gradient) in self.slots.iter().zip(&gradients) {
            match state {
                _ if !gradient.defined() => {}
                // The buffer is kept at zero momentum too, for a clone that raises it.
                State::Sgd { momentum_buffer } => sgd.push([parameter, gradient, momentum_buffer]),
                State::AdamW { exp_avg, exp_avg_sq, step } => {
                    adamw.push([parameter, gradient, exp_avg, exp_avg_sq, step]);
                }
            }
        }
        if !sgd.is_empty() {
            native::sgd(&sgd, rates)?;
        }
        if !adamw.is_empty() {
            native::adamw(&adamw, rates, betas)?;
        }
        Ok(())
    }

    /// Writes `optimizer.safetensors`, with PyTorch's names after the parameter's, as in `output.bias.exp_avg`.
    pub fn save(&self, dir: &Path) -> Result<()> {
        tensor_file::write(&dir.join(FILE), self.state())
    }

    /// Restores as much as fits the parameters' shapes. Returns false, and changes nothing, if the state was saved by
    /// the other algorithm.
    pub fn load(&mut self, dir: &Path) -> Result<bool> {
        let file = TensorFile::read(&dir.join(FILE))?;
        if self.state().all(|(name, tensor)| file.counterpart(&name, tensor).is_none()) {
            return Ok(false);
        }
        // A grown parameter keeps its step count, so no bias correction would make up for a second moment of zero, and
        // its new part would move at several times the learning rate.
        for Slot { name, state, .. } in &mut self.slots {
            if let State::AdamW { exp_avg_sq, .. } = state
                && let Some(saved) = file.counterpart(&format!("{name}.exp_avg_sq"), exp_avg_sq)
            {
                exp_avg_sq.f_copy_(&saved.f_mean(saved.kind())?)?;
            }
        }
        file.copy_into(self.state())?;
        Ok(true)
    }

    pub(crate) fn is_saved_in(dir: &Path) -> bool {
        dir.join(FILE).exists()
    }

    fn state(&self) -> impl Iterator<Item = (String, &Tensor)> {
        self.slots.iter().flat_map(|slot| {
            let tensors = match &slot.state {
                State::Sgd { momentum_buffer } => vec![("momentum_buffer", momentum_buffer)],
                State::AdamW { exp_avg, exp_avg_sq, step } => {
                    vec![("exp_avg", exp_avg), ("exp_avg_sq", exp_avg_sq), ("step", step)]
                }
            };
            tensors.into_iter().map(|(key, tensor)| (format!("{}.{key}", slot.name), tensor))
        })
    }
}
