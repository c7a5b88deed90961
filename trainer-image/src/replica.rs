//! One rank's copy of the weights, kept equal to the others'.

use std::{collections::BTreeMap, path::Path};

use tch::{Device, Kind, Tensor, nn::VarStore};

use crate::{
    Error, Group, Misfit, Result,
    native::{self, Reducer},
    tensor_file::{self, TensorFile},
};

const FILE: &str = "model.safetensors";

/// What every rank knows after a backward pass.
#[derive(Debug)]
pub struct Agreed {
    /// The mean of the ranks' losses. A GPU may still be working on it.
    pub loss: Tensor,
    /// Whether any rank wants to stop.
    pub stop: bool,
}

#[derive(Debug)]
pub struct Replica<'a> {
    group: &'a Group,
    /// Parameters and buffers, sorted so that all ranks walk them in one order.
    tensors: BTreeMap<String, Tensor>,
    /// Poses as a parameter. Its "gradient" carries [`Agreed`] inside the all-reduce that the step makes anyway.
    courier: Tensor,
    /// A vote to go on and one to stop, ready on the device.
    votes: [Tensor; 2],
    reducer: Option<Reducer>,
    /// The sum of the losses whose gradients wait for the step's last backward pass.
    accumulated: Option<Tensor>,
}

impl<'a> Replica<'a> {
    /// Takes a finished model, and gives every rank the weights of rank 0.
    pub fn new(group: &'a Group, variables: &VarStore) -> Result<Self> {
        let courier = Tensor::zeros(2, (Kind::Float, group.device())).set_requires_grad(true);
        let parameters = variables.trainable_variables();
        // Gradients arrive roughly in the reverse of the order of creation.
        let expected = parameters.iter().filter(|parameter| parameter.requires_grad()).chain([&courier]).rev();
        let reducer = group.native().map(|native| Reducer::new(native, expected)).transpose()?;
        let votes = [0.0, 1.0].map(|vote| Tensor::scalar_tensor(vote, (Kind::Float, group.device())));
        let tensors = variables.variables().into_iter().collect();
        let mut replica = Self { group, tensors, courier, votes, reducer, accumulated: None };
        for tensor in replica.tensors.values_mut() {
            group.broadcast(tensor)?;
        }
        Ok(replica)
    }

    /// The trainable tensors, by name.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.tensors.iter().filter(|(_, tensor)| tensor.requires_grad()).map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// Keeps the gradients of `loss` on this rank, for the next [`Self::backward`] to add to its own.
    pub fn accumulate(&mut self, loss: &Tensor) -> Result<()> {
        self.accumulated = Some(self.add_to_step(loss)?);
        Ok(loss.f_backward()?)
    }

    /// The step's loss so far.
    fn add_to_step(&mut self, loss: &Tensor) -> Result<Tensor> {
        let own = loss.f_detach()?.f_to_kind(Kind::Float)?;
        if let Some(earlier) = self.accumulated.take() {
            return Ok(earlier.f_add(&own)?);
        }
        // A Reducer multiplies a new gradient by 1/n but divides an existing one by n, and the two round differently.
        // With all new, the first step after a resume is like any other.
        native::drop_gradients(self.tensors.values().chain([&self.courier]));
        Ok(own)
    }

    /// Replaces the gradients with those of `loss`, averaged over the ranks.
    pub fn backward(&mut self, loss: &Tensor, wants_to_stop: bool) -> Result<Agreed> {
        let own = self.add_to_step(loss)?;
        let Some(reducer) = &mut self.reducer else {
            loss.f_backward()?;
            return Ok(Agreed { loss: own, stop: wants_to_stop });
        };
        reducer.backward(loss, &self.courier, &Tensor::f_hstack(&[&own, &self.votes[usize::from(wants_to_stop)]])?)?;
        // A copy, because the gradient is a view of the Reducer's bucket.
        let mean = self.courier.grad().f_to_device_(Device::Cpu, Kind::Float, false, true)?;
        Ok(Agreed { loss: mean.f_get(0)?, stop: mean.f_double_value(&[1])? > 0.0 })
    }

    /// Scales the gradients down to this norm, as `clip_grad_norm_` does.
    pub fn clip_gradients(&mut self, largest_norm: f64) -> Result<()> {
        let gradients = self.parameters().map(|(_, parameter)| parameter.grad());
        native::clip(&gradients.filter(Tensor::defined).collect::<Vec<_>>(), largest_norm)
    }

    /// Gives every rank the buffers of rank 0, such as BatchNorm's statistics, which drift apart in training.
    pub fn share_buffers(&mut self) -> Result<()> {
        let mut buffers = self.tensors.values_mut().filter(|tensor| !tensor.requires_grad());
        buffers.try_for_each(|buffer| self.group.broadcast(buffer))
    }

    /// Writes `model.safetensors`, a `state_dict` to PyTorch.
    pub fn save(&self, dir: &Path) -> Result<()> {
        tensor_file::write(&dir.join(FILE), self.tensors.iter().map(|(name, tensor)| (name.clone(), tensor)))
    }

    /// Restores as much as fits this model's shape, and returns what didn't. It fails if nothing does.
    pub fn load(&mut self, dir: &Path) -> Result<Vec<Misfit>> {
        let path = dir.join(FILE);
        let file = TensorFile::read(&path)?;
        if let Some(own) = self.tensors.keys().next()
            && self.tensors.iter().all(|(name, tensor)| file.counterpart(name, tensor).is_none())
        {
            let saved = file.names().next().unwrap_or_default().to_owned();
            return Err(Error::OtherModel { file: path, saved, own: own.clone() });
        }
        file.copy_into(self.tensors.iter().map(|(name, tensor)| (name.clone(), tensor)))
    }
}
