//! What an Experiment and its trials have cost.

use std::ops::Add;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Seconds, summed over pods.
    pub pod_seconds: f64,
    /// Seconds, summed over the GPUs that those pods ask for.
    pub gpu_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExperimentUsage {
    #[serde(flatten)]
    pub spent: Usage,
    /// What has been held since the time that the seconds are counted up to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holding: Option<Holding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Holding {
    /// When the status was last written.
    pub since: MicroTime,
    /// Worker pods that are on a node.
    pub pods: u32,
    /// The GPUs that they ask for.
    pub gpus: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Meter {
    /// How many pods the group has.
    pub pods: u32,
    /// The GPUs that they ask for.
    pub gpus: u32,
    /// How many trials share them.
    pub slots: u32,
    /// The run that usage was last counted for.
    pub run: u32,
    /// How much of that run it includes.
    pub counted_ms: u64,
}

impl ExperimentUsage {
    /// With what has been held since it was counted.
    pub fn up_to(&self, now: Timestamp) -> Usage {
        let since = |it: &Holding| Usage::of(it.pods, it.gpus, now.duration_since(it.since.0).as_secs_f64().max(0.0));
        self.spent + self.holding.as_ref().map(since).unwrap_or_default()
    }
}

impl Usage {
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self {
            pod_seconds: self.pod_seconds.max(other.pod_seconds),
            gpu_seconds: self.gpu_seconds.max(other.gpu_seconds),
        }
    }
    pub fn of(pods: u32, gpus: u32, seconds: f64) -> Self {
        Self { pod_seconds: f64::from(pods) * seconds, gpu_seconds: f64::from(gpus) * seconds }
    }
}

/// To the millisecond, so that a status stays readable.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let add = |a: f64, b: f64| ((a + b) * 1e3).round() / 1e3;
        Self {
            pod_seconds: add(self.pod_seconds, other.pod_seconds),
            gpu_seconds: add(self.gpu_seconds, other.gpu_seconds),
        }
    }
}

/// Whether a container's resource of this name is a GPU, or a slice of one.
pub fn is_gpu(resource: &str) -> bool {
    let (vendor, kind) = resource.split_once('/').unwrap_or_default();
    matches!(kind, "gpu" | "gpu.shared")
        || kind.starts_with("mig-")
        || (vendor == "gpu.intel.com" && matches!(kind, "i915" | "xe"))
}
