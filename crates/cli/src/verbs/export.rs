//! `export`: every trial's history in one table.
//!
//! The rows wait in a temporary file. A header needs all of them seen, and a failure mustn't leave half a table.
//! They arrive a page at a time, from many trials at once, and leave trial by trial.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
};

use anyhow::Context;
use cultivar_api::{Experiment, Trial};
use cultivar_model::{
    results::{
        json::{CONFIG, ESCAPE, ITERATION, STANDARD, StoredRow, TRIAL, field_of, metrics},
        table::flatten,
    },
    revision_at, same_parameters,
};
use cultivar_tuning::assessor::{Assessor, Measured};
use serde_json::{Value, json};

use super::{export_trials, state};
use crate::{
    cluster::{Cluster, Kind, Name, name},
    output::{self, CsvWriter, json_line},
    provenance::{criteria, is_mixed, reported_with, revision_name},
    reader::{Reader, Rows},
    terminal::warn,
};

/// The field that names each row's code, where results are mixed. A metric of that name is escaped like any other.
const REVISION: &str = "cultivar/revision";
/// The same for whether a row meets the constraints, and for whether it is a trial's score on the front.
const FEASIBLE: &str = "cultivar/feasible";
const PARETO: &str = "cultivar/pareto";

/// What rows are given beside what was stored.
#[derive(Default)]
struct Extras {
    fields: Vec<&'static str>,
    assessor: Assessor,
    front: BTreeSet<String>,
}

impl Extras {
    fn of(experiment: &Experiment, all_trials: &[Trial]) -> anyhow::Result<Self> {
        let wanted = [is_mixed(experiment), criteria::has_constraints(experiment), criteria::has_front(experiment)];
        Ok(Self {
            fields: [REVISION, FEASIBLE, PARETO].into_iter().zip(wanted).filter(|it| it.1).map(|it| it.0).collect(),
            assessor: Assessor::compile(&experiment.spec.criteria())?,
            front: criteria::front(experiment, all_trials).into_iter().map(str::to_owned).collect(),
        })
    }

