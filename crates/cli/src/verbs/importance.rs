//! `importance`: which parameters the scores turn on.

use anyhow::bail;
use serde_json::json;

use crate::{
    cluster::{Cluster, Kind, Name, name},
    insight,
    output::{Column, Output, Sheet, print},
    terminal::{say, warn},
};

#[derive(clap::Args)]
pub struct Args {
    /// Default: the namespace's only Experiment
    experiment: Option<Name>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let experiment = cluster.scope(args.experiment.as_ref(), Kind::Experiment).await?.experiment;
    let trials = cluster.trials(&experiment).await?;
    let found = insight::of(&experiment, &trials.iter().collect::<Vec<_>>());
    match &found.caveat {
        Some(why) if found.importances.is_empty() => bail!("{} has no importances: {why}", name(&experiment)),
        caveat => caveat.iter().for_each(warn),
    }
    let is_for_people = args.output.is_for_people();
    let shown = |share: f64| if is_for_people { (share * 1000.0).round() / 1000.0 } else { share };
    let sheet = || Sheet {
        columns: ["parameter", "importance"].map(Column::own).into(),
        rows: found.importances.iter().map(|it| vec![json!(it.parameter), json!(shown(it.share))]).collect(),
    };
    print(args.output.render(|| json!(found), sheet)?)?;
    found.edges.iter().for_each(|edge| say(format_args!("Hint: {}", edge.hint)));
    Ok(())
}
