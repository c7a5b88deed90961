//! `lineage`: who was cloned from whom, and the schedule that the best model lived through.

use std::collections::BTreeSet;

use anyhow::ensure;
use cultivar_api::{BestTrial, Trial};
use cultivar_protocol::{
    CloneEntry, Params,
    reader::{Reply, Request, Stretch},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::best::best_of;
use crate::{
    cluster::{Cluster, Kind, Name, name},
    output::{Column, Format, Output, Sheet, print, words::rounded},
    reader::{Reader, unexpected},
    terminal::{plain, say, warn},
};

#[derive(clap::Args)]
pub struct Args {
    /// An Experiment, or one Trial. Default: the namespace's only Experiment
    name: Option<Name>,
    /// Show only the schedule. Without this, CSV has only the clones
    #[arg(long)]
    schedule: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Cloning<'a> {
    trial: &'a str,
    #[serde(flatten)]
    entry: CloneEntry,
}

/// Iterations, both ends included, that one trial trained the model for with the same parameters.
#[derive(Debug, PartialEq, Serialize)]
struct Period {
    from: u64,
    to: u64,
    trial: String,
    parameters: Params,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let scope = cluster.scope(args.name.as_ref(), Kind::Experiment).await?;
    let experiment = &scope.experiment;
    ensure!(experiment.spec.has_population(), "{} has no clones: only pbt and pb2 make them", name(experiment));
    let mut reader = Reader::new(cluster, experiment)?;
    let best = best_of(&scope).ok();
    let periods = match &best {
        Some(best) => schedule(&mut reader, best).await?,
        None => Vec::new(),
    };
    let trials = if args.schedule { Vec::new() } else { cluster.trials_in(&scope).await? };
    let clones = clonings(&mut reader, &trials).await?;

    if args.schedule {
        return Ok(print(args.output.render(|| json!(periods), || schedule_sheet(&periods, args.output))?)?);
    }
    if clones.is_empty() && args.output.is_for_people() {
        say("No clones found.");
    } else {
        let document = || json!({"clones": clones, "best": best, "schedule": periods});
        print(args.output.render(document, || clone_sheet(&clones))?)?;
    }
    let has_room = args.output.is_for_people() && !args.output.no_headers && !periods.is_empty();
    if let Some((best, objective)) = best.zip(experiment.spec.objective.as_ref()).filter(|_| has_room) {
        let result = format!("{} {}", objective.metric, rounded(&best.result.value.into()));
        let table = args.output.render(Value::default, || schedule_sheet(&periods, args.output))?;
        print(format!("\nThe schedule behind {}'s {}:\n{table}", best.trial, plain(&result)))?;
    }
    Ok(())
}

async fn clonings<'a>(reader: &mut Reader<'_>, trials: &'a [Trial]) -> anyhow::Result<Vec<Cloning<'a>>> {
    let (entries, damaged) = reader.clones(trials).await?;
    damaged.iter().for_each(warn);
    let of_trial =
        |(trial, entries): (&'a Trial, Vec<_>)| entries.into_iter().map(|entry| Cloning { trial: name(trial), entry });
    let mut clones: Vec<_> = trials.iter().zip(entries).flat_map(of_trial).collect();
    clones.sort_by_key(|clone| clone.entry.iteration);
    Ok(clones)
}

async fn schedule(reader: &mut Reader<'_>, best: &BestTrial) -> anyhow::Result<Vec<Period>> {
    let Some(checkpoint) = best.result.checkpoint.clone() else { return Ok(Vec::new()) };
    match reader.ask(Request::Schedule { checkpoint }).await?.reply {
        Reply::Schedule(stretches) => Ok(periods(stretches, best.result.iteration)),
        Reply::Damaged(cause) => {
            warn(format_args!("the schedule can't be read: {cause}"));
            Ok(Vec::new())
        }
        other => Err(unexpected(other)),
    }
}

fn periods(stretches: Vec<Stretch>, last_iteration: u64) -> Vec<Period> {
    let ends: Vec<_> = stretches.iter().skip(1).map(|next| next.after).chain([last_iteration]).collect();
    let period = |(Stretch { after, trial, parameters }, to)| Period { from: after + 1, to, trial, parameters };
    // A model that was passed on before it trained any further owes that trial nothing.
    stretches.into_iter().zip(ends).map(period).filter(|period| period.from <= period.to).collect()
}

fn clone_sheet(clones: &[Cloning]) -> Sheet {
    let row = |Cloning { trial, entry }: &Cloning| {
        let change = match &entry.abandoned {
            Some(why) => format!("abandoned: {why}"),
            None => changes(&entry.donor_parameters, &entry.parameters),
        };
        let own = [json!(trial), json!(entry.iteration), json!(entry.score)];
        let donor = [json!(entry.donor.trial), json!(entry.donor_iteration), json!(entry.donor_score)];
        own.into_iter().chain(donor).chain([change.into()]).collect()
    };
    let columns = ["trial", "iteration", "score", "donor", "donor_iteration", "donor_score", "changes"];
    Sheet { columns: columns.map(Column::own).into(), rows: clones.iter().map(row).collect() }
}

/// `lr 0.1 -> 0.12, momentum unset -> 0.9`.
fn changes(old: &Params, new: &Params) -> String {
    let show = |value: Option<&Value>| value.map_or_else(|| "unset".to_owned(), rounded);
    let names: BTreeSet<_> = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    let change = |name| format!("{name} {} -> {}", show(old.get(name)), show(new.get(name)));
    if names.is_empty() { "none".to_owned() } else { names.into_iter().map(change).collect::<Vec<_>>().join(", ") }
}

/// The plain table leaves out the parameters that never changed, unless none did.
fn schedule_sheet(periods: &[Period], output: Output) -> Sheet {
    let mut names: BTreeSet<_> = periods.iter().flat_map(|period| period.parameters.keys()).collect();
    let changed =
        |name: &&String| periods.iter().any(|it| it.parameters.get(*name) != periods[0].parameters.get(*name));
    if !matches!(output.format, Some(Format::Wide | Format::Csv)) && names.iter().any(changed) {
        names.retain(changed);
    }
    let row = |period: &Period| {
        let values = names.iter().map(|name| json!(period.parameters.get(*name)));
        [json!(period.from), json!(period.to), json!(period.trial)].into_iter().chain(values).collect()
    };
    let columns =
        ["from", "to", "trial"].map(Column::own).into_iter().chain(names.iter().map(|it| Column::parameter(it)));
    Sheet { columns: columns.collect(), rows: periods.iter().map(row).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_covers_each_iteration_once() {
        let stretch = |(after, trial): (u64, &str)| Stretch { after, trial: trial.into(), parameters: Params::new() };
        let found = periods([(0, "a"), (2, "b"), (2, "c"), (5, "a")].map(stretch).into(), 6);
        let spans: Vec<_> = found.iter().map(|period| (period.from, period.to, period.trial.as_str())).collect();
        assert_eq!(spans, [(1, 2, "a"), (3, 5, "c"), (6, 6, "a")]);
    }
}
