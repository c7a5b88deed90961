//! `report`: gathers what the page shows, and writes the file.

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use jiff::Timestamp;

use crate::{
    cluster::{Cluster, Kind, Name, name},
    output::print,
    reader::Reader,
    report::{Report, TrialHistory, read_histories, render},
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

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let is_format =
        matches!(args.output.as_ref().and_then(|file| file.to_str()), Some("json" | "yaml" | "csv" | "wide"));
    ensure!(!is_format, "a report is HTML, and -o names its file. `status` and `export` have the other formats");
    let experiment = cluster.scope(args.experiment.as_ref(), Kind::Experiment).await?.experiment;
    let file = args.output.clone().unwrap_or_else(|| format!("{}.html", name(&experiment)).into());
    let trials = cluster.trials(&experiment).await?;
    if experiment.spec.storage.is_none() {
        warn(format_args!("{} has no storage, so the report has no learning curves", name(&experiment)));
    }
    let (trials, warnings) = if experiment.spec.storage.is_none() || trials.is_empty() {
        (trials.into_iter().map(TrialHistory::bare).collect(), Vec::new())
    } else {
        Box::pin(read_histories(&mut Reader::new(cluster, &experiment)?, trials)).await?
    };
    warnings.iter().for_each(warn);

    let page = render(&Report { experiment, trials, warnings, made_at: Timestamp::now() });
    if file.as_os_str() == "-" {
        return Ok(print(page)?);
    }
    fs::write(&file, page).with_context(|| format!("cannot write {}", file.display()))?;
    say(format_args!("Wrote {}", file.display()));
    Ok(())
}
