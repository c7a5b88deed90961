//! `lineage`: who was cloned from whom, whose parameters were changed, and the schedule that the best model lived through.

use std::collections::BTreeSet;

use anyhow::ensure;
use cultivar_api::{BestTrial, Experiment, Trial};
use cultivar_model::same_parameters;
use cultivar_protocol::{
    CloneEntry, Params,
    reader::{Reply, Request, Stretch},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{best::best_of, state};
use crate::{
    cluster::{Cluster, Kind, Name, name},
    output::{Column, Format, Output, Sheet, print, words::rounded},
    provenance::{Records, best_document},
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

/// A clone, or a change of the trial's own parameters.
#[derive(Serialize)]
struct Record<'a> {
    trial: &'a str,
    #[serde(flatten)]
    entry: &'a CloneEntry,
}

impl Record<'_> {
    fn is_change(&self) -> bool {
        self.entry.donor.trial == self.trial
    }

    /// A change takes effect at its checkpoint, however far the trial had got.
    fn iteration(&self) -> u64 {
        if self.is_change() { self.entry.donor_iteration } else { self.entry.iteration }
    }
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
    let is_schedule_of_many = args.schedule && experiment.spec.has_population();
    let trials = if is_schedule_of_many { Vec::new() } else { cluster.trials_in(&scope).await? };
    ensure!(may_have_records(experiment, &trials), "{} has no clones: only pbt and pb2 make them", name(experiment));
    let mut reader = Reader::new(cluster, experiment)?;
    let best = best_of(&scope).ok();
    let periods = match &best {
        Some(best) => schedule(&mut reader, best).await?,
        None => Vec::new(),
    };
    if args.schedule {
        return Ok(print(args.output.render(|| json!(periods), || schedule_sheet(&periods, args.output))?)?);
    }
    let (entries, damaged) = reader.clones(&trials).await?;
    damaged.iter().for_each(warn);
    let records = records(&trials, &entries);
    if records.is_empty() && args.output.is_for_people() {
        say("No clones found.");
    } else {
        let best = best.as_ref().map(|best| best_document(experiment, best));
        print(args.output.render(|| document(&records, best.as_ref(), &periods), || record_sheet(&records))?)?;
    }
    let has_room = args.output.is_for_people() && !args.output.no_headers && !periods.is_empty();
    if let Some((best, objective)) = best.zip(experiment.spec.objective.as_ref()).filter(|_| has_room) {
        let result = format!("{} {}", objective.metric, rounded(&best.result.value.into()));
        let table = args.output.render(Value::default, || schedule_sheet(&periods, args.output))?;
        print(format!("\nThe schedule behind {}'s {}:\n{table}", best.trial, plain(&result)))?;
    }
    Ok(())
}

fn may_have_records(experiment: &Experiment, trials: &[Trial]) -> bool {
    let is_replay = experiment.spec.scheduler.as_ref().is_some_and(|scheduler| scheduler.replay.is_some());
    experiment.spec.has_population() || is_replay || trials.iter().any(|trial| state(trial).edit.is_some())
}

fn records<'a>(trials: &'a [Trial], entries: &'a [Vec<CloneEntry>]) -> Vec<Record<'a>> {
    let of_trial = |(trial, entries): (&'a Trial, &'a Vec<_>)| {
        let Records { clones, changes } = Records::of(name(trial), entries);
        let mut own = [clones, changes].concat();
        own.sort_by_key(|entry| entry.after);
        own.into_iter().map(|entry| Record { trial: name(trial), entry })
    };
    let mut records: Vec<_> = trials.iter().zip(entries).flat_map(of_trial).collect();
    records.sort_by_key(Record::iteration);
    records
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

fn periods(mut stretches: Vec<Stretch>, last_iteration: u64) -> Vec<Period> {
    stretches.dedup_by(|a, b| a.trial == b.trial && same_parameters(&a.parameters, &b.parameters));
    let ends: Vec<_> = stretches.iter().skip(1).map(|next| next.after).chain([last_iteration]).collect();
    let period = |(Stretch { after, trial, parameters }, to)| Period { from: after + 1, to, trial, parameters };
    // A model that was passed on before it trained any further owes that trial nothing.
    stretches.into_iter().zip(ends).map(period).filter(|period| period.from <= period.to).collect()
}

fn document(records: &[Record], best: Option<&Value>, periods: &[Period]) -> Value {
    let (changes, clones): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.is_change());
    let change = |record @ Record { trial, entry }: &Record| {
        json!({
            "trial": trial, "iteration": record.iteration(), "checkpoint": entry.donor.id,
            "previousParameters": entry.donor_parameters, "parameters": entry.parameters,
        })
    };
    let mut document = json!({"clones": clones, "best": best, "schedule": periods});
    if !changes.is_empty() {
        document["changes"] = changes.into_iter().map(change).collect();
    }
    document
}