    fn value(&self, field: &str, trial: &Trial, iteration: u64, row: &StoredRow) -> Value {
        let params = serde_json::from_value(row.get(CONFIG).cloned().unwrap_or_default()).unwrap_or_default();
        match field {
            REVISION => revision_name(revision_at(&state(trial).revisions, iteration)).into(),
            FEASIBLE => json!(self.assessor.is_feasible(Measured {
                iteration,
                params: &params,
                metrics: &metrics(row.clone())
            })),
            _ => {
                let best = state(trial).best.as_ref().filter(|_| self.front.contains(name(trial)));
                // A clone may have replaced the row that a trial's score came from.
                best.is_some_and(|best| best.iteration == iteration && same_parameters(&best.parameters, &params))
                    .into()
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// An Experiment, or one Trial. Default: the namespace's only Experiment
    name: Option<Name>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "csv")]
    output: Format,
    /// Leave out the line of column names
    #[arg(long)]
    no_headers: bool,
    /// A row for each trial, failed ones too, with its phase, cause and usage
    #[arg(long)]
    trials: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Csv,
    Json,
    Jsonl,
    Yaml,
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let scope = cluster.scope(args.name.as_ref(), Kind::Experiment).await?;
    let trials = cluster.trials_in(&scope).await?;
    let others_too = scope.trial.is_some() && criteria::has_front(&scope.experiment);
    let all = if others_too { Some(cluster.trials(&scope.experiment).await?) } else { None };
    if args.trials {
        let rows = export_trials::rows(&scope.experiment, &trials, all.as_ref().unwrap_or(&trials));
        let documents = || rows.iter().map(export_trials::Row::document);
        return Ok(output::print(match args.output {
            Format::Csv => export_trials::sheet(&rows).csv(!args.no_headers)?,
            Format::Json => output::json(&documents().collect()),
            Format::Jsonl => documents().map(|row| json_line(&row) + "\n").collect(),
            Format::Yaml => output::yaml(&documents().collect()),
        })?);
    }
    let mut spool = Spool::new(Extras::of(&scope.experiment, all.as_ref().unwrap_or(&trials))?)?;
    if scope.experiment.spec.storage.is_some() {
        let take = |index: usize, rows: Rows| {
            rows.into_iter().try_for_each(|(iteration, row)| spool.push_of(index, &trials[index], iteration, row))
        };
        Reader::new(cluster, &scope.experiment)?.results(&trials, take).await?.iter().for_each(warn);
    } else {
        warn(format_args!("{} has no storage, so each trial has only its latest report", name(&scope.experiment)));
        for (index, trial) in trials.iter().enumerate().filter(|(_, trial)| state(trial).iteration > 0) {
            match latest_report(trial) {
                Some(row) => spool.push_of(index, trial, state(trial).iteration, row)?,
                None => warn(format_args!("{} is left out: it hasn't reported since it was edited", name(trial))),
            }
        }
    }
    Ok(spool.write(args.output, !args.no_headers, BufWriter::new(io::stdout().lock()))?)
}

fn latest_report(trial: &Trial) -> Option<StoredRow> {
    let (status, parameters) = (state(trial), reported_with(trial)?);
    let standard = [(TRIAL, json!(name(trial))), (ITERATION, json!(status.iteration)), (CONFIG, json!(parameters))];
    let metrics = status.metrics.iter().map(|(metric, value)| (field_of(metric).into_owned(), value.clone()));
    Some(standard.into_iter().map(|(field, value)| (field.to_owned(), value)).chain(metrics).collect())
}

/// A CSV column. The trial comes first, then the other standard fields, then metrics, then parameters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Trial,
    Standard(usize),
    Extra(&'static str),
    Metric(String),
    Parameter(String),
}

impl Field {
    fn named(name: String, extras: &[&'static str]) -> Self {
        if let Some(extra) = extras.iter().find(|extra| **extra == name) {
            return Self::Extra(extra);
        }
        match STANDARD.iter().position(|it| *it == name) {
            _ if name == TRIAL => Self::Trial,
            Some(index) => Self::Standard(index),
            None => Self::Metric(name),
        }
    }

    fn heading(&self) -> String {
        match self {
            Self::Trial => TRIAL.to_owned(),
            Self::Standard(index) => STANDARD[*index].to_owned(),
            Self::Extra(name) => (*name).to_owned(),
            Self::Metric(name) if name.trim_start_matches(ESCAPE).starts_with("config/") => {
                format!("{ESCAPE}{name}")
            }
            Self::Metric(name) => name.clone(),
            Self::Parameter(name) => format!("{CONFIG}/{name}"),
        }
    }
}

fn cells<'a>(row: &'a StoredRow, extras: &[&'static str]) -> BTreeMap<Field, &'a Value> {
    let reported = flatten(row.iter().filter(|(name, _)| *name != CONFIG));
    let parameters = row.get(CONFIG).and_then(Value::as_object).into_iter().flatten();
    (reported.into_iter().map(|(name, value)| (Field::named(name, extras), value)))
        .chain(parameters.map(|(name, value)| (Field::Parameter(name.clone()), value)))
        .collect()
}

struct Spool {
    file: BufWriter<File>,
    /// Which bytes of the file belong to which trial, by its index.
    pieces: Vec<(usize, Range<u64>)>,
    fields: BTreeSet<Field>,
    extras: Extras,
}

impl Spool {
    fn new(extras: Extras) -> anyhow::Result<Self> {
        let file = BufWriter::new(tempfile::tempfile().context("cannot make a temporary file")?);
        Ok(Self {
            file,
            pieces: Vec::new(),
            fields: [TRIAL, ITERATION].map(|name| Field::named(name.to_owned(), &[])).into(),
            extras,
        })
    }

    fn push_of(&mut self, index: usize, trial: &Trial, iteration: u64, row: StoredRow) -> anyhow::Result<()> {
        if self.extras.fields.is_empty() {
            return self.push(index, &row);
        }
        let escape = |name: String| {
            if self.extras.fields.contains(&name.trim_start_matches(ESCAPE)) { format!("{ESCAPE}{name}") } else { name }
        };
        let extra = |field: &&str| ((*field).to_owned(), self.extras.value(field, trial, iteration, &row));
        let extras: Vec<_> = self.extras.fields.iter().map(extra).collect();
        let row = row.into_iter().map(|(name, value)| (escape(name), value)).chain(extras).collect();
        self.push(index, &row)
    }

    fn push(&mut self, index: usize, row: &StoredRow) -> anyhow::Result<()> {
        self.fields.extend(cells(row, &self.extras.fields).into_keys());
        let mut line = serde_json::to_vec(row)?;
        line.push(b'\n');
        let start = self.pieces.last().map_or(0, |(_, bytes)| bytes.end);
        let end = start + line.len() as u64;
        match self.pieces.last_mut() {
            Some((last, bytes)) if *last == index => bytes.end = end,
            _ => self.pieces.push((index, start..end)),
        }
        self.file.write_all(&line).context("cannot write a temporary file")
    }

    fn write(mut self, format: Format, header: bool, mut out: impl Write) -> io::Result<()> {
        let file = self.file.into_inner()?;
        self.pieces.sort_by_key(|(index, _)| *index);
        let mut rows = self
            .pieces
            .iter()
            .flat_map(|(_, bytes)| lines_in(&file, bytes))
            .map(|line| io::Result::Ok(serde_json::from_str::<StoredRow>(&line?)?))
            .peekable();
        match format {
            Format::Csv => {
                let mut writer = CsvWriter::new(&mut out);
                if header {
                    writer.header(
                        self.fields.iter().map(Field::heading).collect::<Vec<_>>().iter().map(String::as_str),
                    )?;
                }
                for row in rows {
                    let row = row?;
                    let cells = cells(&row, &self.extras.fields);
                    writer.row(self.fields.iter().map(|field| cells.get(field).copied().unwrap_or(&Value::Null)))?;
                }
                writer.finish()?;
            }
            Format::Json | Format::Yaml if rows.peek().is_none() => writeln!(out, "[]")?,
            Format::Json => {
                for (index, row) in rows.enumerate() {
                    write!(out, "{}\n  {}", if index == 0 { '[' } else { ',' }, json_line(&row?.into()))?;
                }
                writeln!(out, "\n]")?;
            }
            Format::Jsonl => rows.try_for_each(|row| writeln!(out, "{}", json_line(&row?.into())))?,
            Format::Yaml => rows.try_for_each(|row| write!(out, "{}", output::yaml(&json!([row?]))))?,
        }
        out.flush()
    }
}

fn lines_in<'a>(mut file: &'a File, bytes: &Range<u64>) -> impl Iterator<Item = io::Result<String>> + use<'a> {
    let failure = file.seek(SeekFrom::Start(bytes.start)).err().map(Err);
    failure.into_iter().chain(BufReader::new(file.take(bytes.end - bytes.start)).lines())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provenance::samples::{edited, trial};

