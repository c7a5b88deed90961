//! Translates the spec into the settings that agents act on.

use cultivar_api as api;
use cultivar_protocol::{
    ArtifactFilter, Mode, Objective, Plateau, Ranks, RestoreMode, SavePolicy, Score, Settings, StdoutRule, StopRules,
};
use cultivar_tuning as tuning;

use super::{holds, milliseconds};
use crate::view::View;

/// Progress costs a status write. Spacing reports by this much for each running trial bounds an Experiment's writes.
const PROGRESS_MS_PER_TRIAL: u64 = 50;
const LEAST_PROGRESS_INTERVAL_MS: u64 = 1000;

pub fn settings(view: &View) -> Settings {
    let spec = view.spec();
    Settings {
        folder: view.status().folder.clone(),
        objective: spec.objective.as_ref().map(|objective| Objective {
            metric: objective.metric.clone(),
            mode: mode(objective.mode.into()),
            score: match objective.score {
                api::Score::Best => Score::Best,
                api::Score::Last => Score::Last,
            },
        }),
        iterations: spec.iteration_limit(),
        stop: StopRules {
            when: spec.stop.when.clone(),
            plateau: spec.plateau().map(|tuning::stopping::Plateau { metric, std, window, grace, threshold }| {
                Plateau {
                    metric,
                    std,
                    window,
                    grace,
                    threshold: threshold.map(|(value, better)| (value, mode(better))),
                }
            }),
            training_ms: spec.stop.trial_time().map(milliseconds),
            goal: spec.objective.as_ref().and_then(|objective| objective.goal),
        },
        save: SavePolicy {
            every: spec.checkpoints.every(),
            period_ms: milliseconds(spec.checkpoints.period()),
            on_improvement: spec.checkpoints.on_improvement,
            max_pending: spec.checkpoints.max_pending,
        },
        keep: holds::policy(view),
        restore: match spec.checkpoints.restore {
            api::RestoreMode::Own => RestoreMode::Own,
            api::RestoreMode::Merged => RestoreMode::Merged,
        },
        initial_checkpoint: spec.initial_checkpoint(),
        artifacts: ArtifactFilter {
            include: spec.artifacts.include.clone(),
            exclude: spec.artifacts.exclude.clone(),
            max_bytes: spec.artifacts.max_bytes(),
        },
        ranks: match spec.metrics.ranks {
            api::Ranks::All => Ranks::All,
            api::Ranks::First => Ranks::First,
        },
        stdout: spec.metrics.stdout.as_ref().zip(spec.objective.as_ref()).map(|(stdout, objective)| StdoutRule {
            objective: objective.metric.clone(),
            pattern: stdout.pattern.clone(),
        }),
        progress_timeout_ms: spec.failures.progress_timeout().map(milliseconds),
        progress_interval_ms: LEAST_PROGRESS_INTERVAL_MS.max(PROGRESS_MS_PER_TRIAL * view.parallelism() as u64),
    }
}

fn mode(mode: tuning::Mode) -> Mode {
    match mode {
        tuning::Mode::Maximize => Mode::Maximize,
        tuning::Mode::Minimize => Mode::Minimize,
    }
}
