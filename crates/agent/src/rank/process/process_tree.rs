//! Finds the processes that a rank has started, among those of the pod's other seats.
//!
//! Daemons and torchrun's workers leave the process group, and would keep their GPU memory into the next trial. None can
//! slip away, since orphans come back to the agent. They still carry [`MARK_VAR`] in their environment, which tells them
//! from another seat's, and from what a hook or `kubectl exec` started.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::task::spawn_blocking;

use super::reaper::Reaper;

/// Numbers the processes that the agent starts. Unlike a trial's variables, it stays the same in one that is kept.
pub const MARK_VAR: &str = "CULTIVAR_PROCESS";
/// How often a search looks again at a process that shows no environment, as in the middle of an exec.
const SECOND_LOOKS: u32 = 5;

#[derive(Clone)]
pub struct ProcessTree {
    pub mark: String,
    reaper: Reaper,
}

impl ProcessTree {
    pub fn new(reaper: &Reaper) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        Self { mark: COUNT.fetch_add(1, Ordering::Relaxed).to_string(), reaper: reaper.clone() }
    }

    /// `root`, which is alive, and all that it has started.
    pub fn members(&self, root: i32) -> Vec<i32> {
        let orphans = self.orphans().into_iter().filter(|pid| self.is_marked(*pid) == Some(true));
        with_descendants(orphans.chain([root]).collect())
    }

    /// Call it once the first process has been reaped, so that all the rest hang below orphans.
    pub async fn kill_survivors(&self) {
        if !self.orphans().is_empty() {
            let process_tree = self.clone();
            spawn_blocking(move || process_tree.kill_marked()).await.expect("killing does not panic");
        }
    }

    /// Looks again after each find, because the process may have forked since the listing.
    fn kill_marked(&self) {
        let (mut killed, mut quiet_passes) = (HashSet::new(), 0);
        loop {
            let (mut found, mut unsure) = (Vec::new(), false);
            for pid in with_descendants(self.orphans()).into_iter().filter(|pid| !killed.contains(pid)) {
                match self.is_marked(pid) {
                    Some(true) => found.push(pid),
                    Some(false) => {}
                    // After `env -i` it is anybody's, and so goes with the last of the pod's processes.
                    None if self.reaper.is_idle() => found.push(pid),
                    None => unsure = true,
                }
            }
            quiet_passes = if found.is_empty() { quiet_passes + 1 } else { 0 };
            // Twice, because a parent that dies during a pass takes its children out of that pass's sight.
            if quiet_passes >= if unsure { SECOND_LOOKS } else { 2 } {
                return;
            }
            for pid in with_descendants(found) {
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                killed.insert(pid);
            }
            if unsure {
                thread::sleep(Duration::from_millis(1));
            }
        }
    }

    fn orphans(&self) -> Vec<i32> {
        let agent = Pid::this().as_raw();
        // The main thread starts every process, and so it is also the one that adopts.
        let mut children = children_of_thread(agent, agent).unwrap_or_else(|| children_by_scan(agent));
        children.retain(|pid| !self.reaper.has_started(pid.cast_unsigned()));
        children
    }

    /// Nothing if it shows no environment.
    fn is_marked(&self, pid: i32) -> Option<bool> {
        let Ok(variables) = fs::read(format!("/proc/{pid}/environ")) else { return Some(false) };
        let mark = format!("{MARK_VAR}={}", self.mark);
        (!variables.is_empty()).then(|| variables.split(|byte| *byte == 0).any(|one| one == mark.as_bytes()))
    }
}

pub fn kill_descendants() {
    for pid in with_descendants(children(Pid::this().as_raw())) {
        let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
    }
}

fn with_descendants(mut unvisited: Vec<i32>) -> Vec<i32> {
    let mut found = Vec::new();
    while let Some(pid) = unvisited.pop() {
        if !found.contains(&pid) {
            found.push(pid);
            unvisited.extend(children(pid));
        }
    }
    found
}

fn children(pid: i32) -> Vec<i32> {
    static KERNEL_LISTS_THEM: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());
    if !*KERNEL_LISTS_THEM {
        return children_by_scan(pid);
    }
    numbered_entries(&format!("/proc/{pid}/task"))
        .filter_map(|thread| children_of_thread(pid, thread))
        .flatten()
        .collect()
}

fn children_of_thread(pid: i32, thread: i32) -> Option<Vec<i32>> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok()?;
    Some(list.split_whitespace().filter_map(|child| child.parse().ok()).collect())
}

fn children_by_scan(parent: i32) -> Vec<i32> {
    let parent_of = |pid: i32| -> Option<i32> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // `pid (name) state parent …`, where the name may hold anything.
        String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    };
    numbered_entries("/proc").filter(|pid| parent_of(*pid) == Some(parent)).collect()
}

pub fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn children_are_found_with_or_without_the_kernels_list() {
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let lists = [children, children_by_scan].map(|list| list(Pid::this().as_raw()));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(lists.iter().all(|list| list.contains(&child.id().cast_signed())), "{lists:?}");
    }
}
