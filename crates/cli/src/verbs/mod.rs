//! The commands that talk to a cluster. Each has its `Args` and its `run`.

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

use cultivar_api::{Experiment, ExperimentPhase, ExperimentStatus};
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
