//! `report`: gathers what the page shows, and writes the file.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use cultivar_api::{Experiment, Trial};
use cultivar_model::{CloneEntry, Params, results::json};
use jiff::Timestamp;

use crate::{
    cluster::{Cluster, Kind, Name, name},
    output::print,
    reader::{Reader, Rows},
    report::{Curves, Report, TrialHistory, render},
    terminal::{say, warn},
};

#[derive(clap::Args)]
pub struct Args {
    /// Default: the namespace's only Experiment
    experiment: Option<Name>,
    /// The file to write, or - for stdout. Default: EXPERIMENT.html
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// What the store adds to the Trials, in their order.
#[derive(Default)]
struct Stored {
    curves: Vec<Curves>,
    last_parameters: Vec<Option<Params>>,
    clones: Vec<Vec<CloneEntry>>,
    warnings: Vec<String>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let is_format =
        matches!(args.output.as_ref().and_then(|file| file.to_str()), Some("json" | "yaml" | "csv" | "wide"));
    ensure!(!is_format, "a report is HTML, and -o names its file. `status` and `export` have the other formats");
    let experiment = cluster.scope(args.experiment.as_ref(), Kind::Experiment).await?.experiment;
    let file = args.output.clone().unwrap_or_else(|| format!("{}.html", name(&experiment)).into());
    let trials = cluster.trials(&experiment).await?;
    let stored = if experiment.spec.storage.is_none() {
        warn(format_args!("{} has no storage, so the report has no learning curves", name(&experiment)));
        Stored::default()
    } else if trials.is_empty() {
        Stored::default()
    } else {
        read(cluster, &experiment, &trials).await?
    };
    stored.warnings.iter().for_each(warn);

    let (mut curves, mut clones) = (stored.curves.into_iter(), stored.clones.into_iter());
    let mut last_parameters = stored.last_parameters.into_iter();
    let history = |trial| TrialHistory {
        trial,
        curves: curves.next().unwrap_or_default(),
        last_parameters: last_parameters.next().flatten(),
        clones: clones.next().unwrap_or_default(),
    };
    let trials = trials.into_iter().map(history).collect();
    let page = render(&Report { experiment, trials, warnings: stored.warnings, made_at: Timestamp::now() });
    if file.as_os_str() == "-" {
        return Ok(print(page)?);
    }
    fs::write(&file, page).with_context(|| format!("cannot write {}", file.display()))?;
    say(format_args!("Wrote {}", file.display()));
    Ok(())
}

async fn read(cluster: &Cluster, experiment: &Experiment, trials: &[Trial]) -> anyhow::Result<Stored> {
    let mut reader = Reader::new(cluster, experiment)?;
    let mut stored = Stored {
        curves: vec![Curves::default(); trials.len()],
        last_parameters: vec![None; trials.len()],
        ..Stored::default()
    };
    let take = |index: usize, rows: Rows| {
        if let Some((_, last)) = rows.last() {
            let config = last.get(json::CONFIG);
            stored.last_parameters[index] = config.and_then(|config| serde_json::from_value(config.clone()).ok());
        }
        for (iteration, row) in rows {
            stored.curves[index].push(iteration, &json::metrics(row));
        }
        Ok(())
    };
    stored.warnings = reader.results(trials, take).await?;
    let (clones, damaged) = reader.clones(trials).await?;
    stored.clones = clones;
    stored.warnings.extend(damaged);
    Ok(stored)
}
