//! Hands the spec to the model's fingerprints.
//!
//! The patterns name every field, so one that is added doesn't compile until its part in the digest is decided.

use cultivar_model::fingerprint::{self, Bucket, Claim, Pods};

use crate::{Code, ExperimentSpec, Launcher, Placement, PvcStorage, Reuse, S3Storage, Workers};

impl ExperimentSpec {
    /// Changes when the spec asks for different pods. The installation plays no part, so an upgrade replaces none.
    pub fn pods_digest(&self) -> String {
        let digest = self.training_pods_digest();
        match (&self.tracking, &self.workers.helper) {
            (None, None) => digest,
            more => fingerprint::template(&serde_json::json!([digest, more])),
        }
    }

    /// Without `tracking` and `workers.helper`, which mend no failure.
    fn training_pods_digest(&self) -> String {
        let store = self.storage.as_ref().map(|it| (it.pvc.as_ref().map(claim), it.s3.as_ref().map(bucket)));
        Pods(workers(self), store, self.checkpoints.staging_volume.as_deref()).digest()
    }

    /// Changes with the code: the pod template, the shipped folder and the setup.
    pub fn code_digest(&self) -> String {
        fingerprint::code(&self.workers.template, self.code.as_ref().map(|code| &*code.digest), &self.workers.setup)
    }

    /// Changes with what people correct when trials fail: the pods, and the objective's metric.
    pub fn setup_digest(&self) -> String {
        fingerprint::setup(
            &self.training_pods_digest(),
            self.objective.as_ref().map(|objective| objective.metric.as_str()),
        )
    }
}

fn workers(ExperimentSpec { workers, code, .. }: &ExperimentSpec) -> fingerprint::Workers {
    let &Workers {
        replicas,
        processes_per_pod,
        trials_per_group,
        reuse,
        launcher,
        placement,
        ref setup,
        ref template,
        helper: _,
    } = workers;
    fingerprint::Workers {
        replicas,
        processes_per_pod,
        trials_per_group,
        reuse: match reuse {
            Reuse::Pod => "Pod",
            Reuse::Process => "Process",
            Reuse::Never => "Never",
        },
        launcher: match launcher {
            Launcher::Agent => "Agent",
            Launcher::External => "External",
        },
        placement: placement.map(|placement| match placement {
            Placement::Pack => "Pack",
            Placement::Spread => "Spread",
        }),
        template: template.into(),
        setup: setup.clone(),
        code: code.as_ref().map(|Code { digest }| digest.clone()),
    }
}

fn claim(PvcStorage { claim_name }: &PvcStorage) -> Claim<'_> {
    Claim { claim_name }
}

fn bucket(S3Storage { bucket, endpoint, region, secret_name, path_style, ca_bundle }: &S3Storage) -> Bucket<'_> {
    Bucket {
        bucket,
        endpoint: endpoint.as_deref(),
        region: region.as_deref(),
        secret_name: secret_name.as_deref(),
        path_style: *path_style,
        ca_bundle: ca_bundle.as_deref(),
    }
}
