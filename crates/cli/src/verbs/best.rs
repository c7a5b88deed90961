//! `best`: the best result, its parameters, and its checkpoint.

use std::cmp::Reverse;

use anyhow::{Context, bail};
use cultivar_api::{BestResult, BestTrial, Experiment};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::state;
use crate::{
    cluster::{Cluster, Kind, Name, Scope, name},
    download::{Download, Interrupted},
    output::{Column, Output, Sheet, print, words::exact},
    provenance::{
        best_document,
        criteria::{has_constraints, other_objectives},
        shown_revision,
    },
    reader::Reader,
    terminal::{plain, warn},
};

/// Downloads that may be lost to a better checkpoint.
const OVERTAKINGS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// An Experiment, or one Trial. Default: the namespace's only Experiment
    name: Option<Name>,
    #[command(flatten)]
    download: Download,
    #[command(flatten)]
    output: Output,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let mut scope = cluster.scope(args.name.as_ref(), Kind::Experiment).await?;
    let mut best = best_of(&scope)?;
    let mut overtakings = 0;
    while args.download.folder.is_some() {
        let Err(error) = download(cluster, &scope, &best, &args.download).await else { break };
        if error.is::<Interrupted>() || overtakings == OVERTAKINGS {
            return Err(error);
        }
        // While trials run, retention deletes a checkpoint as soon as a better one is there.
        scope = cluster.scope(args.name.as_ref(), Kind::Experiment).await?;
        best = best_of(&scope).ok().filter(|now| now.result.checkpoint != best.result.checkpoint).ok_or(error)?;
        warn("a better checkpoint replaced the one that was being downloaded; starting again with that");
        overtakings += 1;
    }
    let metric = scope.experiment.spec.objective.as_ref().map_or("", |objective| &objective.metric);
    let revision = shown_revision(&scope.experiment, best.result.revision.as_ref());
    let front = scope.experiment.status.as_ref().filter(|_| scope.trial.is_none()).map_or(&[][..], |it| &it.pareto);
    let text = if args.output.is_for_people() {
        describe(&best, metric, revision.as_deref()) + &describe_criteria(&scope.experiment, metric, front)
    } else {
        let mut document = best_document(&scope.experiment, &best);
        document["metric"] = metric.into();
        if !front.is_empty() {
            document["pareto"] = front.iter().map(|member| best_document(&scope.experiment, member)).collect();
        }
        args.output.render(|| document, || sheet(&best, metric, revision.as_deref()))?
    };
    Ok(print(text)?)
}

pub fn best_of(Scope { experiment, trial }: &Scope) -> anyhow::Result<BestTrial> {
    let no_objective = || format!("{} has no objective, so no result is the best", name(experiment));
    let metric = &experiment.spec.objective.as_ref().with_context(no_objective)?.metric;
    let (best, subject) = match trial {
        Some(trial) => {
            (state(trial).best.clone().map(|result| BestTrial { trial: name(trial).to_owned(), result }), name(trial))
        }
        None => (experiment.status.as_ref().and_then(|status| status.best.clone()), name(experiment)),
    };
    let within = if has_constraints(experiment) { " that meets objective.constraints" } else { "" };
    best.with_context(|| format!("{subject} has no result with a finite {metric}{within}"))
}

async fn download(cluster: &Cluster, scope: &Scope, best: &BestTrial, download: &Download) -> anyhow::Result<()> {
    let mut reader = Reader::new(cluster, &scope.experiment)?;
    if let Some(checkpoint) = &best.result.checkpoint {
        return download.fetch(&mut reader, checkpoint).await;
    }
    if let Some(earlier) = &best.result.reused_from {
        bail!("the best result is reused from {earlier}; download it with `best {earlier} --download`");
    }
    let trial = &best.trial;
    // A hint is no reason for another error.
    let mut files = reader.files(&[reader.trial_folder(trial)]).await.unwrap_or_default().concat();
    let is_log = |path: &str| path.rsplit('.').next() == Some("log") || path.contains("/wandb/");
    files.retain(|file| file.path.starts_with("worker_") && !is_log(&file.path));
    files.sort_by_key(|file| Reverse(file.size));
    let largest: Vec<_> =
        files.iter().take(3).map(|file| format!("{} ({})", file.path, HumanBytes(file.size))).collect();
    let hint = if largest.is_empty() {
        String::new()
    } else {
        format!(
            ". Its model may be among its artifacts, as the program left them after its last iteration: {}. \
             `kubectl cultivar download ctrial/{trial} DIR{}` fetches them",
            largest.join(", "),
            cluster.store().map(|store| format!(" --store {}", store.place())).unwrap_or_default()
        )
    };
    bail!("the best result, of {trial}, has no checkpoint: the program offered none, or it wasn't kept{hint}")
}

