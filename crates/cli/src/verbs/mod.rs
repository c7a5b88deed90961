//! The commands that talk to a cluster or read a store. Each has its `Args` and its `run`.

pub mod best;
pub mod checkpoints;
pub mod download;
pub mod export;
mod export_trials;
pub mod get;
pub mod importance;
pub mod lineage;
pub mod logs;
pub mod report;
pub mod resume;
pub mod retry;
pub mod run;
pub mod status;
pub mod stop;
pub mod suspend;

use std::{io, process::ExitCode};

use cultivar_api::{Experiment, ExperimentPhase, ExperimentStatus, Trial, TrialPhase, TrialStatus};
use kube::Resource;

use crate::{cluster::name, output::print, provenance::state, terminal::say};

/// The status, unless it describes an earlier spec.
fn current_status(experiment: &Experiment) -> Option<&ExperimentStatus> {
    experiment.status.as_ref().filter(|status| Some(status.observed_generation) == experiment.metadata.generation)
}

fn has_ended(experiment: &Experiment) -> bool {
    let phase = current_status(experiment).and_then(|status| status.phase);
    matches!(phase, Some(ExperimentPhase::Succeeded | ExperimentPhase::Failed))
}

/// Just after `retry` or `resume` of a Trial, the Experiment's status still tells of the earlier end.
fn is_over(experiment: &Experiment, trials: &[&Trial]) -> bool {
    let ended = trials.iter().filter(|trial| state(trial).phase.has_ended()).count() as u64;
    let counts = experiment.status.as_ref().and_then(|status| status.trials).unwrap_or_default();
    has_ended(experiment)
        && ended >= counts.succeeded + counts.stopped + counts.failed
        && !trials.iter().any(|trial| will_go_on(trial))
}

/// It has ended, and the operator has yet to see the edit that lets it go on.
fn will_go_on(trial: &Trial) -> bool {
    let status = state(trial);
    let has_retries =
        trial.spec.retries.is_some_and(|it| status.failures <= it && Some(it) != overruled_retries(status));
    let may_go_on = status.phase == TrialPhase::Stopped || (status.phase == TrialPhase::Failed && has_retries);
    may_go_on && !trial.spec.stop && status.stop_reason.is_none()
}

/// Its `spec.retries` when `failures.noRetryExitCodes` failed it.
fn overruled_retries(status: &TrialStatus) -> Option<u32> {
    status.end.as_ref()?.no_retry?.retries
}

/// kubectl's line for a change: `trial.cultivar.dev/tour-3 stopped`.
fn announce<K: Resource<DynamicType = ()>>(object: &K, change: &str) -> io::Result<()> {
    print(format!("{}.{}/{} {change}\n", K::kind(&()).to_lowercase(), K::group(&()), name(object)))
}

/// As in kubectl, one name that fails doesn't keep the others from their turn.
async fn for_each<T>(names: &[T], change: impl AsyncFn(&T) -> anyhow::Result<()>) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for name in names {
        if let Some(error) = change(name).await.err().filter(|error| !crate::is_closed_pipe(error)) {
            say(crate::describe(&error));
            code = ExitCode::FAILURE;
        }
    }
    code
}
