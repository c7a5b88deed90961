//! `checkpoints`: what the store holds, and any one of them on the user's disk.

use anyhow::{Context, ensure};
use cultivar_api::{Experiment, Trial};
use cultivar_protocol::{
    CheckpointId,
    reader::{CheckpointSummary, Reply, Request},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::state;
use crate::{
    cluster::{Cluster, Kind, Name, name},
    download::Download,
    output::{Column, Output, Sheet, print, words::listed},
    reader::{Answer, Reader, unexpected},
    terminal::{say, warn},
};

#[derive(clap::Args)]
pub struct Args {
    /// An Experiment, or one Trial. Default: the namespace's only Experiment
    name: Option<Name>,
    /// Only this one of the Trial's checkpoints. Without it, --download takes the latest
    #[arg(long, value_name = "CHECKPOINT")]
    id: Option<CheckpointId>,
    #[command(flatten)]
    download: Download,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Checkpoint<'a> {
    trial: &'a str,
    /// Relative to the claim or bucket.
    folder: String,
    /// It is behind its trial's score.
    best: bool,
    latest: bool,
    #[serde(flatten)]
    summary: CheckpointSummary,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let scope = cluster.scope(args.name.as_ref(), Kind::Experiment).await?;
    let mut reader = Reader::new(cluster, &scope.experiment)?;
    let is_for_one = args.id.is_some() || args.download.folder.is_some();
    ensure!(scope.trial.is_some() || !is_for_one, "name a Trial to pick a checkpoint from, or use `best --download`");
    let trials = cluster.trials_in(&scope).await?;
    let mut checkpoints = list(&mut reader, &trials).await?;
    if is_for_one {
        let (trial, ids) =
            (name(&trials[0]), checkpoints.iter().map(|it| it.summary.id.to_string()).collect::<Vec<_>>());
        let chosen = checkpoints.into_iter().rfind(|it| args.id.is_none_or(|id| id == it.summary.id));
        let chosen = chosen.with_context(|| match args.id {
            Some(id) => format!("{trial} has no checkpoint {id}; it has {}", listed(ids.iter().map(String::as_str))),
            None => format!("{trial} has no checkpoints"),
        })?;
        if args.download.folder.is_some() {
            args.download.fetch(&mut reader, &chosen.folder).await?;
        }
        checkpoints = vec![chosen];
    }
    if checkpoints.is_empty() && args.output.is_for_people() {
        say("No checkpoints found.");
        return Ok(());
    }
    Ok(print(args.output.render(|| json!(checkpoints), || sheet(&scope.experiment, &checkpoints))?)?)
}

async fn list<'a>(reader: &mut Reader<'_>, trials: &'a [Trial]) -> anyhow::Result<Vec<Checkpoint<'a>>> {
    let folders: Vec<_> = trials.iter().map(|trial| reader.trial_folder(name(trial))).collect();
    let (mut checkpoints, mut unreadable) = (Vec::new(), Vec::new());
    let take = |index: usize, answer: Answer| {
        let Reply::Checkpoints { committed, damaged } = answer.reply else { return Err(unexpected(answer.reply)) };
        let (trial, latest) = (&trials[index], committed.last().map(|summary| summary.id));
        let best = state(trial).best.as_ref().and_then(|best| best.checkpoint.as_ref());
        checkpoints.extend(committed.into_iter().map(|summary| {
            let folder = format!("{}/checkpoints/{}", folders[index], summary.id);
            Checkpoint {
                trial: name(trial),
                best: best == Some(&folder),
                latest: latest == Some(summary.id),
                folder,
                summary,
            }
        }));
        unreadable.extend(damaged);
        Ok(())
    };
    let request = |trial_folder| Request::Checkpoints { trial_folder };
    let damaged = reader.for_trials("Listing checkpoints", trials, request, take).await?;
    damaged.iter().chain(&unreadable).for_each(warn);
    Ok(checkpoints)
}

fn sheet(experiment: &Experiment, checkpoints: &[Checkpoint]) -> Sheet {
    let metric = experiment.spec.objective.as_ref().map(|objective| &objective.metric);
    let row = |Checkpoint { trial, folder, best, latest, summary }: &Checkpoint| {
        let score = metric.filter(|_| summary.scored).and_then(|metric| summary.metrics.get(metric));
        let role = match (best, latest) {
            (true, true) => "best,latest".into(),
            (true, false) => "best".into(),
            (false, true) => "latest".into(),
            (false, false) => Value::Null,
        };
        let CheckpointSummary { id, iteration, files, bytes, .. } = summary;
        vec![json!(trial), json!(id), json!(iteration), json!(score), role, json!(files), json!(bytes), json!(folder)]
    };
    let columns = ["trial", "id", "iteration", "score", "role", "files", "size", "folder"].map(Column::own).into();
    Sheet { columns, rows: checkpoints.iter().map(row).collect() }
}
