//! The processes that train one model together.

use std::{io, str::FromStr, time::Duration};

use cultivar::Trial;
use tch::{Device, Tensor};

use crate::{Backend, Error, Result, device::GpuId, native::ProcessGroup, rendezvous::Rendezvous};

/// A process's place in its group, in torchrun's terms.
#[derive(Clone, Debug)]
pub struct Membership {
    pub rank: usize,
    pub world_size: usize,
    pub master_addr: String,
    pub master_port: u16,
    /// The network interface for Gloo. Without one it takes the address of the host's name.
    pub interface: Option<String>,
}

impl Membership {
    /// Reads `WORLD_SIZE`, `RANK`, `MASTER_ADDR`, `MASTER_PORT` and `GLOO_SOCKET_IFNAME`. `None` is a world of one.
    pub fn of(trial: &Trial) -> Result<Option<Self>> {
        if trial.variable("WORLD_SIZE").is_none() {
            return Ok(None);
        }
        (world_size(trial)? > 1).then(|| Self::read(trial)).transpose()
    }

    pub(crate) fn read(trial: &Trial) -> Result<Self> {
        let world_size = world_size(trial)?;
        Ok(Self {
            rank: variable(trial, "RANK", &format!("below WORLD_SIZE, {world_size}"), |rank| *rank < world_size)?,
            world_size,
            master_addr: variable(trial, "MASTER_ADDR", "rank 0's address", |address: &String| !address.is_empty())?,
            master_port: variable(trial, "MASTER_PORT", "a port", |port| *port != 0)?,
            interface: trial.variable("GLOO_SOCKET_IFNAME").map(Into::into),
        })
    }
}

fn world_size(trial: &Trial) -> Result<usize> {
    variable(trial, "WORLD_SIZE", "a whole number of at least 1", |size| *size >= 1)
}

/// From the trial, because the environment of a reused process is that of its first one.
pub(crate) fn variable<T: FromStr>(
    trial: &Trial,
    name: &'static str,
    expected: &str,
    valid: impl Fn(&T) -> bool,
) -> Result<T> {
    let value = trial.variable(name).unwrap_or_default().to_owned();
    value.parse().ok().filter(valid).ok_or_else(|| Error::Variable { name, value, expected: expected.into() })
}

/// Every rank must call the same collectives in the same order.
///
/// Dropping a group never waits for a peer: its connections stay open until the process ends. See [`Self::close`].
#[derive(Debug)]
pub struct Group {
    rank: usize,
    world_size: usize,
    device: Device,
    native: Option<(Backend, ProcessGroup)>,
}

impl Group {
    /// A world of one, which uses no network.
    pub fn alone(device: Device) -> Self {
        Self { rank: 0, world_size: 1, device, native: None }
    }

    /// Joins the trial's other ranks, if it has any.
    pub fn of(trial: &Trial, device: Device, timeout: Duration) -> Result<Self> {
        Membership::of(trial)?.map_or(Ok(Self::alone(device)), |membership| Self::join(&membership, device, timeout))
    }

    /// Waits for the other ranks. `timeout` bounds that wait, and each collective after it.
    pub fn join(membership: &Membership, device: Device, timeout: Duration) -> Result<Self> {
        let Membership { rank, world_size, .. } = *membership;
        let gpu = GpuId::of(device)?;
        let meet = || -> io::Result<_> {
            let mut rendezvous = Rendezvous::meet(membership, timeout)?;
            rendezvous.set(&format!("gpu/{rank}"), &serde_json::to_vec(&gpu)?)?;
            let gpu_of = |rank| Ok(serde_json::from_slice(&rendezvous.get(&format!("gpu/{rank}"))?)?);
            let gpus = (0..world_size).map(gpu_of).collect::<io::Result<Vec<_>>>()?;
            Ok((rendezvous, gpus))
        };
        let (mut rendezvous, gpus) = meet().map_err(|source| Error::Rendezvous {
            address: format!("{} port {}", membership.master_addr, membership.master_port),
            source,
        })?;
        let backend = Backend::between(&gpus)?;
        let native = ProcessGroup::connect(&mut rendezvous, membership, device, backend, timeout)?;
        Ok(Self { rank, world_size, device, native: Some((backend, native)) })
    }

    /// Frees the group's threads and connections. Every rank must have finished the last collective, which one that
    /// has finished it can't tell; it knows when its next trial has come.
    pub fn close(self) -> Result<()> {
        self.native.map_or(Ok(()), |(_, native)| native.free())
    }

    /// `None` in a world of one.
    pub fn backend(&self) -> Option<Backend> {
        self.native.as_ref().map(|(backend, _)| *backend)
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn world_size(&self) -> usize {
        self.world_size
    }

    /// Where this rank's model and the operands of collectives live.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Replaces a contiguous tensor with its sum over the ranks.
    pub fn sum(&self, tensor: &mut Tensor) -> Result<()> {
        self.native().map_or(Ok(()), |native| native.sum(tensor))
    }

    /// Replaces a contiguous tensor with rank 0's.
    pub fn broadcast(&self, tensor: &mut Tensor) -> Result<()> {
        self.native().map_or(Ok(()), |native| native.broadcast(tensor))
    }

    pub(crate) fn native(&self) -> Option<&ProcessGroup> {
        self.native.as_ref().map(|(_, native)| native)
    }
}
