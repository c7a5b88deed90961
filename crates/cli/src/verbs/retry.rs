//! `retry`: runs failed Trials again, from their latest checkpoints.

use std::process::ExitCode;

use anyhow::bail;
use cultivar_api::{Trial, TrialPhase};
use serde_json::json;

use super::{announce, for_each, state};
use crate::cluster::{Cluster, Kind, Name, Object, name};

#[derive(clap::Args)]
pub struct Args {
    /// Failed Trials, or an Experiment for all of its failed ones
    #[arg(value_name = "NAME", required = true)]
    names: Vec<Name>,
    /// How many more times each may fail
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    attempts: u32,
}

pub async fn run(cluster: &Cluster, args: &Args) -> ExitCode {
    let retry_named = async |wanted: &Name| {
        let experiment = match cluster.find(wanted, Kind::Trial).await? {
            Object::Trial(trial) => return retry(cluster, &trial, args.attempts).await,
            Object::Experiment(experiment) => experiment,
        };
        let mut failed = cluster.trials(&experiment).await?;
        failed.retain(|trial| state(trial).phase == TrialPhase::Failed);
        if failed.is_empty() {
            announce(&*experiment, "has no failed trials")?;
        }
        let code = for_each(&failed, async |trial| retry(cluster, trial, args.attempts).await).await;
        if code != ExitCode::SUCCESS {
            bail!("not all of {}'s failed trials are retried", wanted.name);
        }
        Ok(())
    };
    for_each(&args.names, retry_named).await
}

async fn retry(cluster: &Cluster, trial: &Trial, attempts: u32) -> anyhow::Result<()> {
    let (name, status) = (name(trial), state(trial));
    match (status.phase, &status.stop_reason) {
        (TrialPhase::Failed, None) => {}
        (TrialPhase::Failed, Some(reason)) => bail!("{name} can't go on: {reason}"),
        (TrialPhase::Stopped, None) => bail!("{name} was stopped: `resume {name}` lets it go on"),
        (phase, _) => bail!("{name} has not failed: its phase is {phase:?}"),
    }
    // A trial goes on for as long as its failures don't exceed its retries.
    let change = json!({"spec": {"retries": status.failures.saturating_add(attempts - 1), "stop": null}});
    Ok(announce(&cluster.patch::<Trial>(name, change).await?, "retried")?)
}
