//! `status`: an Experiment's progress and its trials.

mod frame;
mod progress;
mod table;
mod watch;

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use anyhow::bail;
use cultivar_api::{BestResult, Experiment, ExperimentPhase, ExperimentStatus, Trial, TrialCounts};
use cultivar_model::Mode;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

pub use self::watch::Screen;
use self::{progress::Progress, table::Choices};
use super::state;
use crate::{
    cluster::{Cluster, Kind, Name, Scope, name},
    output::{
        Format, Output, print,
        words::{count, exact, rounded, span},
    },
    provenance::{Setting, Standing, best_document, criteria, mixed_revisions, shown_revision},
    terminal::{plain, plain_lines, warn},
};

/// Rows of a table for people, unless `--limit` says otherwise.
const ROWS: usize = 30;
const BAR_WIDTH: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Default: the namespace's only Experiment
    experiment: Option<Name>,
    /// Keep it up to date until the Experiment ends, and exit with 1 if it has failed
    #[arg(short, long)]
    watch: bool,
    /// The most trials to show; 0 is all. Default: 30 in a table with headers, and otherwise all
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn watching(experiment: &str, output: Output) -> Self {
        let experiment = Some(Name { kind: Some(Kind::Experiment), name: experiment.to_owned() });
        Self { experiment, watch: true, limit: None, choices: Choices::default(), output }
    }
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<ExitCode> {
    let Scope { experiment, trial } = cluster.scope(args.experiment.as_ref(), Kind::Experiment).await?;
    if let Some(trial) = trial {
        bail!(
            "{0} is a Trial of {1}: use `status {1}`, or `kubectl describe ctrial {0}`",
            name(&trial),
            name(&experiment)
        );
    }
    args.choices.check_parameters(&experiment)?;
    let trials = cluster.trials(&experiment).await?;
    let trials: Vec<_> = trials.iter().collect();
    args.choices.check_metrics(&experiment, &trials)?.into_iter().for_each(warn);
    if args.watch && cluster.store().is_some() {
        return watch::poll_store(cluster, args, name(&experiment)).await;
    }
    if args.watch {
        return watch::run(cluster, args, experiment).await;
    }
    print(render(args, &experiment, &trials, Timestamp::now(), ROWS)?)?;
    Ok(ExitCode::SUCCESS)
}

/// `trials` are in the order of their indexes, and `rows` is the default limit of a table.
fn render(
    args: &Args,
    experiment: &Experiment,
    trials: &[&Trial],
    now: Timestamp,
    rows: usize,
) -> anyhow::Result<String> {
    let (status, progress) = (experiment.status.clone().unwrap_or_default(), Progress::of(experiment, trials, now));
    let (mut shown, front) =
        (args.choices.pick(experiment, trials), criteria::front(experiment, trials.iter().copied()));
    let has_summary = args.output.is_for_people() && !args.output.no_headers;
    let limit = args.limit.or(has_summary.then_some(rows)).filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let left_out = shown.len().saturating_sub(limit);
    shown.truncate(limit);

    let document = || {
        let best = status.best.as_ref().map(|best| best_document(experiment, best));
        let mut document = json!({
            "name": name(experiment), "namespace": experiment.metadata.namespace,
            "phase": status.phase.unwrap_or(ExperimentPhase::Pending), "message": status.message,
            "objective": experiment.spec.objective, "best": best, "counts": status.trials.unwrap_or_default(),
            "progress": progress.fraction, "activeSeconds": progress.active.as_secs(),
            "secondsLeft": progress.left.map(|left| left.as_secs()),
            "trials": shown.iter().map(|trial| trial_document(experiment, trial, &front)).collect::<Value>(),
        });
        if let Some((present, others)) = mixed_revisions(experiment) {
            (document["revision"], document["otherRevisions"]) = (present.into(), others.into());
        }
        let front =
            (!status.pareto.is_empty()).then(|| status.pareto.iter().map(|it| best_document(experiment, it)).collect());
        let optional = [
            ("pareto", front),
            ("algorithm", status.algorithm.map(|it| json!(it))),
            ("usage", progress.usage.map(|it| json!(it))),
        ];
        for (field, value) in optional.into_iter().filter_map(|(field, value)| Some((field, value?))) {
            document[field] = value;
        }
        document
    };
    let is_full = matches!(args.output.format, Some(Format::Wide | Format::Csv));
    let body = args.output.render(document, || args.choices.sheet(experiment, &shown, &front, is_full, has_summary))?;
    if !has_summary {
        return Ok(body);
    }
    let mut parts = vec![summary(experiment, &status, &progress, trials)];
    if !shown.is_empty() {
        parts.extend(["\n".to_owned(), body]);
    }
    if left_out > 0 {
        parts.push(format!("... and {} (--limit 0 shows all)\n", count(left_out, "more trial")));
    }
    Ok(parts.concat())
}

