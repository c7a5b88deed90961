//! The pods that train.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodTemplateSpec, Toleration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{SpecError, crd::pod_template};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workers {
    /// Pods in each worker group. A trial runs on all the pods of one group.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 4096))]
    pub replicas: u32,
    /// A trial's ranks in each pod, usually one for each of its GPUs.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 64))]
    pub processes_per_pod: u32,
    /// How many trials share a group's pods, and so their GPUs and memory, at once.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 256))]
    pub trials_per_group: u32,
    /// What outlives a trial. Pod: the next starts as a new process in the same pods. Process: a program that uses an
    /// SDK's run loop takes the next itself. Never: each trial gets new pods.
    #[serde(default)]
    pub reuse: Reuse,
    /// Agent: the command is started once for each rank. External: once in each pod, with PET_* set, and it starts
    /// that pod's ranks, as torchrun does.
    #[serde(default)]
    pub launcher: Launcher,
    /// Pack: a group's pods share one node. Spread: each is on a different node. Without it the scheduler chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// A command that runs once in each pod, before its first trial, such as [pip, install, -r, requirements.txt]. It
    /// starts in the pod's copy of code, if there is one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 16384)))]
    pub setup: Vec<String>,
    /// Where helper pods go, in place of the template's node selector, affinities and tolerations. They only reach the
    /// store, and need no GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helper: Option<HelperPlacement>,
    /// An ordinary pod template. Its first container trains, and needs a command. A parameter may be used in an image
    /// or in resources if it is always active, and trials that differ there get different pods.
    // Left as JSON, so that a value which the schema can't check doesn't make the whole Experiment unreadable.
    #[schemars(schema_with = "pod_template::schema")]
    pub template: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelperPlacement {
    /// As in a pod.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// As in a pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub tolerations: Vec<Toleration>,
}

// A toleration has no floats.
impl Eq for HelperPlacement {}

fn one() -> u32 {
    1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Reuse {
    #[default]
    Pod,
    Process,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Launcher {
    #[default]
    Agent,
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Placement {
    Pack,
    Spread,
}

impl Workers {
    /// Those of `RANK` and `LOCAL_RANK` that the template's first container sets.
    pub fn own_rank_variables(&self) -> Vec<String> {
        let variables = self.template["spec"]["containers"][0]["env"].as_array().into_iter().flatten();
        let names = variables.filter_map(|variable| variable["name"].as_str());
        names.filter(|name| ["RANK", "LOCAL_RANK"].contains(name)).map(str::to_owned).collect()
    }
    /// The template, which is sure to have a spec whose first container has a command.
    pub fn pod_template(&self) -> Result<PodTemplateSpec, SpecError> {
        let template: PodTemplateSpec = serde_path_to_error::deserialize(&self.template)
            .map_err(|error| SpecError::new(format!("workers.template.{}", error.path()), error.inner()))?;
        let command = template.spec.as_ref().and_then(|pod| pod.containers.first()?.command.as_ref()?.first());
        if command.is_none() {
            return Err(SpecError::new("workers.template.spec.containers", pod_template::NEEDS_COMMAND));
        }
        Ok(template)
    }
}
