//! `checkpoints`: what the store holds, and any one of them on the user's disk.

use anyhow::{Context, ensure};
use cultivar_api::{Experiment, Trial};
use cultivar_model::{Revision, RevisionSpan};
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
    provenance::{is_mixed, shown_revision},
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
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    #[serde(flatten)]
    summary: CheckpointSummary,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let scope = cluster.scope(args.name.as_ref(), Kind::Experiment).await?;
    let mut reader = Reader::new(cluster, &scope.experiment)?;
    let is_for_one = args.id.is_some() || args.download.folder.is_some();
    ensure!(scope.trial.is_some() || !is_for_one, "name a Trial to pick a checkpoint from, or use `best --download`");
    let trials = cluster.trials_in(&scope).await?;
    let mut checkpoints = list(&mut reader, &scope.experiment, &trials).await?;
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

async fn list<'a>(
    reader: &mut Reader<'_>,
    experiment: &Experiment,
    trials: &'a [Trial],
) -> anyhow::Result<Vec<Checkpoint<'a>>> {
    let folders: Vec<_> = trials.iter().map(|trial| reader.trial_folder(name(trial))).collect();
    let (mut checkpoints, mut unreadable) = (Vec::new(), Vec::new());
    let take = |index: usize, answer: Answer| {
        let Reply::Checkpoints { committed, damaged } = answer.reply else { return Err(unexpected(answer.reply)) };
        let (trial, latest) = (&trials[index], committed.last().map(|summary| summary.id));
        checkpoints.extend(committed.into_iter().map(|summary| {
            let folder = format!("{}/checkpoints/{}", folders[index], summary.id);
            let best = state(trial).best.as_ref().filter(|best| best.checkpoint.as_ref() == Some(&folder));
            let revision = match best {
                Some(best) => best.revision.as_ref(),
                None => saved_by(&state(trial).revisions, summary.id.run.number, summary.iteration),
            };
            Checkpoint {
                trial: name(trial),
                best: best.is_some(),
                revision: shown_revision(experiment, revision),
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

/// The code of the run that saved a checkpoint. A checkpoint can outlive its iteration's row, and a span goes with its
/// rows, so one from a stretch that was rolled back may be of code that is no longer on record.
fn saved_by(spans: &[RevisionSpan], run: u32, iteration: u64) -> Option<&Revision> {
    let index = spans.iter().rposition(|span| span.run <= run)?;
    let is_sure = spans[index].run == run || spans.get(index + 1).is_none_or(|next| iteration <= next.after);
    is_sure.then_some(&spans[index].revision)
}

fn sheet(experiment: &Experiment, checkpoints: &[Checkpoint]) -> Sheet {
    let metric = experiment.spec.objective.as_ref().map(|objective| &objective.metric);
    let row = |Checkpoint { trial, folder, best, latest, revision, summary }: &Checkpoint| {
        let score = metric.filter(|_| summary.scored).and_then(|metric| summary.metrics.get(metric));
        let role = match (best, latest) {
            (true, true) => "best,latest".into(),
            (true, false) => "best".into(),
            (false, true) => "latest".into(),
            (false, false) => Value::Null,
        };
        let CheckpointSummary { id, iteration, files, bytes, .. } = summary;
        let mut row = vec![
            json!(trial),
            json!(id),
            json!(iteration),
            json!(score),
            role,
            json!(files),
            json!(bytes),
            json!(folder),
        ];
        row.extend(revision.as_deref().map(Value::from));
        row
    };
    let columns = ["trial", "id", "iteration", "score", "role", "files", "size", "folder"];
    let columns = columns.into_iter().chain(is_mixed(experiment).then_some("revision")).map(Column::own).collect();
    Sheet { columns, rows: checkpoints.iter().map(row).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_is_of_the_code_of_its_run_whoever_trained_its_iteration_since() {
        let span = |(after, run, name)| RevisionSpan { after, run, revision: Revision::of_template(name) };
        let spans = [(2, 2, "a"), (4, 5, "b")].map(span);
        for (run, iteration, expected) in [
            (1, 2, None),
            (2, 3, Some("a")),
            (2, 7, Some("a")),
            (3, 4, Some("a")),
            (3, 7, None),
            (5, 4, Some("b")),
            (6, 9, Some("b")),
        ] {
            let found = saved_by(&spans, run, iteration).map(|revision| revision.template.as_str());
            assert_eq!(found, expected, "run {run}, iteration {iteration}");
        }
    }
}