fn trial_document(experiment: &Experiment, trial: &Trial, front: &BTreeSet<&str>) -> Value {
    let (status, Standing { scored, latest }) = (state(trial), Standing::of(experiment, trial));
    let with = |mut document: Value, Setting { parameters, revision, metrics }| {
        (document["metrics"], document["parameters"]) = (json!(metrics), json!(parameters));
        if let Some(revision) = revision {
            document["revision"] = revision.into();
        }
        document
    };
    let own = json!({
        "name": name(trial), "phase": status.phase, "message": status.message, "iteration": status.iteration,
        "score": status.best.as_ref().map(|best| best.value), "metrics": {}, "parameters": {},
        "attempts": status.attempts, "clones": status.clones,
    });
    let mut document = with(own, scored);
    if criteria::has_constraints(experiment) {
        document["feasible"] = json!(criteria::is_feasible(trial));
    }
    if criteria::has_front(experiment) {
        document["pareto"] = front.contains(name(trial)).into();
        document["others"] = json!(status.best.as_ref().map(|best| &best.others));
    }
    if let Some(latest) = latest {
        document["latest"] = with(json!({}), latest);
    }
    document
}

fn summary(experiment: &Experiment, status: &ExperimentStatus, progress: &Progress, trials: &[&Trial]) -> String {
    let mut lines = vec![
        ("Experiment", name(experiment).to_owned()),
        ("Phase", format!("{:?}", status.phase.unwrap_or(ExperimentPhase::Pending))),
    ];
    let message = if experiment.status.is_some() { &status.message } else { "the operator hasn't seen it yet" };
    lines.push(("Message", plain_lines(message.trim_end()).replace('\n', "\n             ")));
    if let Some(counts) = status.trials {
        lines.push(("Trials", describe_counts(counts)));
        lines.push(("Progress", describe_progress(progress)));
    }
    lines.extend(status.algorithm.map(|picked| ("Algorithm", format!("{}, picked by Auto", exact(&json!(picked))))));
    if let Some(usage) = progress.usage.filter(|_| experiment.spec.stop.has_budget()) {
        let [pods, gpus] = [usage.pod_seconds, usage.gpu_seconds].map(|it| rounded(&json!(it / 3600.0)));
        lines.push(("Usage", format!("{gpus} GPU-hours, {pods} pod-hours")));
    }
    if let Some((best, objective)) = status.best.as_ref().zip(experiment.spec.objective.as_ref()) {
        let (value, iteration) = (rounded(&best.result.value.into()), best.result.iteration);
        let revision = shown_revision(experiment, best.result.revision.as_ref());
        let revision = revision.map(|revision| format!(", revision {revision}")).unwrap_or_default();
        let line = format!("{} {value}, from {} at iteration {iteration}{revision}", objective.metric, best.trial);
        lines.push(("Best", plain(&line).into_owned()));
        if let Some((trial, value)) = better_without_checkpoint(&best.result, objective.mode, trials) {
            let line =
                format!("{} {}, from {trial}, which has no checkpoint", objective.metric, rounded(&value.into()));
            lines.push(("Top score", plain(&line).into_owned()));
        }
    }
    if let Some((present, others)) = mixed_revisions(experiment) {
        lines.push((
            "Revision",
            plain(&format!("{present} now; there are results of {}", others.join(", "))).into_owned(),
        ));
    }
    lines.iter().map(|(label, text)| format!("{:13}{text}\n", format!("{label}:"))).collect::<Vec<_>>().concat()
}

/// A result with a checkpoint is best before any without, and the table would seem to contradict that.
fn better_without_checkpoint<'a>(best: &BestResult, mode: Mode, trials: &[&'a Trial]) -> Option<(&'a str, f64)> {
    best.checkpoint.as_ref()?;
    let results = trials.iter().rev().filter_map(|trial| Some((name(*trial), state(trial).best.as_ref()?)));
    let (trial, top) = results.max_by(|(_, a), (_, b)| mode.compare(Some(a.value), Some(b.value)))?;
    (top.checkpoint.is_none() && mode.beats(top.value, Some(best.value))).then_some((trial, top.value))
}

fn describe_counts(TrialCounts { total, pending, running, paused, succeeded, stopped, failed }: TrialCounts) -> String {
    let to_come = total.saturating_sub(pending + running + paused + succeeded + stopped + failed);
    let counts = [succeeded, stopped, failed, running, paused, pending, to_come];
    let words = ["succeeded", "stopped", "failed", "running", "paused", "pending", "to come"];
    let parts =
        counts.iter().zip(words).filter(|(number, _)| **number > 0).map(|(number, word)| format!("{number} {word}"));
    format!("{total} ({})", parts.collect::<Vec<_>>().join(", "))
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the fraction is between 0 and 1")]
fn describe_progress(Progress { fraction, active, left, .. }: &Progress) -> String {
    // The last checkpoints are still on their way when every iteration is done.
    let percent = ((fraction * 100.0) as usize).min(if left.is_some() { 99 } else { 100 });
    let left = left.map(|left| format!(", about {} left", span(left.max(Duration::from_secs(1))))).unwrap_or_default();
    format!("[{:BAR_WIDTH$}] {percent}% after {}{left}", "=".repeat(percent * BAR_WIDTH / 100), span(*active))
}

#[cfg(test)]
mod tests;
