//! The processes that train one model together.

use std::{env, str::FromStr, time::Duration};

use tch::{Device, Tensor};

use crate::{Error, Result, native::ProcessGroup, rendezvous::Rendezvous};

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
    pub fn from_env() -> Result<Option<Self>> {
        if text("WORLD_SIZE").is_none() {
            return Ok(None);
        }
        let world_size = variable("WORLD_SIZE", "a whole number of at least 1", |size| *size >= 1)?;
        if world_size == 1 {
            return Ok(None);
        }
        Ok(Some(Self {
            rank: variable("RANK", &format!("below WORLD_SIZE, {world_size}"), |rank| *rank < world_size)?,
            world_size,
            master_addr: variable("MASTER_ADDR", "rank 0's address", |address: &String| !address.is_empty())?,
            master_port: variable("MASTER_PORT", "a port", |port| *port != 0)?,
            interface: text("GLOO_SOCKET_IFNAME"),
        }))
    }
}

fn text(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

fn variable<T: FromStr>(name: &'static str, expected: &str, valid: impl Fn(&T) -> bool) -> Result<T> {
    let value = text(name).unwrap_or_default();
    value.parse().ok().filter(valid).ok_or_else(|| Error::Variable { name, value, expected: expected.into() })
}

/// Every rank must call the same collectives in the same order.
///
/// Dropping a group never waits for a peer: its connections stay open until the process ends.
#[derive(Debug)]
pub struct Group {
    rank: usize,
    world_size: usize,
    device: Device,
    native: Option<ProcessGroup>,
}

impl Group {
    /// A world of one, which uses no network.
    pub fn alone() -> Self {
        Self { rank: 0, world_size: 1, device: Device::Cpu, native: None }
    }

    /// Joins the group that the environment describes, if any.
    pub fn from_env(timeout: Duration) -> Result<Self> {
        Membership::from_env()?.map_or_else(|| Ok(Self::alone()), |membership| Self::join(&membership, timeout))
    }

    /// Waits for the other ranks. `timeout` bounds that wait, and each collective after it.
    pub fn join(membership: &Membership, timeout: Duration) -> Result<Self> {
        let Membership { rank, world_size, .. } = *membership;
        let mut rendezvous = Rendezvous::meet(membership, timeout).map_err(|source| Error::Rendezvous {
            address: format!("{} port {}", membership.master_addr, membership.master_port),
            source,
        })?;
        // The device and its backend are chosen here and nowhere else.
        let native = ProcessGroup::gloo(&mut rendezvous, rank, world_size, membership.interface.as_deref(), timeout)?;
        Ok(Self { rank, world_size, device: Device::Cpu, native: Some(native) })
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
        self.native.as_ref().map_or(Ok(()), |native| native.sum(tensor))
    }

    /// Replaces a contiguous tensor with rank 0's.
    pub fn broadcast(&self, tensor: &mut Tensor) -> Result<()> {
        self.native.as_ref().map_or(Ok(()), |native| native.broadcast(tensor))
    }

    pub(crate) fn native(&self) -> Option<&ProcessGroup> {
        self.native.as_ref()
    }
}
