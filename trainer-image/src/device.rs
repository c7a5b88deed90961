//! Where a rank computes, in which precision, and what carries its gradients.

use std::{collections::BTreeSet, fs, path::Path};

use cultivar::Trial;
use serde::{Deserialize, Serialize};
use tch::{Cuda, Device};

use crate::{Error, Params, Result, group::variable, native};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Wanted {
    Cpu,
    Cuda,
}

/// The device that the parameter `device` names. By default that is the GPU of this `LOCAL_RANK`, or else the CPU.
/// A GPU that is there and can't be used is an error, because it would be paid for and stand idle.
///
/// [`run`](crate::run) calls it for you. Anywhere else, it must be the first use of libtorch.
pub fn choose_device(params: &mut Params, trial: &Trial) -> Result<Device> {
    let installed = native::load_cuda()?;
    let wanted = params.get("device", "cpu or cuda", |_| true)?;
    if wanted == Some(Wanted::Cpu) {
        return Ok(Device::Cpu);
    }
    let local_rank = match trial.variable("LOCAL_RANK") {
        Some(_) => variable(trial, "LOCAL_RANK", "a whole number", |_| true)?,
        None => 0,
    };
    let gpus = if installed { usize::try_from(Cuda::device_count()).unwrap_or(0) } else { 0 };
    // With more ranks than GPUs, they share.
    if let Some(index) = usize::checked_rem(local_rank, gpus) {
        native::use_gpu(index)?;
        return Ok(Device::Cuda(index));
    }
    let cause = if installed {
        "CUDA finds no GPU; the pod needs one among its limits, and a driver of release 580 or later"
    } else {
        "CUDA's libraries are not installed; use the CUDA image"
    };
    if wanted == Some(Wanted::Cuda) {
        return Err(Error::NoGpu(cause));
    }
    // CUDA takes an empty list, or one that starts with -1, to mean none.
    let visible = trial.variables().find(|(name, _)| *name == "CUDA_VISIBLE_DEVICES");
    let is_hidden = visible.is_some_and(|(_, list)| matches!(list.as_encoded_bytes(), [] | [b'-', ..]));
    if Path::new("/dev/nvidiactl").exists() && !is_hidden {
        return Err(Error::UnusableGpu(if installed { why_unusable() } else { cause.into() }));
    }
    if installed {
        eprintln!("training on the CPU: {cause}");
    }
    Ok(Device::Cpu)
}

fn why_unusable() -> String {
    let release = fs::read_to_string("/sys/module/nvidia/version").unwrap_or_default();
    let present = Some(release.trim()).filter(|it| !it.is_empty()).map(|it| format!(", and this node has {it}"));
    format!(
        "CUDA can't use it. It needs a driver of release 580 or later, with its libraries in the container{}; \
         on GKE, create the node pool with gpu-driver-version=latest",
        present.unwrap_or_default()
    )
}

/// What a forward pass computes in. Weights, gradients and checkpoints are not affected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Float32,
    /// As under `torch.autocast`.
    Bfloat16,
}

impl Precision {
    /// bfloat16 on a GPU that has it.
    pub fn default_on(device: Device) -> Result<Self> {
        Ok(match device {
            Device::Cuda(index) if native::describe_gpu(index)?.has_bfloat16 => Self::Bfloat16,
            _ => Self::Float32,
        })
    }

    /// Runs a forward pass. The backward pass and the optimizer's step belong outside.
    pub fn apply<T>(self, device: Device, forward: impl FnOnce() -> T) -> T {
        let _autocast = (self == Self::Bfloat16).then(|| native::Autocast::on(device));
        forward()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Gloo,
    Nccl,
}

/// Tells one GPU from every other in the cluster. An index doesn't: each pod counts from 0.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct GpuId {
    boot_id: String,
    pci_address: [i32; 3],
}

impl GpuId {
    pub fn of(device: Device) -> Result<Option<Self>> {
        const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
        let Device::Cuda(index) = device else { return Ok(None) };
        let boot_id = fs::read_to_string(BOOT_ID).map_err(Error::file("read", BOOT_ID))?;
        Ok(Some(Self { boot_id, pci_address: native::describe_gpu(index)?.pci_address }))
    }
}

impl Backend {
    /// Every rank comes to the same answer, from the same list of all ranks' GPUs.
    pub(crate) fn between(gpus: &[Option<GpuId>]) -> Result<Self> {
        match (gpus.iter().position(Option::is_some), gpus.iter().position(Option::is_none)) {
            // Their optimizers would round differently, and their weights drift apart.
            (Some(with), Some(without)) => Err(Error::MixedDevices { with, without }),
            // NCCL refuses two ranks on one GPU.
            (Some(_), None) if gpus.iter().collect::<BTreeSet<_>>().len() == gpus.len() => Ok(Self::Nccl),
            _ => Ok(Self::Gloo),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nccl_is_for_ranks_that_each_have_a_gpu_to_themselves() {
        let gpu = |host: &str, bus| Some(GpuId { boot_id: host.into(), pci_address: [0, bus, 0] });
        let backend = |gpus: &[_]| Backend::between(gpus).map_err(|error| error.to_string());
        assert_eq!(backend(&[gpu("a", 1), gpu("a", 2), gpu("b", 1)]), Ok(Backend::Nccl));
        assert_eq!(backend(&[gpu("a", 1), gpu("a", 2), gpu("a", 1)]), Ok(Backend::Gloo));
        assert_eq!(backend(&[None, None]), Ok(Backend::Gloo));
        assert!(
            backend(&[gpu("a", 1), gpu("a", 2), None]).unwrap_err().contains("rank 0 has a GPU and rank 2 has none")
        );
    }
}
