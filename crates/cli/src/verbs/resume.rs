//! `resume`: undoes `suspend` for an Experiment, and `stop` for a Trial.

use std::process::ExitCode;

use anyhow::bail;
use cultivar_api::{Experiment, Trial, TrialPhase};
use serde_json::json;

use super::{announce, for_each, state, stop::NO_TIME};
use crate::cluster::{Cluster, Kind, Name, Object, name};

#[derive(clap::Args)]
pub struct Args {
    /// Suspended Experiments, or stopped Trials
    #[arg(value_name = "NAME", required = true)]
    names: Vec<Name>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> ExitCode {
    let resume = async |wanted: &Name| match cluster.find(wanted, Kind::Experiment).await? {
        Object::Experiment(experiment) => resume_experiment(cluster, &experiment).await,
        Object::Trial(trial) => resume_trial(cluster, &trial).await,
    };
    for_each(&args.names, resume).await
}

async fn resume_experiment(cluster: &Cluster, experiment: &Experiment) -> anyhow::Result<()> {
    let name = name(experiment);
    if !experiment.spec.suspend {
        if json!(experiment.spec.stop.experiment_time) == NO_TIME {
            bail!(
                "{name} was stopped, not suspended. To run the trials that it hadn't begun, remove stop.experimentTime"
            );
        }
        return Ok(announce(experiment, "not suspended")?);
    }
    let experiment: Experiment = cluster.patch(name, json!({"spec": {"suspend": false}})).await?;
    Ok(announce(&experiment, "resumed")?)
}

async fn resume_trial(cluster: &Cluster, trial: &Trial) -> anyhow::Result<()> {
    let (name, status) = (name(trial), state(trial));
    if let Some(reason) = &status.stop_reason {
        bail!("{name} can't go on, because it wasn't stopped by hand: {reason}");
    }
    if status.phase == TrialPhase::Failed {
        bail!("{name} has failed: `retry {name}` runs it again");
    }
    if !trial.spec.stop {
        return Ok(announce(trial, "not stopped")?);
    }
    let trial: Trial = cluster.patch(name, json!({"spec": {"stop": null}})).await?;
    Ok(announce(&trial, "resumed")?)
}
