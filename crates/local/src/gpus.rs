//! Shares out the machine's NVIDIA GPUs among pods.

use std::{env, process::Command};

pub use cultivar_protocol::gpus::VISIBLE_VAR;

pub const RESOURCE: &str = "nvidia.com/gpu";

/// As [`VISIBLE_VAR`] names them. A batch system sets that to the job's own.
pub fn find() -> Vec<String> {
    let listed = env::var(VISIBLE_VAR).ok().or_else(|| {
        let output = Command::new("nvidia-smi").args(["--query-gpu=uuid", "--format=csv,noheader"]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    });
    cultivar_protocol::gpus::listed(&listed.unwrap_or_default())
}

/// Picks by position, given how many pods use each. A pod that `asked` for GPUs has them to itself, or waits. One that
/// didn't gets the least used, one for each of its `ranks`.
pub fn choose(users: &[usize], asked: usize, ranks: usize) -> Option<Vec<usize>> {
    let mut order: Vec<_> = (0..users.len()).collect();
    order.sort_by_key(|gpu| users[*gpu]);
    order.truncate(if asked > 0 { asked } else { ranks });
    order.sort_unstable();
    let is_free = order.len() == asked && order.iter().all(|gpu| users[*gpu] == 0);
    (asked == 0 || users.is_empty() || is_free).then_some(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_that_are_asked_for_are_not_shared_and_others_are_spread() {
        assert_eq!(choose(&[1, 0, 1, 0], 2, 1), Some(vec![1, 3]));
        assert_eq!([choose(&[1, 0, 1], 2, 1), choose(&[0], 2, 1)], [None, None]);
        assert_eq!([choose(&[2, 1, 2], 0, 1), choose(&[2], 0, 2)], [Some(vec![1]), Some(vec![0])]);
        assert_eq!(choose(&[], 1, 1), Some(vec![]));
    }
}
