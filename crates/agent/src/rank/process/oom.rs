//! Works out, after a failed exit, whose process the kernel killed for want of memory. The kernel counts only for the
//! container as a whole.

use std::{
    fs,
    sync::atomic::{AtomicU64, Ordering},
};

pub struct OomKills {
    /// Absent if the container's cgroup can't be read.
    counter_file: Option<String>,
    /// The kills up to this one have been accounted for.
    claimed: AtomicU64,
}

impl OomKills {
    pub fn of_this_container() -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let counter_file = counter_files(&membership).into_iter().find(|file| read_counter(file).is_some());
        Self { counter_file, claimed: AtomicU64::new(0) }
    }

    pub fn count(&self) -> u64 {
        self.counter_file.as_deref().and_then(read_counter).unwrap_or(0)
    }

    /// Takes the blame for one kill since the count was `before`, if no other process has.
    pub fn claim(&self, before: u64) -> bool {
        let next = self.claimed.load(Ordering::Relaxed).max(before) + 1;
        let unclaimed = next <= self.count();
        if unclaimed {
            self.claimed.store(next, Ordering::Relaxed);
        }
        unclaimed
    }
}

fn counter_files(membership: &str) -> Vec<String> {
    let files = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.events"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.oom_control"),
            _ => return None,
        };
        // Without a cgroup namespace, the group's path is the host's while the mount may be the group itself.
        Some([format!("{mount}{}/{file}", group.trim_end_matches('/')), format!("{mount}/{file}")])
    });
    files.flatten().collect()
}

fn read_counter(file: &str) -> Option<u64> {
    counter(&fs::read_to_string(file).ok()?)
}

fn counter(text: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kill_counter_is_found_in_both_cgroup_versions() {
        assert_eq!(counter_files("0::/\n")[0], "/sys/fs/cgroup/memory.events");
        assert_eq!(
            counter_files("5:cpu,cpuacct:/pod\n4:memory:/pod\n"),
            ["/sys/fs/cgroup/memory/pod/memory.oom_control", "/sys/fs/cgroup/memory/memory.oom_control"]
        );
        assert_eq!(counter("oom 5\noom_kill 2\noom_group_kill 0\n"), Some(2));
        assert_eq!(counter("oom_kill_disable 0\nunder_oom 0\noom_kill 1\n"), Some(1));
    }

    #[test]
    fn each_kill_is_blamed_once_and_never_on_a_later_trial() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let kills = OomKills { counter_file: file.path().to_str().map(Into::into), claimed: AtomicU64::new(0) };
        fs::write(&file, "oom_kill 2\n").unwrap();
        assert_eq!([2, 0, 0, 0].map(|before| kills.claim(before)), [false, true, true, false]);
    }
}
