//! The user's folder, which travels to the pods as a gzipped tar archive in ConfigMaps.

use cultivar_protocol::substitution::OPENING;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExperimentSpec, SpecError};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Code {
    /// The SHA-256 of the folder's tar archive, in hexadecimal.
    #[schemars(length(max = 64), pattern(r"^[0-9a-f]{64}$"))]
    pub digest: String,
}

impl Code {
    /// What one ConfigMap takes.
    pub const PART_BYTES: usize = 1_000_000;
    pub const MOST_PARTS: usize = 8;
    /// A ConfigMap's only key.
    pub const KEY: &str = "part";

    /// The ConfigMap with one part of the archive. Each Experiment has its own, which go when it does.
    pub fn config_map(&self, experiment: &str, part: usize) -> String {
        let name = experiment[..experiment.floor_char_boundary(200)].trim_end_matches(['-', '.']);
        format!("{name}-code-{}-{part}", &self.digest[..self.digest.floor_char_boundary(16)])
    }
}

impl ExperimentSpec {
    pub(crate) fn check_code(&self) -> Result<(), SpecError> {
        if self.code.is_some() && !self.workers.template["spec"]["containers"][0]["workingDir"].is_null() {
            let problem = "can't be set with code, because each trial starts in a copy of that folder";
            return Err(SpecError::new("workers.template.spec.containers[0].workingDir", problem));
        }
        if self.workers.setup.iter().any(|word| word.contains(OPENING)) {
            return Err(SpecError::new(
                "workers.setup",
                "runs once for all of a pod's trials, and so has no parameters",
            ));
        }
        Ok(())
    }
}