fn record_sheet(records: &[Record]) -> Sheet {
    let row = |record @ Record { trial, entry }: &Record| {
        if record.is_change() {
            let change = format!("parameters changed: {}", changes(&entry.donor_parameters, &entry.parameters));
            return vec![
                json!(trial),
                json!(record.iteration()),
                Value::Null,
                Value::Null,
                Value::Null,
                Value::Null,
                change.into(),
            ];
        }
        let change = match &entry.abandoned {
            Some(why) => format!("abandoned: {why}"),
            None => changes(&entry.donor_parameters, &entry.parameters),
        };
        let own = [json!(trial), json!(entry.iteration), json!(entry.score)];
        let donor = [json!(entry.donor.trial), json!(entry.donor_iteration), json!(entry.donor_score)];
        own.into_iter().chain(donor).chain([change.into()]).collect()
    };
    let columns = ["trial", "iteration", "score", "donor", "donor_iteration", "donor_score", "changes"];
    Sheet { columns: columns.map(Column::own).into(), rows: records.iter().map(row).collect() }
}

/// `lr 0.1 -> 0.12, momentum unset -> 0.9`.
fn changes(old: &Params, new: &Params) -> String {
    cultivar_model::text::changes(old, new, rounded).unwrap_or_else(|| "none".to_owned())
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
    use crate::provenance::samples::{edited, entry, experiment, trial};

    #[test]
    fn a_schedule_covers_each_iteration_once() {
        let stretch = |(after, trial): (u64, &str)| Stretch { after, trial: trial.into(), parameters: Params::new() };
        let found = periods([(0, "a"), (2, "b"), (2, "c"), (5, "a")].map(stretch).into(), 6);
        let spans: Vec<_> = found.iter().map(|period| (period.from, period.to, period.trial.as_str())).collect();
        assert_eq!(spans, [(1, 2, "a"), (3, 5, "c"), (6, 6, "a")]);
    }

    #[test]
    fn a_restart_with_the_same_parameters_begins_no_period() {
        let stretch = |(after, rate)| Stretch { after, trial: "a".into(), parameters: [("lr".into(), rate)].into() };
        let found = periods([(0, json!(1)), (2, json!(1.0)), (4, json!(2))].map(stretch).into(), 6);
        assert_eq!(found.iter().map(|period| (period.from, period.to)).collect::<Vec<_>>(), [(1, 4), (5, 6)]);
    }

    #[test]
    fn an_edit_gives_a_lineage_to_an_experiment_without_a_population() {
        assert!(!may_have_records(&experiment(false), &[trial(json!({}))]));
        assert!(may_have_records(&experiment(false), &[trial(json!({})), edited(4, 6)]));
    }

    #[test]
    fn a_change_of_parameters_is_listed_once_and_not_as_a_clone() {
        let (trials, change) = ([edited(4, 6)], |run| entry(run, "tour-0", 4, [0.1, 0.01]));
        let entries = [vec![entry(1, "tour-1", 2, [0.2, 0.1]), change(2), change(3)]];
        let records = records(&trials, &entries);
        let expected = "\
TRIAL    ITERATION   SCORE    DONOR    DONOR-ITERATION   DONOR-SCORE   CHANGES
tour-0   2           <none>   tour-1   2                 <none>        lr 0.2 -> 0.1
tour-0   4           <none>   <none>   <none>            <none>        parameters changed: lr 0.1 -> 0.01
";
        assert_eq!(record_sheet(&records).table(true, false), expected);
        let change = json!({
            "trial": "tour-0", "iteration": 4, "checkpoint": "001-0001-000004",
            "previousParameters": {"lr": 0.1}, "parameters": {"lr": 0.01},
        });
        let all = document(&records, None, &[]);
        assert_eq!((&all["clones"], &all["changes"]), (&json!(records[..1]), &json!([change])));
        assert_eq!(document(&records[..1], None, &[]).get("changes"), None);
    }
}
