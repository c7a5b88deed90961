//! What each agent should be told, given that the Trials are as the view has them.

use std::{collections::BTreeSet, time::Duration};

use cultivar_api::{self as api, Trial};
use cultivar_protocol::{
    ArtifactFilter, CheckpointRef, Mode, Objective, Ranks, RestoreMode, Run, SavePolicy, Settings,
    control::{Assignment, CloneOrder, Directive, Down, Orders},
};

use super::{chores, holds, opening, placement};
use crate::view::{PodExt, TrialExt, View};

/// Progress costs a status write. Spacing reports by this much for each running trial bounds an Experiment's writes.
const PROGRESS_MS_PER_TRIAL: u64 = 50;
const LEAST_PROGRESS_INTERVAL_MS: u64 = 1000;

/// Messages by pod UID.
pub fn orders(view: &View) -> Vec<(String, Down)> {
    let groups = view.groups();
    let (leavers, sources, settings) = (placement::leavers(view), holds::clone_sources(view), settings(view));
    let keeper = groups.iter().find(|group| group.is_reachable()).map(|group| group.name);
    let mut messages = Vec::new();
    for group in &groups {
        let (Some(lead), Some(link)) = (group.lead(), group.link()) else { continue };
        if let Some(address) = &link.lead {
            messages.extend(group.pods[1..].iter().map(|pod| (pod.id().to_owned(), Down::Lead(address.clone()))));
        }
        let Some(report) = group.explained_report() else { continue };
        let reported = report.trials.iter().map(|run| run.trial.as_str());
        let trials: BTreeSet<&str> = reported.chain(group.trial.map(|trial| trial.name())).collect();
        let is_keeper = keeper == Some(group.name);
        let orders = Orders {
            acknowledged: report.sequence,
            settings: settings.clone(),
            assignments: Vec::from_iter(
                group.trial.map(|trial| assignment(view, trial, leavers.contains(trial.name()))),
            ),
            holds: holds::of_trials(view, &trials, &sources),
            heartbeat: (is_keeper && settings.folder.is_some() && !view.is_deleted()).then(|| view.uid().to_owned()),
            chore: is_keeper.then(|| chores::wanted(view)).flatten(),
        };
        messages.push((lead.id().to_owned(), Down::Orders(Box::new(orders))));
    }
    messages
}

fn assignment(view: &View, trial: &Trial, leave: bool) -> Assignment {
    let status = trial.state();
    let cause = status.restart.as_ref().map_or("it was paused before it could save", |restart| &restart.cause);
    Assignment {
        trial: trial.name().to_owned(),
        uid: trial.metadata.uid.clone().unwrap_or_default(),
        run: view.run(status.run),
        params: view.typed(&trial.spec.parameters),
        seed: cultivar_tuning::trial_seed(view.seed(), view.ordinal(trial)),
        clone: clone_order(trial),
        barrier: view.barrier(trial),
        directive: if leave { Directive::Leave } else { Directive::Continue },
        reached: status.iteration,
        restart_cause: Some(cause.to_owned()),
        record: opening::record_of(trial),
    }
}

fn clone_order(trial: &Trial) -> Option<CloneOrder> {
    let since = trial.unsaved_clone()?;
    Some(CloneOrder {
        source: CheckpointRef::from_folder(&trial.unfinished_clone()?.source)?,
        since: Run { incarnation: since.incarnation, number: since.run },
    })
}

fn settings(view: &View) -> Settings {
    let spec = view.spec();
    let milliseconds = |duration: Duration| u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    Settings {
        folder: view.status().folder.clone(),
        objective: spec.objective.as_ref().map(|objective| Objective {
            metric: objective.metric.clone(),
            mode: match objective.mode {
                api::Mode::Maximize => Mode::Maximize,
                api::Mode::Minimize => Mode::Minimize,
            },
        }),
        iterations: spec.stop.iterations,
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
        progress_timeout_ms: spec.failures.progress_timeout().map(milliseconds),
        progress_interval_ms: LEAST_PROGRESS_INTERVAL_MS.max(PROGRESS_MS_PER_TRIAL * view.parallelism() as u64),
    }
}
