//! The one place that waits for processes.
//!
//! As PID 1 the agent inherits every orphan of the container, so it must wait for any child. A second waiter anywhere
//! else would race with this one for the exit status.

use std::{
    collections::HashMap,
    io,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus},
    sync::{Arc, Mutex, MutexGuard},
};

use nix::{libc, sys::prctl};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

type Waiters = HashMap<u32, oneshot::Sender<ExitStatus>>;

#[derive(Clone, Default)]
pub struct Reaper {
    /// Locked across a spawn, so that a child is never reaped before it is listed.
    waiters: Arc<Mutex<Waiters>>,
}

impl Reaper {
    pub fn start() -> io::Result<Self> {
        // In a pod that shares its process namespace, PID 1 is someone else.
        if std::process::id() != 1 {
            prctl::set_child_subreaper(true)?;
        }
        let mut exits = signal(SignalKind::child())?;
        let reaper = Self::default();
        let waiting = reaper.clone();
        tokio::spawn(async move {
            while exits.recv().await.is_some() {
                waiting.reap();
            }
        });
        Ok(reaper)
    }

    /// Starts a process. Its status comes through the receiver, never through the `Child`.
    pub fn spawn(&self, command: &mut Command) -> io::Result<(Child, oneshot::Receiver<ExitStatus>)> {
        let mut waiters = self.waiters();
        let child = command.spawn()?;
        let (sender, status) = oneshot::channel();
        waiters.insert(child.id(), sender);
        Ok((child, status))
    }

    /// Whether the process was started here and is yet to be reaped.
    pub fn has_started(&self, pid: u32) -> bool {
        self.waiters().contains_key(&pid)
    }

    /// Whether every process that was started here has been reaped.
    pub fn is_idle(&self) -> bool {
        self.waiters().is_empty()
    }

    fn reap(&self) {
        let mut waiters = self.waiters();
        while let Some((pid, status)) = next_exited() {
            if let Some(waiter) = waiters.remove(&pid) {
                let _ = waiter.send(status);
            }
        }
    }

    fn waiters(&self) -> MutexGuard<'_, Waiters> {
        self.waiters.lock().expect("nothing panics while holding the lock")
    }
}

#[expect(unsafe_code, reason = "nix's waitpid loses the status of a process that a real-time signal killed")]
fn next_exited() -> Option<(u32, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is a live integer, and the call writes to nothing else.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) };
    (pid > 0).then(|| (pid.cast_unsigned(), ExitStatus::from_raw(status)))
}
