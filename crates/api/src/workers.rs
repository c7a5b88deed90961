//! The pods that train.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{SpecError, crd::pod_template};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workers {
    /// Pods for each trial, with one rank in each.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 1, max = 4096))]
    pub replicas: u32,
    /// An ordinary pod template. Its first container trains, and needs a command.
    // Left as JSON, so that a value which the schema can't check doesn't make the whole Experiment unreadable.
    #[schemars(schema_with = "pod_template::schema")]
    pub template: Value,
}

fn default_replicas() -> u32 {
    1
}

impl Workers {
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
