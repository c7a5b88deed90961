//! Applies an Experiment, behind the ConfigMaps that hold its code.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use cultivar_api::{Code, Experiment};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{
    Resource,
    api::{ObjectMeta, Patch, PatchParams},
};
use serde_json::Value;

use crate::{
    cluster::{Cluster, FIELD_MANAGER, Flags, name},
    code::Packed,
    output::Output,
    verbs::{announce, status},
};

pub async fn run(
    flags: &Flags,
    written: Value,
    code: Option<&Packed>,
    watch: Option<Output>,
) -> anyhow::Result<ExitCode> {
    let mut cluster = Cluster::connect(flags).await?;
    if let Some(namespace) = written["metadata"]["namespace"].as_str().filter(|name| !name.is_empty()) {
        namespace.clone_into(&mut cluster.namespace);
    }
    let own = written["metadata"]["name"].as_str().context("run needs a metadata.name")?;
    let apply = async |params: PatchParams| -> anyhow::Result<Experiment> {
        let applied: Experiment = cluster.call(cluster.api().patch(own, &params, &Patch::Apply(&written))).await?;
        ensure!(applied.metadata.deletion_timestamp.is_none(), "{own} is being deleted; run it once it has gone");
        Ok(applied)
    };
    if let Some(code) = code {
        // So that a refusal leaves nothing behind.
        let accepted = apply(params().dry_run()).await?;
        ensure!(accepted.spec.code.is_some(), "the cluster's Experiment has no spec.code; upgrade Cultivar's CRDs");
        // A pod that found no code would start without it.
        ship(&cluster, own, code, None).await?;
    }
    let experiment = apply(params()).await?;
    if let Some(code) = code {
        ship(&cluster, own, code, Some(&experiment)).await?;
    }
    if watch.is_none_or(Output::is_for_people) {
        announce(&experiment, "applied")?;
    }
    match watch {
        Some(output) => Box::pin(status::run(&cluster, &status::Args::watching(name(&experiment), output))).await,
        None => Ok(ExitCode::SUCCESS),
    }
}

fn params() -> PatchParams {
    PatchParams::apply(FIELD_MANAGER).force()
}

async fn ship(cluster: &Cluster, experiment: &str, code: &Packed, owner: Option<&Experiment>) -> anyhow::Result<()> {
    for (part, bytes) in code.archive.chunks(Code::PART_BYTES).enumerate() {
        let name = code.code.config_map(experiment, part);
        let owner_references = owner.and_then(|owner| owner.owner_ref(&())).map(|owner| vec![owner]);
        let config_map = ConfigMap {
            metadata: ObjectMeta { name: Some(name.clone()), owner_references, ..ObjectMeta::default() },
            binary_data: Some([(Code::KEY.to_owned(), ByteString(bytes.to_vec()))].into()),
            ..ConfigMap::default()
        };
        let (api, params, patch) = (cluster.api::<ConfigMap>(), params(), Patch::Apply(config_map));
        cluster.call(api.patch(&name, &params, &patch)).await.context("cannot ship the code in a ConfigMap")?;
    }
    Ok(())
}