    fn export(rows: &Value, format: Format) -> String {
        let (mut spool, mut text) = (Spool::new(Extras::default()).unwrap(), Vec::new());
        rows.as_array().unwrap().iter().for_each(|row| spool.push(0, row.as_object().unwrap()).unwrap());
        spool.write(format, true, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    fn rows() -> Value {
        json!([
            {"trial_id": "a-0", "training_iteration": 1, "loss": 0.5, "config": {"lr": 0.1}},
            {"trial_id": "a-1", "training_iteration": 1, "=x": "@y", "eval": {"f1": "NaN"}, "config/lr": 7, "config": {"k": [1]}},
        ])
    }

    #[test]
    fn the_table_has_a_column_for_all_that_any_trial_reported() {
        let expected = [
            "trial_id,training_iteration,'=x,metrics/config/lr,eval/f1,loss,config/k,config/lr",
            "a-0,1,,,,0.5,,0.1",
            "a-1,1,'@y,7,NaN,,[1],",
        ];
        assert_eq!(export(&rows(), Format::Csv).lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn json_and_yaml_hold_the_rows_as_they_are_even_if_there_are_none() {
        for rows in [rows(), json!([])] {
            assert_eq!(serde_json::from_str::<Value>(&export(&rows, Format::Json)).unwrap(), rows);
            assert_eq!(serde_yaml::from_str::<Value>(&export(&rows, Format::Yaml)).unwrap(), rows);
            assert_eq!(export(&rows, Format::Jsonl).lines().count(), rows.as_array().unwrap().len());
        }
    }

    #[test]
    fn pages_that_arrive_among_other_trials_leave_trial_by_trial() {
        let (mut spool, mut text) = (Spool::new(Extras::default()).unwrap(), Vec::new());
        for (index, iteration) in [(0, 1), (0, 2), (1, 1), (2, 1), (0, 3), (2, 2), (2, 3), (0, 4)] {
            spool.push(index, json!({TRIAL: index, ITERATION: iteration}).as_object().unwrap()).unwrap();
        }
        assert_eq!(spool.pieces.len(), 6, "one for each page, however many rows it has");
        spool.write(Format::Csv, false, &mut text).unwrap();
        let expected = ["0,1", "0,2", "0,3", "0,4", "1,1", "2,1", "2,2", "2,3"];
        assert_eq!(String::from_utf8(text).unwrap().lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn mixed_rows_name_their_code_and_no_metric_is_lost_to_that() {
        let exported = |is_mixed: bool| {
            let (mut spool, mut text) = (
                Spool::new(Extras { fields: Vec::from_iter(is_mixed.then_some(REVISION)), ..Extras::default() })
                    .unwrap(),
                Vec::new(),
            );
            for iteration in [4, 5] {
                let row =
                    json!({TRIAL: "a", ITERATION: iteration, "acc": 1, REVISION: 2, "metrics/cultivar/revision": 3});
                spool.push_of(0, &trial(json!({})), iteration, serde_json::from_value(row).unwrap()).unwrap();
            }
            spool.write(Format::Csv, true, &mut text).unwrap();
            String::from_utf8(text).unwrap()
        };
        let mixed = [
            "trial_id,training_iteration,cultivar/revision,acc,metrics/cultivar/revision,metrics/metrics/cultivar/revision",
            "a,4,old,1,2,3",
            "a,5,new,1,2,3",
        ];
        assert_eq!(exported(true).lines().collect::<Vec<_>>(), mixed);
        let plain =
            ["trial_id,training_iteration,acc,cultivar/revision,metrics/cultivar/revision", "a,4,1,2,3", "a,5,1,2,3"];
        assert_eq!(exported(false).lines().collect::<Vec<_>>(), plain);
    }

    #[test]
    fn a_latest_report_has_the_parameters_that_made_it_or_is_left_out() {
        let rates = [trial(json!({})), edited(4, 6), edited(3, 3), edited(4, 4)]
            .map(|trial| latest_report(&trial).map(|row| row[CONFIG]["lr"].clone()));
        assert_eq!(json!(rates), json!([0.1, 0.01, 0.1, null]));
    }
}
