//! `stop`: saves and ends Trials, or a whole Experiment.

use std::process::ExitCode;

use anyhow::bail;
use cultivar_api::{Experiment, Trial};
use serde_json::json;

use super::{announce, for_each, has_ended, state};
use crate::cluster::{Cluster, Kind, Name, Object};

/// The `stop.experimentTime` that ends an Experiment now.
pub const NO_TIME: &str = "1ms";

#[derive(clap::Args)]
pub struct Args {
    /// Trials, or cexp/NAME to end a whole Experiment for good
    #[arg(value_name = "TRIAL", required = true)]
    trials: Vec<Name>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> ExitCode {
    for_each(&args.trials, async |name| stop(cluster, name).await).await
}

async fn stop(cluster: &Cluster, wanted: &Name) -> anyhow::Result<()> {
    let name = &wanted.name;
    match cluster.find(wanted, Kind::Trial).await? {
        Object::Trial(trial) if state(&trial).phase.has_ended() => announce(&*trial, "has already ended")?,
        Object::Trial(_) => announce(&cluster.patch::<Trial>(name, json!({"spec": {"stop": true}})).await?, "stopped")?,
        Object::Experiment(experiment) if has_ended(&experiment) => announce(&*experiment, "has already ended")?,
        // One slip of the finger separates `tour` from `tour-3`, and this can't be undone.
        Object::Experiment(_) if wanted.kind.is_none() => {
            bail!("{name} is an Experiment: `stop cexp/{name}` ends it for good, and `suspend {name}` pauses it");
        }
        Object::Experiment(_) => {
            let change = json!({"spec": {"stop": {"experimentTime": NO_TIME}}});
            announce(&cluster.patch::<Experiment>(name, change).await?, "stopped")?;
        }
    }
    Ok(())
}
