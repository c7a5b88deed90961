//! `retry`: runs failed Trials again, from their latest checkpoints.

use std::process::ExitCode;

use anyhow::bail;
use cultivar_api::{Trial, TrialPhase, TrialStatus};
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
    let change = json!({"spec": {"retries": retries(status, attempts), "stop": null}});
    Ok(announce(&cluster.patch::<Trial>(name, change).await?, "retried")?)
}

/// A trial goes on for as long as its failures don't exceed its retries. One that `failures.noRetryExitCodes` failed
/// also needs another number than it had then.
fn retries(status: &TrialStatus, attempts: u32) -> u32 {
    let enough = status.failures.saturating_add(attempts - 1);
    if super::overruled_retries(status) == Some(enough) { enough.saturating_add(1) } else { enough }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_cover_the_attempts_and_differ_from_those_that_an_exit_code_overruled() {
        for (no_retry, attempts, expected) in [
            (json!(null), 1, 2),
            (json!({}), 1, 2),
            (json!({"retries": 5}), 1, 2),
            (json!({"retries": 2}), 1, 3),
            (json!({"retries": 2}), 3, 4),
            (json!({"retries": 4}), 3, 5),
        ] {
            let end = serde_json::from_value(json!({"time": "2026-01-01T00:00:00Z", "noRetry": no_retry})).unwrap();
            let status = TrialStatus { failures: 2, end, ..TrialStatus::default() };
            assert_eq!(retries(&status, attempts), expected, "{no_retry} and {attempts}");
        }
    }
}
