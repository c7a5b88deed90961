//! Refuses data that won't fit, before the kernel kills the process for it with no word of the cause.

use anyhow::{Result, ensure};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// How many values are converted at a time, so that no second copy of a whole file is made.
pub const CHUNK: usize = 1 << 20;

pub fn ensure_room(bytes: u64) -> Result<()> {
    let mut system = System::new()?;
    system.refresh_memory();
    let own = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    // The cache of files is given up when asked for, so it counts as free.
    let limits = system.process(own).and_then(sysinfo::Process::cgroup_limits);
    let in_container = limits.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let free = system.available_memory().min(in_container);
    ensure!(
        bytes <= free,
        "it is too large for memory: it needs at least {} MiB more, and {} MiB are free. \
         Raise the container's memory limit, or store fewer rows or a narrower type",
        bytes.div_ceil(1 << 20),
        free >> 20
    );
    Ok(())
}
