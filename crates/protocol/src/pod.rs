//! What the operator and the agent agree on about a worker pod.
//!
//! An init container runs `cultivar-agent install`, which copies the agent to [`AGENT_PATH`]. The first container then
//! runs `<AGENT_PATH> run -- <the user's command and arguments>` with [`SETUP_VAR`] and [`POD_IP_VAR`] set. A helper
//! pod runs `cultivar-agent run` with no command: it leads a group of one and gets only store tasks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::peer::Seat;

/// An emptyDir for the agent's binary, its sockets and the ranks' local files.
pub const HOME: &str = "/cultivar/home";
pub const BIN_DIR: &str = "/cultivar/home/bin";
pub const AGENT_FILE: &str = "cultivar-agent";
pub const AGENT_PATH: &str = "/cultivar/home/bin/cultivar-agent";
/// Where the storage claim is mounted.
pub const STORE_DIR: &str = "/cultivar/store";
/// Where `checkpoints.stagingVolume` is mounted.
pub const STAGING_DIR: &str = "/cultivar/staging";
/// Where the Secret with S3 credentials is mounted, a file for each key.
pub const CREDENTIALS_DIR: &str = "/cultivar/credentials";
/// Has a folder for each Secret that the first container uses, so that the agent can mask its values.
pub const SECRETS_DIR: &str = "/cultivar/secrets";
/// Where the ConfigMaps with `code` are mounted.
pub const CODE_DIR: &str = "/cultivar/code";
/// Holds [`TOKEN_FILE`].
pub const IDENTITY_DIR: &str = "/cultivar/identity";
/// A service account token bound to the pod. Its audience makes it worthless to the Kubernetes API.
pub const TOKEN_FILE: &str = "token";
pub const TOKEN_AUDIENCE: &str = "cultivar.dev";

/// Holds [`Setup`] as JSON.
pub const SETUP_VAR: &str = "CULTIVAR_SETUP";
pub const POD_IP_VAR: &str = "CULTIVAR_POD_IP";
/// The container's CPU request in whole cores, rounded up. 0 if it has none.
pub const CPU_REQUEST_VAR: &str = "CULTIVAR_CPU_REQUEST";

/// What stays fixed for the life of a pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    /// `host:port`.
    pub operator: String,
    /// PEM. The agent talks only to its owner.
    pub operator_certificate: String,
    /// The pod's place in its group. Pod 0 leads.
    pub index: u32,
    #[serde(flatten)]
    pub shape: Shape,
    /// A process that offers to take another trial is kept.
    pub reuse_processes: bool,
    /// The command is started once for each trial, and itself starts this pod's ranks.
    pub external_launcher: bool,
    pub store: Option<StoreLocation>,
    pub home: String,
    /// Where checkpoints wait for upload and are restored to, in a folder of this pod's own. Under `home` if absent.
    pub staging: Option<String>,
    pub token_path: String,
    /// Ranks start in the template's `workingDir`, or with `code` in the pod's copy, rather than in their output folder.
    pub keep_working_dir: bool,
    /// Those of `RANK` and `LOCAL_RANK` that the template sets. The container's environment alone doesn't tell them from
    /// an image's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_rank_variables: Vec<String>,
    /// The pod's `terminationGracePeriodSeconds`.
    pub grace_seconds: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeSource>,
    /// `workers.setup`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup_command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeSource {
    /// The SHA-256 of the tar archive.
    pub digest: String,
    /// Holds the gzipped archive in parts named `0`, `1` and so on, unless only the store has it.
    pub dir: String,
}

/// The size of a worker group. Ranks are numbered through the pods in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shape {
    pub replicas: u32,
    pub ranks_per_pod: u32,
    /// How many trials it runs at once.
    pub slots: u32,
}

impl Shape {
    /// One pod, with one rank of one trial.
    pub const SINGLE: Self = Self { replicas: 1, ranks_per_pod: 1, slots: 1 };

    pub fn world_size(self) -> u32 {
        self.replicas * self.ranks_per_pod
    }

    pub fn pod_of(self, rank: u32) -> u32 {
        rank / self.ranks_per_pod
    }

    pub fn ranks_in(self, pod: u32) -> Range<u32> {
        pod * self.ranks_per_pod..(pod + 1) * self.ranks_per_pod
    }

    pub fn seats_in(self, pod: u32) -> impl Iterator<Item = Seat> {
        (0..self.slots).flat_map(move |slot| self.ranks_in(pod).map(move |rank| Seat { slot, rank }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StoreLocation {
    Volume { root: String },
    S3(S3Location),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct S3Location {
    pub bucket: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub path_style: bool,
    /// Holds `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, and perhaps `AWS_SESSION_TOKEN`. If absent, the pod's
    /// own identity is used.
    pub credentials_dir: Option<String>,
    /// PEM certificates to trust beside the usual roots.
    pub ca_bundle: Option<String>,
}