/// Values are exact, since they will be copied.
fn describe(best: &BestTrial, metric: &str, revision: Option<&str>) -> String {
    let BestResult { value, iteration, parameters, checkpoint, .. } = &best.result;
    let mut lines = vec![
        format!("Trial:       {}", best.trial),
        format!("Score:       {metric} {value}"),
        format!("Iteration:   {iteration}"),
        format!("Checkpoint:  {}", checkpoint.as_deref().unwrap_or("<none>")),
    ];
    lines.splice(2..2, best.result.others.iter().map(|(other, value)| format!("             {other} {value}")));
    lines.extend(best.result.reused_from.iter().map(|earlier| format!("Reused from: {earlier}")));
    lines.extend(revision.map(|revision| format!("Revision:    {revision}")));
    lines.push(format!("Parameters:{}", if parameters.is_empty() { "  <none>" } else { "" }));
    let width = parameters.keys().map(|name| name.len() + 1).max().unwrap_or(0);
    lines.extend(parameters.iter().map(|(name, value)| format!("  {:width$}  {}", format!("{name}:"), exact(value))));
    lines.iter().map(|line| plain(line).into_owned() + "\n").collect()
}

fn describe_criteria(experiment: &Experiment, metric: &str, front: &[BestTrial]) -> String {
    let constraints = experiment.spec.criteria().constraints;
    let mut parts: Vec<_> = constraints.iter().map(|text| format!("Meets:       {}\n", plain(text))).collect();
    let names = || experiment.spec.parameters.iter().filter(|it| it.value.is_none()).map(|it| it.name.as_str());
    let row = |BestTrial { trial, result }: &BestTrial| {
        let others = other_objectives(experiment).map(|name| json!(result.others.get(name)));
        let parameters = names().map(|name| json!(result.parameters.get(name)));
        [json!(trial), json!(result.iteration), json!(result.value)]
            .into_iter()
            .chain(others)
            .chain(parameters)
            .collect()
    };
    if !front.is_empty() {
        let metrics = [metric].into_iter().chain(other_objectives(experiment)).map(Column::metric);
        let own = ["trial", "iteration"].map(Column::own).into_iter();
        let sheet = Sheet {
            columns: own.chain(metrics).chain(names().map(Column::parameter)).collect(),
            rows: front.iter().map(row).collect(),
        };
        parts.push(format!(
            "\nThe Pareto front, of which `best TRIAL` shows or downloads any:\n{}",
            sheet.table(true, false)
        ));
    }
    parts.concat()
}

fn sheet(BestTrial { trial, result }: &BestTrial, metric: &str, revision: Option<&str>) -> Sheet {
    let mut columns: Vec<_> = ["trial", "metric", "value", "iteration", "checkpoint"].map(Column::own).into();
    let mut row: Vec<Value> =
        vec![json!(trial), json!(metric), json!(result.value), json!(result.iteration), json!(result.checkpoint)];
    columns.extend(revision.map(|_| Column::own("revision")));
    row.extend(revision.map(Value::from));
    columns.extend(result.others.keys().map(|name| Column::metric(name)));
    row.extend(result.others.values().copied().map(Value::from));
    columns.extend(result.parameters.keys().map(|name| Column::parameter(name)));
    row.extend(result.parameters.values().cloned());
    Sheet { columns, rows: vec![row] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provenance::samples::experiment;

    #[test]
    fn a_revision_comes_between_the_checkpoint_and_the_parameters() {
        let best = experiment(true).status.unwrap().best.unwrap();
        assert!(describe(&best, "f1", None).ends_with("Checkpoint:  <none>\nParameters:\n  lr:  0.1\n"));
        assert!(describe(&best, "f1", Some("old")).ends_with("<none>\nRevision:    old\nParameters:\n  lr:  0.1\n"));
        assert_eq!(
            sheet(&best, "f1", Some("old")).csv(true).unwrap(),
            "trial,metric,value,iteration,checkpoint,revision,config/lr\ntour-0,f1,0.9,3,,old,0.1\n"
        );
    }
}
