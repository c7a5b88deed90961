//! `suspend`: saves an Experiment's trials and frees its pods.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, bail};
use cultivar_api::{Experiment, ExperimentPhase};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{announce, current_status, for_each, has_ended};
use crate::{
    cluster::{self, Cluster, Kind, Name, Object},
    terminal::warn,
};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Experiments
    #[arg(value_name = "EXPERIMENT", required = true)]
    experiments: Vec<Name>,
    /// Return only when every trial is saved and the pods are gone
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, requires = "wait", value_name = "DURATION", value_parser = cluster::duration)]
    timeout: Option<Duration>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<ExitCode> {
    let code = for_each(&args.experiments, async |name| suspend(cluster, name).await).await;
    if args.wait && code == ExitCode::SUCCESS {
        let limit = args.timeout.filter(|limit| !limit.is_zero()).unwrap_or(Duration::MAX);
        timeout(limit, wait(cluster, &args.experiments))
            .await
            .ok()
            .context("timed out waiting for the pods to go")??;
    }
    Ok(code)
}

async fn suspend(cluster: &Cluster, wanted: &Name) -> anyhow::Result<()> {
    let name = &wanted.name;
    let Object::Experiment(experiment) = cluster.find(wanted, Kind::Experiment).await? else {
        bail!("{name} is a Trial: `stop {name}` saves and ends it, and `resume {name}` lets it go on");
    };
    if experiment.spec.suspend {
        return Ok(announce(&*experiment, "already suspended")?);
    }
    if experiment.spec.storage.is_none() && !has_ended(&experiment) {
        warn(format_args!("{name} has no storage, so its running trials will start over"));
    }
    let experiment: Experiment = cluster.patch(name, json!({"spec": {"suspend": true}})).await?;
    Ok(announce(&experiment, "suspended")?)
}

async fn wait(cluster: &Cluster, experiments: &[Name]) -> anyhow::Result<()> {
    for Name { name, .. } in experiments {
        loop {
            let experiment: Experiment = cluster.get(name).await?;
            let phase = current_status(&experiment).and_then(|status| status.phase);
            if phase == Some(ExperimentPhase::Suspended) || has_ended(&experiment) {
                break;
            }
            if !experiment.spec.suspend {
                bail!("{name} was resumed meanwhile");
            }
            sleep(POLL).await;
        }
    }
    Ok(())
}
