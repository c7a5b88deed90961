//! The user's TorchScript module, once it is known to fit the data.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cultivar_trainer::ScriptModule;
use tch::{Device, Kind, Tensor, nn};

use super::Model;
use crate::{data::Dataset, input::Input};

pub struct Script {
    pub input: Input,
    module: ScriptModule,
    has_channels_last: bool,
}

impl Script {
    pub fn load(path: &Path, data: &Dataset, device: Device) -> Result<Self> {
        let module = ScriptModule::load(path, device)?;
        let mut script = Self { input: Input::of(path)?, has_channels_last: module.had_channels_last(), module };
        // Three, so that one row of outputs for the whole batch is not taken for a column.
        let (inputs, _) = data.train.batch(&Tensor::zeros(3, (Kind::Int64, device)));
        // Its author's images may have had the usual layout, and so allowed a `view`.
        script.has_channels_last &= tch::no_grad(|| script.outputs(&inputs, false)).is_ok();
        let outputs = tch::no_grad(|| script.outputs(&inputs, false))
            .with_context(|| format!("{} fails on float32 inputs of shape {:?}", path.display(), inputs.size()))?;
        // Another shape would be broadcast against the targets, and give a wrong loss with no error.
        let is_regression = data.target_units.is_some();
        ensure!(
            outputs.size() == [3, data.outputs],
            "{} gives outputs of shape {:?} for 3 examples, but must give [3, {}]: {}",
            path.display(),
            outputs.size(),
            data.outputs,
            if is_regression { "a value for each target" } else { "a logit for each class" }
        );
        Ok(script)
    }

    pub fn registered(self, path: &nn::Path) -> Self {
        self.module.register(path);
        self
    }

    fn outputs(&self, inputs: &Tensor, training: bool) -> cultivar_trainer::Result<Tensor> {
        // `contiguous` would leave a grey image's strides as they are, and convolutions go by them.
        let inputs = if self.has_channels_last { inputs } else { &inputs.flatten(0, -1).view_as(inputs) };
        let outputs = self.module.forward(inputs, training)?;
        Ok(if outputs.dim() < 2 { outputs.reshape([-1, 1]) } else { outputs })
    }
}

impl Model for Script {
    fn forward(&self, inputs: &Tensor, training: bool) -> Tensor {
        self.outputs(inputs, training).unwrap_or_else(|error| panic!("{error}"))
    }
}
