//! Translates the spec into the settings that agents act on.

use cultivar_model::{Objective, SavePolicy, StopRules};
use cultivar_protocol::{ArtifactFilter, Settings, StdoutRule};

use super::{pins, time::milliseconds};
use crate::view::View;

/// Progress costs a status write. Spacing reports by this much for each running trial bounds an Experiment's writes.
const PROGRESS_MS_PER_TRIAL: u64 = 50;
const LEAST_PROGRESS_INTERVAL_MS: u64 = 1000;

pub fn settings(view: &View) -> Settings {
    let spec = view.spec();
    Settings {
        folder: view.status().folder.clone(),
        objective: spec.objective.as_ref().map(Objective::from),
        criteria: view.compiled.criteria.clone(),
        iterations: spec.iteration_limit(),
        stop: StopRules {
            when: spec.stop.when.clone(),
            plateau: spec.plateau(),
            training_ms: spec.stop.trial_time().map(milliseconds),
            deadline_ms: spec.stop.trial_deadline().map(milliseconds),
            goal: spec.objective.as_ref().and_then(|objective| objective.goal),
        },
        save: SavePolicy {
            every: spec.checkpoints.every(),
            period_ms: milliseconds(spec.checkpoints.period()),
            on_improvement: spec.checkpoints.on_improvement,
            max_pending: spec.checkpoints.max_pending,
        },
        keep: pins::policy(view),
        restore: spec.checkpoints.restore,
        initial_checkpoint: spec.initial_checkpoint(),
        artifacts: ArtifactFilter {
            include: spec.artifacts.include.clone(),
            exclude: spec.artifacts.exclude.clone(),
            max_bytes: spec.artifacts.max_bytes(),
        },
        ranks: spec.metrics.ranks,
        stdout: spec.metrics.stdout.as_ref().zip(spec.objective.as_ref()).map(|(stdout, objective)| StdoutRule {
            objective: objective.metric.clone(),
            pattern: stdout.pattern.clone(),
            step: spec.metrics.step.clone(),
            files: spec.checkpoints.files(),
        }),
        progress_timeout_ms: spec.failures.progress_timeout().map(milliseconds),
        progress_interval_ms: LEAST_PROGRESS_INTERVAL_MS.max(PROGRESS_MS_PER_TRIAL * view.parallelism() as u64),
    }
}
