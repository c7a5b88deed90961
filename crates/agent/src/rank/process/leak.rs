//! Notices a kept process that uses more with each trial. A run asks at its end, before it keeps the process again.

use std::fs;

use super::process_tree::numbered_entries;

/// The first trials load the data and fill the caches.
const WARM_UP_TRIALS: u32 = 2;
/// A single jump is a larger model, which the allocator keeps room for.
const RISES: u32 = 2;

struct Resource {
    unit: &'static str,
    /// Growth by less than this, or by less than half, is no leak.
    slack: u64,
}

const RESOURCES: [Resource; 3] = [
    Resource { unit: "MiB of memory", slack: 128 },
    Resource { unit: "threads", slack: 64 },
    Resource { unit: "open files", slack: 128 },
];

/// How much is held of each of [`RESOURCES`].
pub type Footprint = [u64; 3];

pub fn footprint(processes: &[i32]) -> Footprint {
    let (mut kib, mut threads, mut files) = (0, 0, 0);
    for pid in processes {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let field =
            |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        // Not the pages of mapped files, such as a data set's, which the kernel can take back.
        kib += field("RssAnon:").unwrap_or(0) + field("RssShmem:").unwrap_or(0);
        threads += field("Threads:").unwrap_or(0);
        files += numbered_entries(&format!("/proc/{pid}/fd")).count() as u64;
    }
    [kib >> 10, threads, files]
}

#[derive(Default)]
pub struct LeakWatch {
    trials: u32,
    trends: [Trend; 3],
}

#[derive(Default)]
struct Trend {
    baseline: u64,
    highest: u64,
    rises: u32,
}

impl LeakWatch {
    /// Takes what is held between two trials, and describes the leak if there is one.
    pub fn observe(&mut self, footprint: Footprint) -> Option<String> {
        self.trials += 1;
        let mut leak = None;
        for ((trend, now), Resource { unit, slack }) in self.trends.iter_mut().zip(footprint).zip(RESOURCES) {
            if self.trials <= WARM_UP_TRIALS {
                trend.baseline = trend.baseline.max(now);
            } else if now > trend.highest {
                trend.rises += 1;
                if trend.rises >= RISES && now > trend.baseline + slack.max(trend.baseline / 2) {
                    let (baseline, trials) = (trend.baseline, self.trials);
                    leak.get_or_insert(format!("grew from {baseline} to {now} {unit} in {trials} trials"));
                }
            }
            trend.highest = trend.highest.max(now);
        }
        leak
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_leak(footprints: impl IntoIterator<Item = Footprint>) -> Option<String> {
        let mut watch = LeakWatch::default();
        footprints.into_iter().find_map(|footprint| watch.observe(footprint))
    }

    #[test]
    fn steady_growth_of_any_resource_is_a_leak() {
        let leak = |at: fn(u64) -> Footprint| first_leak((1..1000).map(at)).unwrap();
        assert_eq!(leak(|n| [1000 + 100 * n, 8, 20]), "grew from 1200 to 1900 MiB of memory in 9 trials");
        assert_eq!(leak(|n| [50, n, 20]), "grew from 2 to 67 threads in 67 trials");
        assert_eq!(leak(|n| [50, 8, 100 * n]), "grew from 200 to 400 open files in 4 trials");
    }

    #[test]
    fn caches_noise_and_one_large_model_are_no_leak() {
        for memory in [[100, 9000, 9001, 9002, 9003], [100, 100, 120, 110, 130], [100, 100, 900, 900, 300]] {
            assert_eq!(first_leak(memory.map(|mib| [mib, 8, 20])), None, "{memory:?}");
        }
    }
}
