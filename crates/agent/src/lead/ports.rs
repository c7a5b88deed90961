//! The ports that the ranks of each run meet on, chosen when the machine says to start them.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, TcpListener},
};

pub struct Ports {
    host: IpAddr,
    by_slot: HashMap<u32, u16>,
}

impl Ports {
    pub fn new(host: IpAddr) -> Self {
        Self { host, by_slot: HashMap::new() }
    }

    /// Fresh for each run, so that a rank left over from an earlier one finds nobody to meet.
    pub fn allocate(&mut self, slot: u32) -> io::Result<u16> {
        loop {
            let port = TcpListener::bind((self.host, 0))?.local_addr()?.port();
            // Another slot's port is free too, until its rank 0 gets round to listening.
            if self.by_slot.values().all(|taken| *taken != port) {
                self.by_slot.insert(slot, port);
                return Ok(port);
            }
        }
    }
}
