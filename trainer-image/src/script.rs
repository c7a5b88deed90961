//! A model that was exported from Python with `torch.jit.script`.

use std::{cell::Cell, collections::HashSet, fs::File, io, path::Path};

use tch::{Device, Tensor, nn};

use crate::{Error, Result, native};

#[derive(Debug)]
pub struct ScriptModule {
    module: native::Module,
    state: Vec<(String, Tensor)>,
    had_channels_last: bool,
    was_training: Cell<Option<bool>>,
}

impl ScriptModule {
    /// Refuses a traced module with dropout or batch norm: it would be trained and evaluated in one mode.
    pub fn load(path: &Path, device: Device) -> Result<Self> {
        File::open(path).map_err(Error::file("read", path))?;
        let refuse = |cause: String| Error::file("use the model", path)(io::Error::other(cause));
        let module = native::Module::load(path, device).map_err(|error| match error.to_string() {
            // What libtorch says of a file that isn't an archive, and of an archive that holds no code.
            cause if cause.contains("PytorchStreamReader") => {
                refuse("it is not a whole TorchScript file; write one with torch.jit.script(model).save(FILE)".into())
            }
            cause => refuse(cause),
        })?;
        let state = module.state()?;
        if !state.iter().any(|(_, tensor)| tensor.requires_grad()) {
            return Err(refuse("it has no trainable parameter; was it frozen?".into()));
        }
        let had_channels_last = state.iter().any(|(_, it)| it.dim() == 4 && it.stride()[1] < it.stride()[2]);
        // The optimizers and the collectives read a tensor's memory in order.
        for (_, tensor) in state.iter().filter(|(_, tensor)| !tensor.is_contiguous()) {
            tensor.shallow_clone().f_set_data(&tensor.detach().f_contiguous()?)?;
        }
        Ok(Self { module, state, had_channels_last, was_training: Cell::new(None) })
    }

    /// Whether it was exported after `.to(memory_format=torch.channels_last)`. Images in that layout bring its speed back.
    pub fn had_channels_last(&self) -> bool {
        self.had_channels_last
    }

    /// Makes its parameters and buffers the variables under `path`, with the names of its `state_dict`.
    pub fn register(&self, path: &nn::Path) {
        let mut seen = HashSet::new();
        for (name, tensor) in &self.state {
            let mut parts = name.split('.');
            let leaf = parts.next_back().unwrap_or_default();
            let owner = parts.fold(path.clone(), |owner, part| owner / part);
            // A tied weight is saved under each of its names, and stepped under the first.
            let trains = tensor.requires_grad() && seen.insert(tensor.data_ptr());
            let _ = owner.add(leaf, if trains { tensor.shallow_clone() } else { tensor.detach() }, trains);
        }
    }

    /// Fails once the module has put another tensor in a buffer's place: checkpoints would have the old one.
    pub fn forward(&self, input: &Tensor, training: bool) -> Result<Tensor> {
        let output = self.module.forward(input, training)?;
        // So before every score, and not at every step.
        if self.was_training.replace(Some(training)) != Some(training) {
            let is_known = |now: &Tensor| self.state.iter().any(|(_, known)| known.data_ptr() == now.data_ptr());
            if let Some((name, _)) = self.module.state()?.into_iter().find(|(_, now)| !is_known(now)) {
                return Err(Error::BufferReplaced(name));
            }
        }
        Ok(output)
    }
}
