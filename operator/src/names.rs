//! Names of Trials, worker groups and pods. All are deterministic, so a repeated create meets its first result.

use serde::Serialize;
use sha2::{Digest, Sha256};

const LABEL_LIMIT: usize = 63;
const DIGEST_LENGTH: usize = 6;
/// Leaves room in a host name for the digest, the group's number and the pod's index.
const GROUP_PREFIX_LIMIT: usize = 40;

/// A short digest of anything's JSON form.
pub fn digest(value: &impl Serialize) -> String {
    hex::encode(&sha256(value)[..DIGEST_LENGTH / 2])
}

/// A number drawn from a name, small enough to pass through JSON and every library's seed argument.
pub fn number_from(name: &str) -> u64 {
    let [a, b, c, d, ..] = sha256(&name);
    u64::from(u32::from_be_bytes([a, b, c, d]) >> 1)
}

fn sha256(value: &impl Serialize) -> [u8; 32] {
    Sha256::digest(serde_json::to_vec(value).expect("API types have only string keys")).into()
}

/// The Experiment's name as a label value.
pub fn experiment_label(experiment: &str) -> String {
    if experiment.len() <= LABEL_LIMIT {
        return experiment.to_owned();
    }
    format!("{}-{}", prefix(experiment, LABEL_LIMIT - DIGEST_LENGTH - 1), digest(&experiment))
}

/// Leaves the UID out, so that a re-applied Experiment finds its trials' folders.
pub fn trial(experiment: &str, index: u64) -> String {
    format!("{}-{index}", experiment_label(experiment))
}

/// The inverse of [`trial`], given the Experiment's label. A Trial that a person named has no index.
pub fn trial_index(label: &str, trial: &str) -> Option<u64> {
    let digits = trial.strip_prefix(label)?.strip_prefix('-')?;
    digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))
}

/// Includes the UID, so that it can't meet a pod of a deleted namesake that is still saving.
pub fn group(experiment: &str, uid: &str, number: u32) -> String {
    format!("{}-{}-{number}", prefix(experiment, GROUP_PREFIX_LIMIT).replace('.', "-"), digest(&uid))
}

pub fn pod(group: &str, index: u32) -> String {
    format!("{group}-{index}")
}

fn prefix(name: &str, limit: usize) -> &str {
    name[..name.floor_char_boundary(limit)].trim_end_matches(['-', '.'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_names_still_give_valid_and_distinct_labels_and_host_names() {
        let (one, other) = (format!("{}a", "x.".repeat(126)), format!("{}b", "x.".repeat(126)));
        assert!(experiment_label(&one).len() <= 63);
        assert_ne!(experiment_label(&one), experiment_label(&other));
        assert!(!experiment_label(&one).contains(".-"));
        let host = pod(&group(&one, "uid", 99_999), 9999);
        assert!(host.len() <= 63 && !host.contains('.'), "{host}");
    }

    #[test]
    fn only_generated_trial_names_have_an_index() {
        assert_eq!(trial_index("tour", &trial("tour", 120)), Some(120));
        assert_eq!(trial_index("tour", "tour-0"), Some(0));
        for name in ["tour-mine", "tour-01", "tour-1-0", "tour", "tour-"] {
            assert_eq!(trial_index("tour", name), None, "{name}");
        }
    }
}
