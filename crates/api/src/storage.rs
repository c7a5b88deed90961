//! Where an Experiment's files go.

pub use cultivar_model::Resume;
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Experiment, ExperimentSpec};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Storage {
    /// A PersistentVolumeClaim. It must be ReadWriteMany if workers run on more than one node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pvc: Option<PvcStorage>,
    /// A bucket of S3 or a compatible store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Storage>,
    /// The Experiment's folder in the claim or bucket. The default is `<namespace>/<name>`. Once the folder has been
    /// opened, neither this nor the claim, bucket or endpoint can be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub path: Option<String>,
    /// What to do with an earlier Experiment's folder. Auto continues it, if objective, parameters, search and
    /// scheduler match. Never starts a fresh folder beside it. Required fails if there is none.
    /// IfUnchanged is Auto where the same pod template and image have run, and otherwise Never.
    #[serde(default)]
    pub resume: Resume,
    /// What deleting the Experiment does to its folder: Retain or Delete.
    #[serde(default)]
    pub reclaim: Reclaim,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PvcStorage {
    /// A claim in the Experiment's namespace.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub claim_name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3Storage {
    /// The bucket's name, without s3://. It must exist.
    #[schemars(length(max = 255), pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub bucket: String,
    /// The URL of a store other than AWS, starting with http:// or https://.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), pattern(r"^https?://[^/\s]\S*$"))]
    pub endpoint: Option<String>,
    /// The bucket's region.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub region: Option<String>,
    /// A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN. Without it
    /// the pod's own identity is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub secret_name: Option<String>,
    /// Put the bucket in the URL's path instead of its host name. The default is true with an endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_style: Option<bool>,
    /// Certificates to trust beside the usual ones, as PEM text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 65536))]
    pub ca_bundle: Option<String>,
}

const OBJECT_NAME: &str = r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$";

impl S3Storage {
    /// `pathStyle`, or its default.
    pub fn path_style(&self) -> bool {
        self.path_style.unwrap_or(self.endpoint.is_some())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Reclaim {
    #[default]
    Retain,
    Delete,
}

impl Experiment {
    /// The folder that the spec asks for, if it has storage. `status.folder` is the one that it got.
    pub fn folder(&self) -> Option<String> {
        Some(match &self.spec.storage.as_ref()?.path {
            Some(path) => normalize_path(path),
            None => format!("{}/{}", self.namespace().as_deref().unwrap_or("default"), self.name_any()),
        })
    }
}

impl ExperimentSpec {
    /// `initialCheckpoint`, without empty and `.` parts.
    pub fn initial_checkpoint(&self) -> Option<String> {
        self.initial_checkpoint.as_deref().map(normalize_path)
    }
}

/// One spelling for each folder, because S3 takes `a//b/./` and `a/b` for different places.
pub(crate) fn normalize_path(path: &str) -> String {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}
